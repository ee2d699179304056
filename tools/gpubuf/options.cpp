// SPDX-License-Identifier: MIT
#include "options.hpp"

#include "text.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

namespace tool {
namespace {

constexpr const char *footer =
    R"(Sizes: 64M, 64MiB, "64 MB", 1.5G, 0x4000000. Every unit is a power of 1,024.

Exit status: 0 all is well, 1 something failed, 2 bad usage, 3 no module or GPU,
4 no permission, 5 no memory, 6 past a cap.)";

[[noreturn]] void refuse(const std::string &message) {
    throw gpubuf::Error{GPUBUF_ERROR_INVALID, message};
}

template <class Store>
void add(CLI::App &app, const std::string &flag, const char *type, const char *help, Store store) {
    const auto named = [flag, store](const std::string &text) {
        try {
            store(text);
        } catch (const gpubuf::Error &error) {
            refuse(flag + ": " + error.what());
        }
    };
    app.add_option_function<std::string>(flag, named, help)->type_name(type);
}

// To the library an option of 0 means "any", which is not what someone who types 0 asks for.
template <class T> auto size_into(T &target) {
    return [&target](const std::string &text) {
        const uint64_t bytes = gpubuf::parse_size(text);
        if (bytes == 0 || !std::in_range<T>(bytes)) {
            refuse(text::format("the size {} is {}", quote(text),
                                bytes == 0 ? "0 bytes" : "too large for this machine"));
        }
        target = static_cast<T>(bytes);
    };
}

// CLI11's own conversion reads 010 as 8.
template <class T> auto number_into(T &target, int least = 0, int most = 0) {
    return [&target, least, most](const std::string &text) {
        const char *last = text.data() + text.size();
        const auto [end, error] = std::from_chars(text.data(), last, target);
        if (error != std::errc{} || end != last || !(target >= T(least)) ||
            (most != 0 && target > T(most))) {
            refuse(text::format("{} is not a number from {} {}", quote(text), least,
                                most != 0 ? text::format("to {}", most) : "up"));
        }
    };
}

// It may be inf, and end in s.
auto seconds_into(gpubuf::Duration &target) {
    return [&target](const std::string &text) {
        double seconds = 0;
        number_into(seconds)(text.substr(0, text.size() - (text.ends_with('s') ? 1 : 0)));
        target = std::chrono::duration<double>{seconds};
    };
}

auto backend_into(gpubuf::Backend &target) {
    return [&target](const std::string &text) {
        for (int backend = GPUBUF_BACKEND_AUTO; backend <= GPUBUF_BACKEND_PAGES; ++backend) {
            if (text == gpubuf_backend_name(backend)) {
                target = static_cast<gpubuf::Backend>(backend);
                return;
            }
        }
        refuse(quote(text) + " is not auto, module, hugetlb, thp or pages");
    };
}

void add_memory_options(CLI::App &app, gpubuf::MemoryOptions &memory) {
    app.add_flag("--contiguous", memory.contiguous, "Each segment must be physically contiguous");
    add(app, "--segment-size", "SIZE", "The length of each run (default: the whole buffer)",
        size_into(memory.segment_size));
    add(app, "--alignment", "SIZE", "Of each segment's physical address",
        size_into(memory.alignment));
    add(app, "--max-phys-addr", "SIZE", "The highest physical address, such as 0xffffffff",
        size_into(memory.max_phys_addr));
    add(app, "--node", "N", "Take the memory from this NUMA node", number_into(memory.node));
    add(app, "--gpu", "N", "Register the buffer with this GPU", number_into(memory.gpu));
    add(app, "--backend", "NAME", "auto (the default), module, hugetlb, thp or pages",
        backend_into(memory.backend));
    app.add_option("--label", memory.label, "Up to 63 bytes that name the buffer");
}

void add_record_options(CLI::App &app, RecordOptions &options) {
    app.add_option("SOCKET", options.sockets, "The rings to record")->type_name("")->required();
    app.add_option("-o,--output", options.path,
                   "The MCAP file to create; with --split, --before or --after, a folder")
        ->type_name("PATH")
        ->required();
    app.add_flag("--force", options.overwrite, "Overwrite the file if it exists");
    add(app, "--frames", "N", "Stop after this many frames of each ring",
        number_into(options.frames, 1));
    add(app, "--wait-for-writer", "SECONDS", "Wait this long for each ring; may be inf",
        seconds_into(options.wait));
    app.add_flag("--reconnect", options.reconnect,
                 "If a writer dies or fails, go on with the next");
    app.add_flag("--reconnect-after-end", options.reconnect_after_end,
                 "The same, and after a normal end too");
    add(app, "--split", "SIZE|SECONDSs", "Start a new file at this size or time, as in 1G or 60s",
        [&options](const std::string &text) {
            if (text.ends_with('m')) {
                refuse(quote(text) +
                       " could be minutes or megabytes; write seconds, as in 600s, or a capital M");
            }
            const bool is_time = text.ends_with('s') && !text.ends_with("es"); // or "bytes"
            is_time ? seconds_into(options.split_time)(text) : size_into(options.split_size)(text);
            if (is_time && options.split_time.count() == 0) {
                refuse("the time is 0");
            }
        });
    add(app, "--keep", "N", "Delete all but the newest N files", number_into(options.keep, 1));
    add(app, "--before", "SECONDS", "Record clips, from this long before each SIGUSR1",
        seconds_into(options.before));
    add(app, "--after", "SECONDS", "And until this long after it", seconds_into(options.after));
    add(app, "--memory", "SIZE", "The most for the frames of --before", size_into(options.memory));
}

void add_slots_option(CLI::App &app, uint32_t &slots) {
    add(app, "--slots", "N", "In each ring (default: 8, or fewer for frames above 64M)",
        number_into(slots, 2, GPUBUF_MAX_SLOTS));
}

void add_replay_options(CLI::App &app, ReplayOptions &options) {
    app.add_option("FILE", options.file, "An MCAP file, or a folder of them")
        ->type_name("")
        ->required();
    app.add_option("--share", options.sockets, "A socket for each ring to replay")
        ->type_name("SOCKET")
        ->required();
    app.add_option(
           "--topic", options.topics,
           "A topic for each socket (default: by the sockets' names, and then the first ones)")
        ->type_name("NAME");
    add(app, "--speed", "X|max", "Times the recorded speed (default: 1)",
        [&options](const std::string &text) {
            const std::string number = text == "max" ? "inf" : text;
            const char *last = number.data() + number.size();
            const auto [end, error] = std::from_chars(number.data(), last, options.speed);
            if (error != std::errc{} || end != last || !(options.speed > 0)) {
                refuse(quote(text) + " is neither a number above 0 nor max");
            }
        });
    add(app, "--start", "SECONDS", "Start this long after the recording's first frame",
        seconds_into(options.start));
    add(app, "--end", "SECONDS", "End this long after it", seconds_into(options.end));
    app.add_flag("--loop", options.loop, "Start again at the end");
    add(app, "--wait-for-readers", "N", "Start when each ring has this many readers (default: 1)",
        number_into(options.wait_for_readers, 0, GPUBUF_MAX_READERS));
    add_slots_option(app, options.slots);
}

void add_link_options(CLI::App &app, gpubuf::network::LinkOptions &options) {
    app.add_option("--key", options.key,
                   "A secret file of 16 bytes or more, the same on both sides")
        ->type_name("FILE")
        ->required();
    add(app, "--provider", "NAME", "tcp (the default), or verbs for an RDMA card",
        [&options](const std::string &text) {
            options.provider = text;
            if (text != "tcp" && text != "verbs") {
                refuse(quote(text) + " is not tcp or verbs");
            }
        });
}

void add_send_options(CLI::App &app, SendOptions &options) {
    app.add_option("SOCKET", options.ring, "The ring to send")->type_name("")->required();
    app.add_option("--to", options.address, "Where gpubuf receive listens")
        ->type_name("HOST:PORT")
        ->required();
    add_link_options(app, options);
    app.add_flag("--latest", options.latest, "Send the newest frame whenever the link is free");
    add(app, "--group", "NAME", "Share the frames with this group's other members",
        [&options](const std::string &text) {
            options.group = text;
            if (text.empty() || text.size() >= GPUBUF_MAX_NAME_SIZE) {
                refuse(text::format("a group's name has 1 to {} bytes", GPUBUF_MAX_NAME_SIZE - 1));
            }
        });
    app.add_flag("--early", options.early, "The group's members are early readers")
        ->needs("--group");
}

void add_receive_options(CLI::App &app, ReceiveOptions &options) {
    app.add_option("--listen", options.address, "An address of this machine")
        ->type_name("HOST:PORT")
        ->required();
    app.add_option("--share", options.ring, "A socket for the ring")
        ->type_name("SOCKET")
        ->required();
    add_link_options(app, options);
    app.add_flag("--local-clock", options.local_clock,
                 "Shift the timestamps to this machine's clock");
    add_slots_option(app, options.slots);
}

void add_snapshot_options(CLI::App &app, SnapshotOptions &options) {
    app.add_option("SOCKET", options.socket, "The ring")->type_name("")->required();
    app.add_option("-o,--output", options.path, "The PNG file to create, or - for standard output")
        ->type_name("FILE")
        ->required();
    app.add_flag("--force", options.overwrite, "Overwrite the file if it exists");
    add(app, "--timeout", "SECONDS", "Wait this long for the ring and a picture (default: 10)",
        seconds_into(options.timeout));
}

void check_topics(const ReplayOptions &options) {
    const std::set<std::string> distinct{options.topics.begin(), options.topics.end()};
    if (!distinct.empty() &&
        (distinct.size() != options.sockets.size() || distinct.size() != options.topics.size())) {
        refuse("give one --topic for each socket, and each topic once");
    }
}

} // namespace

void parse_options(int argc, const char *const *argv, Options &options) {
    CLI::App app{
        "Checks a machine for gpubuf, shows buffers and rings, and records and sends rings.",
        "gpubuf"};
    app.footer(footer);
    app.set_version_flag("--version", "gpubuf " GPUBUF_VERSION);
    app.require_subcommand(0, 1);

    Command chosen = Command::none;
    const auto add_json = [&options](CLI::App &to) {
        to.add_flag("--json", options.json, "Print one JSON object");
    };
    const auto add_command = [&](Command command, const char *name, const char *help) -> auto & {
        CLI::App &added = *app.add_subcommand(name, help);
        added.callback([&chosen, command] { chosen = command; });
        add_json(added);
        return added;
    };
    add_json(app);
    auto &doctor = add_command(Command::doctor, "doctor",
                               "Check this machine, and prove the path through each GPU");
    add(doctor, "--size", "SIZE", "Of the buffer in the proof (default: 8M)",
        size_into(options.size));
    add_command(Command::list, "list", "Show who holds the module's memory");
    auto &alloc = add_command(Command::alloc, "alloc", "Try a request, and report what came back");
    std::vector<std::string> words; // two, for 64 MB without quotes
    alloc.add_option("SIZE", words, "How much to ask for")->type_name("")->required();
    add_memory_options(alloc, options.memory);
    auto &top = add_command(Command::top, "top", "Watch the shared rings, and see who stalls them");
    top.add_option("SOCKET", options.sockets, "The rings to watch (default: all that you may read)")
        ->type_name("");
    top.add_flag("--prometheus", options.prometheus, "Print metrics in Prometheus's text format");
    add_snapshot_options(add_command(Command::snapshot, "snapshot", "Save a ring's next picture"),
                         options.snapshot);
    add_command(Command::cameras, "cameras",
                "List the cameras, with their formats, sizes and rates");
    add_record_options(add_command(Command::record, "record", "Write rings to an MCAP file"),
                       options.record);
    add_replay_options(add_command(Command::replay, "replay", "Share a file's frames as rings"),
                       options.replay);
    auto &repair =
        add_command(Command::repair, "repair", "Close a recording whose recorder was killed");
    repair.add_option("FILE", options.repair.path, "The file, or a folder of them")
        ->type_name("")
        ->required();
    repair
        .add_option("-o,--output", options.repair.output, "Write this new file, and keep the old")
        ->type_name("FILE");
    add_send_options(add_command(Command::send, "send", "Send a ring to another machine"),
                     options.send);
    add_receive_options(
        add_command(Command::receive, "receive", "Share a ring that another machine sends"),
        options.receive);

    options.json = std::find(argv, argv + argc, std::string_view{"--json"}) != argv + argc;
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        app.exit(request);
        return;
    } catch (const CLI::ParseError &error) {
        refuse(text::format("{}; see gpubuf --help", error.what()));
    }
    if (chosen == Command::none) {
        refuse("give a command, such as doctor, top or record; see gpubuf --help");
    }
    if (!words.empty()) {
        size_into(options.size)(text::format("{}", fmt::join(words, " ")));
    }
    if (options.json && (options.prometheus || options.snapshot.path == "-")) {
        refuse("--json needs standard output for itself");
    }
    check_topics(options.replay);
    options.command = chosen;
}

} // namespace tool

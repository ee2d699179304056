// SPDX-License-Identifier: MIT
#include "options.hpp"

#include "luma.hpp"
#include "text.hpp"

#include <CLI/CLI.hpp>

#include <source_names.hpp>

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <limits>
#include <vector>

namespace grab {
namespace {

constexpr const char *examples = R"(Examples:
  gpubuf-grab pattern:3840x2160 --filter edges --json
  gpubuf-grab in.y4m --filter edges -o edges.y4m
  gpubuf-grab /dev/video0 --size 1920x1080 --share camera.sock
  gpubuf-grab genicam: --set ExposureTime=2000 --share camera.sock
  gpubuf-grab camera.sock --filter edges -o edges.y4m
  ffmpeg -i in.mp4 -f yuv4mpegpipe - | gpubuf-grab - --filter edges -o - | mpv -)";

template <class T> using Choices = std::vector<std::pair<std::string, T>>;

template <class T>
void add_choice(CLI::App &app, const std::string &flag, T &target, const Choices<T> &choices,
                const std::string &help) {
    std::string names;
    for (const auto &choice : choices) {
        names += (names.empty() ? "" : "|") + choice.first;
    }
    const auto store = [flag, names, choices, &target](const std::string &text) {
        for (const auto &[name, value] : choices) {
            if (name == text) {
                target = value;
                return;
            }
        }
        fail<UsageError>("{} takes {}, not {}", flag, names, quote(text));
    };
    app.add_option_function<std::string>(flag, store, help)->type_name(names);
}

// CLI11's own conversion reads 010 as 8, and in some versions -1 as a large count.
template <class T, class Target>
void add_number(CLI::App &app, const std::string &flag, Target &target, T low,
                const std::string &help, T high = std::numeric_limits<T>::max()) {
    const auto store = [flag, low, high, &target](const std::string &text) {
        const auto number = parse_number(text, low, high);
        if (!number) {
            fail<UsageError>("{} takes a number from {} to {}, not {}", flag, low, high,
                             quote(text));
        }
        target = static_cast<T>(*number);
    };
    app.add_option_function<std::string>(flag, store, help)->type_name("N");
}

// "inf", and anything over a century, is a century.
void add_seconds(CLI::App &app, const std::string &flag, std::chrono::nanoseconds &target,
                 const std::string &help) {
    const auto store = [flag, &target](const std::string &text) {
        using Seconds = std::chrono::duration<double>;
        double seconds = 0;
        const char *last = text.data() + text.size();
        const auto [end, error] = std::from_chars(text.data(), last, seconds);
        if (error != std::errc{} || end != last || !(seconds > 0)) {
            fail<UsageError>("{} takes a number of seconds above 0, such as 0.5, not {}", flag,
                             quote(text));
        }
        target = std::chrono::ceil<std::chrono::nanoseconds>(
            std::min<Seconds>(Seconds{seconds}, std::chrono::years{100}));
    };
    app.add_option_function<std::string>(flag, store, help)->type_name("SECONDS");
}

std::pair<uint32_t, uint32_t> parse_size(std::string_view what, std::string_view size) {
    if (const size_t cross = size.find('x'); cross != std::string_view::npos) {
        const auto width = parse_number(size.substr(0, cross), 1, max_side);
        const auto height = parse_number(size.substr(cross + 1), 1, max_side);
        if (width && height) {
            return {static_cast<uint32_t>(*width), static_cast<uint32_t>(*height)};
        }
    }
    fail<UsageError>("{} is {}; it must be WxH, each from 1 to {}", what, quote(size), max_side);
}

gpubuf::Fraction parse_rate(std::string_view text) {
    const size_t mark = std::min(text.find_first_of("./"), text.size());
    const std::string before{text.substr(0, mark)};
    const std::string after{text.substr(std::min(mark + 1, text.size()))};
    const bool is_ratio = mark < text.size() && text[mark] == '/';
    const auto frames = parse_number(is_ratio ? before : before + after, 1, UINT32_MAX);
    const auto seconds =
        parse_number(is_ratio ? after : "1" + std::string(after.size(), '0'), 1, UINT32_MAX);
    if (!frames || !seconds) {
        fail<UsageError>(
            "--frame-rate takes a rate above 0, such as 30, 29.97 or 30000/1001, not {}",
            quote(text));
    }
    return {static_cast<uint32_t>(*frames), static_cast<uint32_t>(*seconds)};
}

uint32_t parse_pixel_format(const std::string &text) try {
    return gpubuf::parse_fourcc(text);
} catch (const gpubuf::Error &) {
    fail<UsageError>(
        "--pixel-format takes a V4L2 code such as YUYV, Y16 or pRCC, not {}; see gpubuf cameras",
        quote(text));
}

void add_camera_options(CLI::App &app, Options &options) {
    using gpubuf::Transport;
    app.add_option_function<std::string>(
           "--size",
           [&](const std::string &text) {
               std::tie(options.camera.width, options.camera.height) = parse_size("--size", text);
           },
           "Ask the camera for this size; it takes the nearest that it has")
        ->type_name("WxH");
    app.add_option_function<std::string>(
           "--pixel-format",
           [&](const std::string &text) { options.camera.fourcc = parse_pixel_format(text); },
           "The camera's format, such as YUYV, GREY or BayerRG8")
        ->type_name("FOURCC");
    add_choice(app, "--transport", options.camera.transport,
               {{"auto", Transport::automatic},
                {"dmabuf", Transport::dmabuf},
                {"userptr", Transport::userptr},
                {"mmap", Transport::mmap}},
               "How frames reach the slots (default: the first that works; mmap copies)");
    app.add_option_function<std::string>(
           "--frame-rate",
           [&](const std::string &text) { options.camera.frame_rate = parse_rate(text); },
           "Ask the camera, or the pattern, for this many frames a second, as in 30, 29.97 or "
           "30000/1001")
        ->type_name("RATE");
    app.add_option("--set", options.camera.controls,
                   "Set a control of the camera before it starts; may be repeated")
        ->allow_extra_args(false)
        ->type_name("NAME=VALUE");
    app.add_option("--interface", options.camera.interface,
                   "Receive an RTP stream only on this network interface")
        ->type_name("NAME");
    using enum gpubuf::Encoding;
    add_choice(
        app, "--encoding", options.camera.encoding,
        {{"bt601", bt601}, {"bt709", bt709}, {"bt2020", bt2020}, {"smpte240m", smpte240m}},
        "The YUV matrix (default: the source's, or for a stream that names none, by its size)");
    add_number<uint32_t>(app, "--pitch", options.camera.pitch, 1,
                         "Ask the camera for this many bytes in each row");
}

void add_share_options(CLI::App &app, Options &options) {
    auto *share = app.add_option_function<std::string>(
                         "--share", [&](const std::string &path) { options.share = path; },
                         "Let other processes read the unfiltered frames through this socket")
                      ->type_name("SOCKET");
    app.add_option("--share-group", options.share_group, "Admit this group's members too")
        ->type_name("GROUP")
        ->needs(share);
    // The grabber's own filter is a reader too.
    add_number<uint32_t>(app, "--wait-for-readers", options.wait_for_readers, 0,
                         "Start when N other processes have joined", GPUBUF_MAX_READERS - 1);
    app.get_option("--wait-for-readers")->needs(share);
    add_seconds(app, "--stall-timeout", options.camera.stall_timeout,
                "Skip a reader that keeps a file waiting this long (default: wait)");
}

void add_reader_options(CLI::App &app, Options &options) {
    app.add_option("--name", options.name, "This reader's name in gpubuf top, up to 63 bytes")
        ->type_name("NAME");
    add_seconds(app, "--wait-for-writer", options.wait_for_writer,
                "Wait this long for the socket to be shared; may be inf");
    app.add_flag("--reconnect", options.reconnect,
                 "If the socket's writer dies or fails, go on with the next one");
    app.add_flag("--reconnect-after-end", options.reconnect_after_end,
                 "The same, and after a normal end too");
}

Kind kind_of(const Options &options) {
    constexpr unsigned v4l2_major = 81;
    struct stat status {};
    if (options.is_pattern || options.source == "-") {
        return Kind::stream;
    }
    if (gpubuf::impl::names_a_genicam_camera(options.source) || options.is_rtp) {
        return Kind::camera;
    }
    if (stat(options.source.c_str(), &status) != 0) {
        const bool awaited = options.wait_for_writer.count() != 0 || options.reconnect ||
                             options.reconnect_after_end;
        return awaited ? Kind::socket : Kind::absent; // opening it will say why
    }
    if (S_ISCHR(status.st_mode) && major(status.st_rdev) == v4l2_major) {
        return Kind::camera;
    }
    return S_ISSOCK(status.st_mode) ? Kind::socket : Kind::stream;
}

void check_suits_source(const CLI::App &app, const Options &options) {
    for (const char *flag :
         {"--size", "--pixel-format", "--pitch", "--transport", "--set", "--interface"}) {
        if (app.count(flag) != 0 && options.kind != Kind::camera && options.kind != Kind::absent) {
            fail<UsageError>("{} is for a camera, and {} is not one", flag, quote(options.source));
        }
    }
    for (const char *flag : {"--wait-for-writer", "--reconnect", "--reconnect-after-end"}) {
        if (app.count(flag) != 0 && options.kind != Kind::socket) {
            fail<UsageError>("{} is for a shared socket, and {} is not one", flag,
                             quote(options.source));
        }
    }
    for (const char *flag : {"--stall-timeout", "--encoding", "--frame-rate"}) {
        if (app.count(flag) != 0 && options.kind == Kind::socket) {
            fail<UsageError>("{} is for the process that shares {}", flag, quote(options.source));
        }
    }
    if (options.name.size() >= GPUBUF_MAX_NAME_SIZE) {
        fail<UsageError>("--name has at most {} bytes", GPUBUF_MAX_NAME_SIZE - 1);
    }
    if (options.camera.fourcc != 0 && options.needs_luma() && !has_luma(options.camera.fourcc)) {
        fail<UsageError>(
            "--pixel-format {} has no luma, which -o and --filter need; --share takes any format",
            quote(fourcc_name(options.camera.fourcc)));
    }
    if (options.band_rows && options.kind == Kind::camera && !options.is_rtp) {
        fail<UsageError>("--band-rows cannot follow {}: a camera gives only whole frames",
                         quote(options.source));
    }
    if (options.share && options.kind == Kind::socket) {
        fail<UsageError>("{} is shared already; point the other readers at it",
                         quote(options.source));
    }
}

// A GPU that was asked for is used, or the run fails.
void settle_processor(Options &options, std::optional<int> gpu) {
    if (gpu) {
        if (options.processor == Processor::cpu) {
            fail<UsageError>("--gpu contradicts --processor cpu");
        }
        options.processor = Processor::gpu;
        options.gpu = *gpu;
    }
    if (options.processor == Processor::gpu && !options.edges) {
        fail<UsageError>("a GPU has nothing to do without --filter edges");
    }
}

} // namespace

std::optional<Options> parse_options(int argc, const char *const *argv) {
    using gpubuf::Backend;
    Options options;
    std::optional<int> gpu;

    CLI::App app{"Reads frames into gpubuf memory, and filters their luma there.", "gpubuf-grab"};
    app.footer(examples);
    app.set_version_flag("--version", "gpubuf-grab " GPUBUF_VERSION);
    app.add_option(
           "SOURCE", options.source,
           "A V4L2 camera, genicam:[ID], gentl:FILE.cti, an SDP or YUV4MPEG2 file, - for standard "
           "input, a shared socket, or "
           "pattern[:WxH]")
        ->type_name("")
        ->required();
    app.add_option_function<std::string>(
           "-o,--output", [&](const std::string &path) { options.output = path; },
           "Write mono YUV4MPEG2 to this file, or - for standard output")
        ->type_name("OUT");
    app.add_flag("--force", options.overwrite, "Overwrite the output if it exists");
    add_choice(app, "--filter", options.edges, {{"none", false}, {"edges", true}},
               "edges is the 3x3 Sobel (default: none)");
    add_number<uint64_t>(app, "--frames", options.frames, 1,
                         text::format("Stop after N frames (default: all, or {} of the pattern)",
                                      default_pattern_frames));
    add_number(app, "--band-rows", options.band_rows, 1,
               "Pass frames on, and filter them, N rows at a time as they arrive", max_side);
    add_choice(app, "--processor", options.processor,
               {{"auto", Processor::automatic}, {"gpu", Processor::gpu}, {"cpu", Processor::cpu}},
               "Where the filter runs (default: the GPU if there is one)");
    add_number(app, "--gpu", gpu, 0, "Run the filter on this GPU, or fail");
    add_choice(app, "--backend", options.camera.memory.backend,
               {{"auto", Backend::automatic},
                {"module", Backend::module},
                {"hugetlb", Backend::hugetlb},
                {"thp", Backend::thp},
                {"pages", Backend::pages}},
               "Where the memory comes from (default: the first that can serve)");
    add_camera_options(app, options);
    add_share_options(app, options);
    add_reader_options(app, options);
    app.add_flag("--json", options.json, "Print the summary as JSON");

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError &error) {
        throw UsageError{error.what()};
    }
    const std::string_view name{options.source};
    options.is_pattern = name == "pattern" || name.starts_with("pattern:");
    if (options.is_pattern && name != "pattern") {
        parse_size("the pattern's size", name.substr(name.find(':') + 1)); // a usage error, if bad
    }
    options.is_rtp = gpubuf::impl::names_an_sdp_file(options.source);
    options.kind = kind_of(options);
    check_suits_source(app, options);
    settle_processor(options, gpu);
    return options;
}

} // namespace grab

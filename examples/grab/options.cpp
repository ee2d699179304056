// SPDX-License-Identifier: MIT
#include "options.hpp"

#include "format.hpp"
#include "text.hpp"

#include <CLI/CLI.hpp>

#include <limits>
#include <vector>

namespace grab {
namespace {

constexpr const char *examples = R"(Examples:
  gpubuf-grab pattern:3840x2160 --filter edges --json
  gpubuf-grab in.y4m --filter edges -o edges.y4m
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
template <class T>
void add_number(CLI::App &app, const std::string &flag, std::optional<T> &target, T low,
                const std::string &help) {
    const auto store = [flag, low, &target](const std::string &text) {
        constexpr T high = std::numeric_limits<T>::max();
        const auto number = parse_number(text, low, high);
        if (!number) {
            fail<UsageError>("{} takes a number from {} to {}, not {}", flag, low, high,
                             quote(text));
        }
        target = static_cast<T>(*number);
    };
    app.add_option_function<std::string>(flag, store, help)->type_name("N");
}

std::optional<Size> parse_pattern(std::string_view source) {
    constexpr std::string_view prefix = "pattern:";
    if (source == "pattern") {
        return Size{1920, 1080};
    }
    if (!source.starts_with(prefix)) {
        return std::nullopt;
    }
    const auto size = source.substr(prefix.size());
    if (const size_t cross = size.find('x'); cross != std::string_view::npos) {
        const auto width = parse_number(size.substr(0, cross), 1, max_side);
        const auto height = parse_number(size.substr(cross + 1), 1, max_side);
        if (width && height) {
            return Size{static_cast<int>(*width), static_cast<int>(*height)};
        }
    }
    fail<UsageError>("the pattern's size is {}; it must be WxH, each from 1 to {}", quote(size),
                     max_side);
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
    app.add_option("SOURCE", options.source,
                   "A YUV4MPEG2 file, - for standard input, or pattern[:WxH]")
        ->type_name("")
        ->required();
    app.add_option_function<std::string>(
           "-o,--output", [&](const std::string &path) { options.output = path; },
           "Write mono YUV4MPEG2 to this file, or - for standard output")
        ->type_name("OUT");
    add_choice(app, "--filter", options.edges, {{"none", false}, {"edges", true}},
               "edges is the 3x3 Sobel (default: none)");
    add_number<uint64_t>(app, "--frames", options.frames, 1,
                         fmt::format("Stop after N frames (default: all, or {} of the pattern)",
                                     default_pattern_frames));
    add_choice(app, "--processor", options.processor,
               {{"auto", Processor::automatic}, {"gpu", Processor::gpu}, {"cpu", Processor::cpu}},
               "Where the filter runs (default: the GPU if there is one)");
    add_number(app, "--gpu", gpu, 0, "Run the filter on this GPU, or fail");
    add_choice(app, "--backend", options.backend,
               {{"auto", Backend::automatic},
                {"module", Backend::module},
                {"hugetlb", Backend::hugetlb},
                {"thp", Backend::thp},
                {"pages", Backend::pages}},
               "Where the memory comes from (default: the first that can serve)");
    app.add_flag("--json", options.json, "Print the summary as JSON");

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError &error) {
        const auto escaped = quote(error.what()); // it repeats the arguments as they came
        throw UsageError{escaped.substr(1, escaped.size() - 2)};
    }
    options.pattern = parse_pattern(options.source);
    settle_processor(options, gpu);
    return options;
}

} // namespace grab

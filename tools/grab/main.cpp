// SPDX-License-Identifier: MIT
// gpubuf-grab, the reference application. The use of gpubuf is in pipeline.cpp, input.cpp and
// gpu_filter.cu.
#include "common/stop.hpp"
#include "options.hpp"
#include "pipeline.hpp"
#include "report.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

namespace grab {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;
constexpr int exit_signal_base = 128;

void prepare_process() {
    // A closed pipe and a file size limit are then errors from write(), which can be explained.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));

    // If the caller closed standard output, the output file or a CUDA fd would take its number.
    // The stand-ins are opened the wrong way round, so that using one still fails.
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(fd, F_GETFD) < 0) {
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

std::optional<struct stat> status_of(const std::string &path, int standard = STDOUT_FILENO) {
    struct stat status {};
    const int result = path == "-" ? fstat(standard, &status) : stat(path.c_str(), &status);
    return result == 0 ? std::optional{status} : std::nullopt;
}

// A character device does not count, because it carries each direction apart.
bool same_file(const std::optional<struct stat> &a, const std::optional<struct stat> &b) {
    return a && b && a->st_dev == b->st_dev && a->st_ino == b->st_ino && !S_ISCHR(a->st_mode);
}

// A socket carries each direction apart too.
void refuse_overwrite(const Options &options, const std::string &path) {
    const auto in = options.is_pattern ? std::nullopt : status_of(options.source, STDIN_FILENO);
    if (same_file(in, status_of(path)) && !S_ISSOCK(in->st_mode)) {
        fail("{} is the same file as the input, {}; write to another file",
             path == "-" ? "standard output" : quote(path),
             options.source == "-" ? "standard input" : quote(options.source));
    }
}

int run(const Options &options) {
    if (options.output) {
        refuse_overwrite(options, *options.output);
        // An empty one, as from mktemp or a redirection, has nothing to lose.
        if (const auto file = status_of(*options.output);
            *options.output != "-" && file && S_ISREG(file->st_mode) && file->st_size != 0 &&
            !options.overwrite) {
            fail("{} exists; give --force to overwrite it", quote(*options.output));
        }
    }
    if (options.json) {
        refuse_overwrite(options, "-");
    }
    const Summary summary = run_pipeline(options);
    // The last line is the JSON for a program, and the error for a person.
    if (!options.json) {
        print_text(options, summary);
    }
    if (!summary.error.empty()) {
        say(summary.error);
    }
    if (options.json) {
        // Not only "-" puts the video on standard output: /dev/stdout does too.
        const bool taken = options.output && same_file(status_of(*options.output), status_of("-"));
        print_json(options, summary, taken ? stderr : stdout);
    }
    if (!summary.error.empty()) {
        return exit_failure;
    }
    return stop::caught_signal() != 0 ? exit_signal_base + stop::caught_signal() : 0;
}

} // namespace
} // namespace grab

int main(int argc, char **argv) {
    try {
        grab::prepare_process();
        const auto options = grab::parse_options(argc, argv);
        return options ? grab::run(*options) : 0;
    } catch (const stop::Interrupted &) {
        return grab::exit_signal_base + stop::caught_signal();
    } catch (const grab::UsageError &error) {
        grab::say(error.what());
        grab::say("see gpubuf-grab --help");
        return grab::exit_usage;
    } catch (const std::exception &error) {
        grab::say(error.what());
        return grab::exit_failure;
    }
}

// SPDX-License-Identifier: MIT
// The gpubuf command.
#include "json.hpp"
#include "options.hpp"
#include "text.hpp"

#include <cstdio>

#include <unistd.h>

namespace tool {
namespace {

Outcome run(const Options &options) {
    const auto print = [&options](const auto &result) {
        options.json ? print_json(result) : print_text(result);
    };
    switch (options.command) {
    case Command::doctor: {
        const Diagnosis diagnosis = diagnose(options.size);
        print(diagnosis);
        return diagnosis.outcome();
    }
    case Command::list:
        print(list());
        break;
    case Command::alloc:
        print(allocate(options.size, options.memory));
        break;
    case Command::top: {
        if (options.prometheus) {
            print_metrics(sample(options.sockets)); // a ring that is gone is a metric, and no error
            break;
        }
        if (!options.json && isatty(STDOUT_FILENO) != 0) {
            watch(options.sockets);
        }
        const Survey found = survey(options.sockets);
        print(found);
        return found.outcome();
    }
    case Command::cameras:
        print(find_cameras());
        break;
    case Command::snapshot:
        print(take_snapshot(options.snapshot));
        break;
    case Command::record:
    case Command::replay:
    case Command::repair: {
        const Summary summary = options.command == Command::record   ? record(options.record)
                                : options.command == Command::replay ? replay(options.replay)
                                                                     : repair(options.repair);
        print(summary);
        return outcome_of(summary);
    }
    case Command::send:
        print(carry(options.send));
        break;
    case Command::receive:
        print(carry(options.receive));
        break;
    case Command::none:
        break;
    }
    return Outcome::ok;
}

Outcome report(Outcome outcome, const char *message, bool json) {
    say(message);
    if (json) {
        print_json_error(outcome, message);
    }
    return outcome;
}

} // namespace
} // namespace tool

int main(int argc, char **argv) {
    using namespace tool;
    Options options;
    Outcome outcome = Outcome::ok;
    try {
        parse_options(argc, argv, options);
        outcome = run(options);
    } catch (const gpubuf::Error &error) {
        outcome = report(outcome_of(error.code()), error.what(), options.json);
    } catch (const std::exception &error) {
        outcome = report(Outcome::failed, error.what(), options.json);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        outcome = report(Outcome::failed, "cannot write to standard output", false);
    }
    return static_cast<int>(outcome);
}

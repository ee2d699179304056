// SPDX-License-Identifier: MIT
#include "summary.hpp"

#include "common/progress.hpp"
#include "common/stop.hpp"
#include "text.hpp"

#include <atomic>
#include <csignal>

namespace tool {
namespace {

using namespace std::chrono_literals;
using Counts = gpubuf::RecordedRingStats;

std::atomic<bool> is_triggered;

// Prints what a Recorder or a Report has to say.
class Watch {
public:
    template <class Source> void look(Source &source, const char *state = "") {
        constexpr size_t most_notes = 100;
        const size_t said = summary_.error.size();
        static_cast<gpubuf::RecorderStats &>(summary_) = source.stats();
        for (const std::string &note : source.take_notes()) {
            say("note: " + note);
            summary_.notes.erase(summary_.notes.begin(),
                                 summary_.notes.begin() +
                                     (summary_.notes.size() == most_notes ? 1 : 0));
            summary_.notes.push_back(note);
        }
        if (summary_.error.size() > said) {
            say(summary_.error.substr(said + (said != 0 ? 2 : 0))); // after "; "
        }
        progress_.show([&](double seconds) {
            const uint64_t lost = summary_.total(&Counts::dropped) +
                                  summary_.total(&Counts::lost_at_source) +
                                  summary_.total(&Counts::lost_to_stall);
            return text::format("{:.0f} s, {} frames, {}, {} lost{}", seconds,
                                summary_.total(&Counts::frames), size_text(summary_.bytes), lost,
                                state);
        });
    }

    template <class Source> Summary finish(Source &source) {
        look(source);
        summary_.seconds = progress_.seconds();
        summary_.interrupted = stop::requested();
        return summary_;
    }

    void say(const std::string &message) {
        progress_.erase();
        tool::say(message);
    }

    void restart() noexcept { progress_.restart(); }

private:
    terminal::Progress progress_{250ms};
    Summary summary_{};
};

} // namespace

Summary record(const RecordOptions &options) {
    stop::catch_signals();
    static_cast<void>(std::signal(SIGUSR1, [](int) { is_triggered = true; }));
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    gpubuf::Recorder recorder{
        {options.sockets.begin(), options.sockets.end()}, options.path, options};
    Watch watch;
    do {
        try {
            if (is_triggered.exchange(false)) {
                watch.say("the clip will be " + quote(recorder.trigger()));
            }
        } catch (const gpubuf::Error &error) {
            watch.say(text::format("SIGUSR1 is ignored: {}", error.what()));
        }
        if (stop::requested()) {
            recorder.stop(true);
        }
        watch.look(recorder);
    } while (!recorder.wait(20ms));
    return watch.finish(recorder);
}

Summary replay(const ReplayOptions &options) {
    stop::catch_signals();
    gpubuf::recording::Report report{{options.file}};
    Watch watch;
    gpubuf::recording::replay(options, report, [&](bool is_waiting) {
        if (is_waiting && report.stats().bytes == 0) {
            watch.restart();
        }
        watch.look(report, is_waiting ? "; waiting for a reader" : "");
        return !stop::requested();
    });
    return watch.finish(report);
}

Summary repair(const RepairOptions &options) {
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN)); // the write fails instead
    gpubuf::recording::Report report{{options.output.empty() ? options.path : options.output}};
    Watch watch;
    gpubuf::recording::repair(options.path, options.output, report);
    return watch.finish(report);
}

void print_text(const Summary &summary) {
    text::print("{}: {} in {:.1f} s\n", quote(summary.file), size_text(summary.bytes),
                summary.seconds);
    for (const Counts &ring : summary.rings) {
        text::print("  {}topic {}: {} frames, {} damaged, {} lost\n",
                    ring.path.empty() ? "" : quote(ring.path) + ", ", quote(ring.topic),
                    ring.frames, ring.damaged,
                    ring.dropped + ring.lost_at_source + ring.lost_to_stall);
    }
}

} // namespace tool

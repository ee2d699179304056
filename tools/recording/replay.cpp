// SPDX-License-Identifier: MIT
// gpubuf replay: one thread reads each frame into a slot, and publishes it when it is due.
#include "common/progress.hpp"
#include "common/stop.hpp"
#include "recording/commands.hpp"
#include "recording/frame_reader.hpp"

#include <algorithm>
#include <thread>

namespace recording {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_wait = 100ms; // between two looks for a signal

struct Choice {
    std::string topic;
    gpubuf::Format format;
};

std::string list_of(const std::deque<Topic> &topics) {
    std::string list;
    for (const Topic &topic : topics) {
        list += (list.empty() ? "" : ", ") + text::quote(topic.name);
    }
    return list.empty() ? "none" : list;
}

// A topic that has no format yet keeps its place until the end, since its first image may be late.
std::vector<Choice> choices_so_far(const FrameReader &reader, const ReplayOptions &options,
                                   bool at_end) {
    std::vector<Choice> chosen;
    for (const std::string &name : options.topics) {
        const auto topic = std::ranges::find(reader.topics(), name, &Topic::name);
        if (topic != reader.topics().end() && topic->format) {
            chosen.push_back({name, *topic->format});
        } else if (topic != reader.topics().end() && !topic->problem.empty()) {
            throw std::runtime_error{topic->problem};
        } else if (at_end) {
            throw std::runtime_error{
                text::format("{} has no images on {}; its image topics are: {}",
                             reader.file().name(), text::quote(name), list_of(reader.topics()))};
        }
    }
    for (const Topic &topic : reader.topics()) {
        if (!options.topics.empty() || chosen.size() == options.sockets.size() ||
            (!topic.format && topic.problem.empty() && !at_end)) {
            break;
        }
        if (topic.format) {
            chosen.push_back({topic.name, *topic.format});
        }
    }
    return chosen;
}

// Reads only as far as it must to know a topic and a format for each socket.
std::vector<Choice> choose_topics(const ReplayOptions &options) {
    FrameReader reader{options.file};
    bool first = true; // gpubuf's own topics are all known by the first message
    const auto is_news = [&first](const Topic &topic) {
        return std::exchange(first, false) || (!topic.format && topic.problem.empty());
    };
    for (bool at_end = false; !at_end;) {
        at_end = !reader.next(is_news);
        if (auto chosen = choices_so_far(reader, options, at_end);
            chosen.size() == options.sockets.size()) {
            return chosen;
        }
    }
    for (const Topic &topic : reader.topics()) {
        if (!topic.problem.empty()) {
            throw std::runtime_error{topic.problem};
        }
    }
    throw std::runtime_error{text::format(
        "{} has frames for fewer than the {} socket(s) given; its image topics are: {}",
        reader.file().name(), options.sockets.size(), list_of(reader.topics()))};
}

double seconds_between(uint64_t earlier_ns, uint64_t later_ns) {
    return static_cast<double>(static_cast<int64_t>(later_ns - earlier_ns)) * 1e-9;
}

// When a ring's frames are due, in seconds of the recording. The writer's timestamps are better
// than the log times, which include any wait for the disk. But they may be absent, or not times at
// all.
class Schedule {
public:
    /// When the frame was made, on a clock that all rings share.
    static uint64_t origin_of(const StoredFrame &frame) {
        return frame.has_own_info ? frame.publish_time : frame.log_time;
    }

    double due(const StoredFrame &frame, uint64_t first_origin) {
        const double logged = log_time_ ? seconds_between(*log_time_, frame.log_time)
                                        : seconds_between(first_origin, origin_of(frame));
        const double stamped = seconds_between(timestamp_, frame.info.timestamp_ns);
        const bool is_time = log_time_ && frame.has_own_info && stamped >= shortest_step &&
                             stamped <= logged + longest_jump;
        log_time_ = frame.log_time;
        timestamp_ = frame.info.timestamp_ns;
        return due_ += is_time ? stamped : logged;
    }

private:
    static constexpr double shortest_step = 1e-6;
    static constexpr double longest_jump = 10;

    std::optional<uint64_t> log_time_;
    uint64_t timestamp_ = 0;
    double due_ = 0;
};

gpubuf::Ring make_ring(const Choice &choice, const ReplayOptions &options) try {
    const uint64_t fitting =
        (uint64_t{512} << 20) / std::max<uint64_t>(choice.format.frame_size, 1);
    const uint64_t slots = options.slots != 0 ? options.slots : std::clamp<uint64_t>(fitting, 2, 8);
    return {choice.format,
            static_cast<size_t>(slots),
            {.label = "gpubuf replay"},
            {.meta_size = GPUBUF_MAX_META_SIZE}};
} catch (const gpubuf::Error &error) {
    throw gpubuf::Error{error.code() == GPUBUF_ERROR_INVALID ? GPUBUF_ERROR_SYSTEM : error.code(),
                        text::format("{}: cannot make a ring for {}: {}", text::quote(options.file),
                                     text::quote(choice.topic), error.what())};
}

class Player {
public:
    explicit Player(const ReplayOptions &options)
        : options_{options}, reader_{options.file}, summary_{options.file} {
        const std::vector<Choice> chosen = choose_topics(options);
        stop::catch_signals();
        for (const Choice &choice : chosen) {
            summary_.rings.push_back({options.sockets[rings_.size()], choice.topic});
            rings_.push_back(make_ring(choice, options));
            rings_.back().share(summary_.rings.back().path);
        }
        schedules_.resize(rings_.size());
    }

    Summary run() {
        try {
            for (const gpubuf::Ring &ring : rings_) {
                while (!ring.wait_for_readers(options_.wait_for_readers, longest_wait)) {
                    check_for_signal();
                }
            }
            play();
        } catch (const stop::Interrupted &) {
            summary_.interrupted = true;
        } catch (const std::exception &error) {
            summary_.error = error.what();
        }
        for (gpubuf::Ring &ring : rings_) {
            summary_.error.empty() ? ring.end() : ring.end({GPUBUF_ERROR_SYSTEM, summary_.error});
        }
        add_notes();
        return summary_;
    }

private:
    static void check_for_signal() {
        if (stop::requested()) {
            throw stop::Interrupted{};
        }
    }

    [[nodiscard]] size_t ring_of(const Topic &topic) const {
        return std::ranges::find(summary_.rings, topic.name, &RingSummary::topic) -
               summary_.rings.begin();
    }

    void play() {
        terminal::Progress progress{progress_interval};
        std::optional<uint64_t> first_origin;
        std::optional<double> start; // when the first frame was ready
        while (auto frame = reader_.next([this](const Topic &topic) {
            check_for_signal();
            return ring_of(topic) != rings_.size();
        })) {
            const size_t index = ring_of(*frame->topic);
            std::optional<gpubuf::RingSlot> slot;
            while (!(slot = rings_[index].try_acquire(longest_wait))) {
                check_for_signal();
            }
            reader_.copy(*frame, slot->host());

            first_origin = first_origin.value_or(Schedule::origin_of(*frame));
            start = start.value_or(progress.seconds());
            const double due =
                *start + schedules_[index].due(*frame, *first_origin) / options_.speed;
            for (double left = 0; (left = due - progress.seconds()) > 0; check_for_signal()) {
                std::this_thread::sleep_for(
                    std::min<std::chrono::duration<double>>(left * 1s, longest_wait));
            }
            publish(*slot, frame->info);

            summary_.rings[index].count(frame->info);
            summary_.bytes = reader_.offset();
            summary_.seconds = progress.seconds();
            progress.show([this](double time) { return summary_.progress_line(time); });
        }
        summary_.bytes = reader_.file().size();
    }

    // A writer cannot publish `dropped`. Those frames too were lost because a reader was slow.
    static void publish(gpubuf::RingSlot &slot, const FrameInfo &info) {
        slot.publish({.timestamp_ns = info.timestamp_ns,
                      .bytes_used = info.bytes_used,
                      .damaged = info.damaged,
                      .lost_at_source = info.lost_at_source,
                      .lost_to_stall = info.lost_to_stall + info.dropped,
                      .meta = bytes_of(info.meta),
                      .bottom_field = info.bottom_field});
    }

    void add_notes() {
        for (const Topic &topic : reader_.topics()) {
            if (options_.topics.empty() && ring_of(topic) == rings_.size()) {
                summary_.notes.push_back(
                    text::format("{} was not replayed; see --topic", text::quote(topic.name)));
            }
        }
        if (!reader_.was_closed() && !summary_.interrupted && summary_.error.empty()) {
            summary_.notes.emplace_back("the recording was never closed");
        }
        if (reader_.uncommitted_frames() != 0) {
            summary_.notes.push_back(
                text::format("{} frame(s) came after the last commit, and were marked as damaged",
                             reader_.uncommitted_frames()));
        }
    }

    const ReplayOptions &options_;
    FrameReader reader_;
    Summary summary_;
    std::vector<gpubuf::Ring> rings_;
    std::vector<Schedule> schedules_;
};

} // namespace

Summary replay(const ReplayOptions &options) {
    return Player{options}.run();
}

} // namespace recording

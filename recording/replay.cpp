// SPDX-License-Identifier: MIT
// Replay: one thread reads each frame into a slot, and publishes it when it is due.
#include "recording/commands.hpp"
#include "recording/schedule.hpp"

#include <slot_count.hpp>

#include <cstring>
#include <thread>

namespace gpubuf::recording {
namespace {

constexpr Time longest_wait = 100ms; // between two looks for a signal

struct Stopped {};

bool is_same(const Format &a, const Format &b) {
    return std::memcmp(&a, &b, sizeof a) ==
           0; // NOLINT(bugprone-suspicious-memory-comparison): no padding
}

// /right for right.ring, or else the only topic like /right/image_raw.
Topic *topic_named(Archive &archive, const std::string &name, const std::vector<Topic *> &taken) {
    std::vector<Topic *> similar;
    for (Topic &topic : archive.topics) {
        if (topic.name == name) {
            return &topic;
        }
        if (("/" + topic.name + "/").find(name + "/") != std::string::npos) {
            similar.push_back(&topic);
        }
    }
    return similar.size() == 1 && std::ranges::count(taken, similar[0]) == 0 ? similar[0] : nullptr;
}

std::vector<Topic *> choose_topics(Archive &archive, const ReplayOptions &options) {
    std::vector<Topic *> chosen;
    std::set<std::string> names;
    for (size_t i = 0; i < options.sockets.size(); ++i) {
        Topic *topic = options.topics.empty()
                           ? topic_named(archive, ros::topic_for(options.sockets[i], names), chosen)
                           : &archive.topic(options.topics.at(i));
        std::ranges::replace(chosen, topic, nullptr); // a whole name wins over a part of one
        chosen.push_back(topic);
    }
    std::string refusal;
    for (Topic &topic : archive.topics) {
        const auto free = std::ranges::find(chosen, nullptr);
        try {
            if (free != chosen.end() && std::ranges::count(chosen, &topic) == 0) {
                archive.format_of(topic);
                *free = &topic;
            }
        } catch (const Error &error) {
            refusal = refusal.empty() ? error.what() : refusal;
        }
    }
    if (std::ranges::count(chosen, nullptr) != 0) {
        fail(GPUBUF_ERROR_SYSTEM,
             !refusal.empty()
                 ? refusal
                 : concat(archive.name, " has frames for fewer than the ", chosen.size(),
                          " socket(s) given; ", archive.list_of_topics()));
    }
    return chosen;
}

class Player {
public:
    Player(const ReplayOptions &options, Report &report, const std::function<bool(bool)> &goes_on)
        : options_{options}, report_{report}, goes_on_{goes_on}, archive_{options.file},
          topics_{choose_topics(archive_, options)}, rings_(topics_.size()) {
        uint64_t first = UINT64_MAX;
        for (const Topic &topic : archive_.topics) {
            first = topic.places.empty() ? first : std::min(first, topic.places[0].log_time);
        }
        const auto after = [first](Time time) {
            return first + std::min<uint64_t>(time.count(), UINT64_MAX - first);
        };
        start_ = after(options.start);
        end_ = after(options.end);
        if ((options.loop || options.start.count() != 0) &&
            !Schedule{archive_, topics_, start_, end_}.next()) {
            fail(GPUBUF_ERROR_INVALID, archive_.name, " has no frame between --start and --end");
        }
        for (size_t i = 0; i < topics_.size(); ++i) {
            report.change([&](RecorderStats &stats) {
                stats.rings.push_back({options.sockets[i], topics_[i]->name});
            });
            const auto due = Schedule{archive_, {topics_[i]}, start_, end_}.next();
            share(i, due && options.start.count() != 0 && due->frame.format
                         ? *due->frame.format
                         : archive_.format_of(*topics_[i]));
        }
    }

    void run() {
        try {
            std::ranges::for_each(rings_,
                                  [this](const auto &ring) { wait_for_readers(ring.value()); });
            do {
                play();
            } while (options_.loop);
            add_notes();
            if (!archive_.problem.empty()) {
                report_.add_error(archive_.problem);
            }
        } catch (const Stopped &) { // NOLINT(bugprone-empty-catch): it is a normal end
        } catch (const std::exception &error) {
            report_.add_error(error.what());
        }
        const std::string error = report_.stats().error;
        for (auto &ring : rings_) {
            if (ring) {
                error.empty() ? ring->end() : ring->end({GPUBUF_ERROR_SYSTEM, error});
            }
        }
    }

private:
    void look_up(bool is_waiting = false) const {
        if (!goes_on_(is_waiting)) {
            throw Stopped{};
        }
    }

    void share(size_t lane, const Format &format) {
        const size_t slots =
            options_.slots != 0 ? options_.slots : usual_slot_count(format.frame_size);
        try {
            rings_[lane].emplace(format, slots, MemoryOptions{.label = "gpubuf replay"},
                                 RingOptions{.meta_size = GPUBUF_MAX_META_SIZE});
        } catch (const Error &error) {
            fail(error.code() == GPUBUF_ERROR_INVALID ? GPUBUF_ERROR_SYSTEM : error.code(),
                 archive_.name, ": cannot make a ring for ", quote(topics_[lane]->name), ": ",
                 error.what());
        }
        rings_[lane].value().share(options_.sockets[lane]);
    }

    void wait_for_readers(const Ring &ring) const {
        while (!ring.wait_for_readers(options_.wait_for_readers, longest_wait)) {
            look_up(true);
        }
    }

    // A ring has one format. One odd image is a damaged frame; otherwise the writer starts again,
    // as the recorded one did.
    Ring &ring_for(Schedule::Due &due) {
        Ring &ring = rings_[due.lane].value();
        Topic &topic = *topics_[due.lane];
        if (!due.frame.format || is_same(*due.frame.format, ring.format())) {
            return ring;
        }
        const Format format = *due.frame.format;
        const std::string change =
            concat(" from ", to_string(ring.format()), " to ", to_string(format));
        if (!due.frame.message().info) {
            const auto next = due.index + 1 < topic.places.size()
                                  ? archive_.read(topic, due.index + 1).format
                                  : std::nullopt;
            due.frame = archive_.read(topic, due.index);
            if (!next || !is_same(*next, format)) {
                due.frame.spoil(Malformed{"has one image that changes", change});
                return ring;
            }
        }
        const std::string message =
            concat(quote(topic.name), " changes", change, "; a reader must reconnect");
        report_.note(message);
        ring.end({GPUBUF_ERROR_SYSTEM, message});
        share(due.lane, format);
        wait_for_readers(rings_[due.lane].value());
        origin_.reset();
        return rings_[due.lane].value();
    }

    // In a loop, the timestamps go on rising.
    void play() {
        Schedule schedule{archive_, topics_, start_, end_};
        std::vector<std::optional<std::pair<int64_t, int64_t>>> stamps(
            topics_.size()); // the first and the last
        double seconds = 0;
        while (auto due = schedule.next()) {
            Ring &ring = ring_for(*due);
            std::optional<RingSlot> slot;
            for (look_up(); !(slot = ring.try_acquire(longest_wait));) {
                look_up();
            }
            StoredFrame &frame = due->frame;
            frame.copy_to(slot->host().first(static_cast<size_t>(ring.format().frame_size)));
            wait_until(passed_ + (seconds = due->seconds));

            const FrameInfo &info = frame.info;
            auto &seen = stamps[due->lane];
            const int64_t stamp = frame.has_timestamp || !seen ? info.timestamp_ns : seen->second;
            seen = frame.has_timestamp ? std::pair{seen ? seen->first : stamp, stamp} : seen;
            // A writer cannot publish `dropped`. Those frames too were lost because a reader was
            // slow.
            slot->publish({.timestamp_ns = static_cast<int64_t>(stamp + shift_ns_),
                           .bytes_used = info.bytes_used,
                           .damaged = info.damaged,
                           .lost_at_source = info.lost_at_source,
                           .lost_to_stall = info.lost_to_stall + info.dropped,
                           .meta = bytes_of(info.meta),
                           .bottom_field = info.bottom_field});
            report_.count(due->lane, info);
            report_.change([&](RecorderStats &stats) { stats.bytes += info.bytes_used; });
            if (!frame.problem.empty() && bad_frames_++ == 0) {
                report_.note(frame.problem + "; it is replayed as damaged");
            }
        }
        const double step = schedule.last_step() != 0 ? schedule.last_step() : 1.0 / 30;
        passed_ += seconds + step;
        auto length = static_cast<uint64_t>(seconds * 1e9);
        for (const auto &seen : stamps) {
            length = seen && seen->second > seen->first
                         ? std::max(length, static_cast<uint64_t>(seen->second) - seen->first)
                         : length;
        }
        shift_ns_ += length + static_cast<uint64_t>(step * 1e9);
    }

    void wait_until(double seconds) {
        const std::chrono::duration<double> due{seconds / options_.speed};
        origin_ = origin_.value_or(monotonic_now() - due);
        for (auto left = due; (left = *origin_ + due - monotonic_now()) > 0s; look_up()) {
            std::this_thread::sleep_for(
                std::min<std::chrono::duration<double>>(left, longest_wait));
        }
    }

    void add_notes() {
        uint64_t bytes = 0;
        for (const McapFile &file : archive_.files) {
            bytes += file.size;
            if (!file.was_closed && file.problem.empty()) {
                report_.note(archive_.files.size() == 1 ? "the recording was never closed"
                                                        : file.name + " was never closed");
            }
        }
        report_.change([&](RecorderStats &stats) { stats.bytes = bytes; });
        for (const Topic &topic : archive_.topics) {
            if (options_.topics.empty() && std::ranges::count(topics_, &topic) == 0) {
                report_.note(quote(topic.name) + " was not replayed; see --topic");
            }
        }
        if (bad_frames_ > 1) {
            report_.note(concat(bad_frames_, " frames in all were damaged in the file"));
        }
    }

    const ReplayOptions &options_;
    Report &report_;
    const std::function<bool(bool)> &goes_on_;
    Archive archive_;
    std::vector<Topic *> topics_;
    std::vector<std::optional<Ring>> rings_;
    uint64_t start_ = 0; // these two are log times
    uint64_t end_ = 0;
    std::optional<std::chrono::duration<double>> origin_; // when the first frame was due
    double passed_ = 0;                                   // these two are for the earlier passes
    uint64_t shift_ns_ = 0;
    uint64_t bad_frames_ = 0;
};

} // namespace

void replay(const ReplayOptions &options, Report &report,
            const std::function<bool(bool)> &goes_on) {
    Player{options, report, goes_on}.run();
}

} // namespace gpubuf::recording

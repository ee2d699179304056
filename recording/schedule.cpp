// SPDX-License-Identifier: MIT
#include "recording/schedule.hpp"

namespace gpubuf::recording {
namespace {

double seconds_between(uint64_t earlier_ns, uint64_t later_ns) {
    return std::chrono::duration<double>{wrapping_difference(later_ns, earlier_ns)}.count();
}

} // namespace

Schedule::Schedule(Archive &archive, const std::vector<Topic *> &topics, uint64_t start,
                   uint64_t end)
    : archive_{archive}, end_{end} {
    for (Topic *topic : topics) {
        const auto first = std::ranges::lower_bound(topic->places, start, {}, &Place::log_time);
        lanes_.push_back({topic, static_cast<size_t>(first - topic->places.begin())});
    }
}

// Within one of gpubuf's files the log times are a steady clock's, so a pause there is real.
// Elsewhere a long one is a clock that was set, or the time between two clips.
double Schedule::step_to(const Lane &lane) const {
    constexpr double shortest_jump = 1; // that the frames' own timestamps can show
    constexpr double longest_pause = 10;
    const StoredFrame &frame = lane.frame.value();
    const double gap =
        last_file_ != nullptr ? std::max(seconds_between(last_time_, lane.time), 0.0) : 0;
    if (gap <= shortest_jump || (&frame.file() == last_file_ && last_file_->commit.version != 0)) {
        return gap;
    }
    const double passed =
        seconds_ - lane.seconds.value_or(seconds_); // since this topic's last frame
    const double stamped = lane.stamp && frame.has_timestamp
                               ? seconds_between(*lane.stamp, frame.info.timestamp_ns)
                               : 0;
    const bool is_own_pace =
        stamped >= 1e-6 && stamped < std::min(gap + passed - shortest_jump, longest_pause);
    return is_own_pace           ? std::max(stamped - passed, 0.0)
           : gap > longest_pause ? std::max(lane.step - passed, 0.0)
                                 : gap;
}

std::optional<Schedule::Due> Schedule::next() {
    Lane *first = nullptr;
    for (Lane &lane : lanes_) {
        const auto &places = lane.topic->places;
        if (!lane.frame && lane.index < places.size() && places[lane.index].log_time < end_) {
            lane.time = lane.times.of(lane.frame.emplace(archive_.read(*lane.topic, lane.index)));
        }
        first = lane.frame && (first == nullptr || lane.time < first->time) ? &lane : first;
    }
    if (first == nullptr) {
        return std::nullopt;
    }
    seconds_ += step_to(*first);
    Due due{static_cast<size_t>(first - lanes_.data()), first->index++,
            std::exchange(first->frame, std::nullopt).value(), seconds_};
    last_step_ = first->step = seconds_ - first->seconds.value_or(seconds_);
    first->seconds = seconds_;
    first->stamp =
        due.frame.has_timestamp ? std::optional{due.frame.info.timestamp_ns} : std::nullopt;
    last_file_ = &due.frame.file();
    last_time_ = first->time;
    return due;
}

} // namespace gpubuf::recording

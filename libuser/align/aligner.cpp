// SPDX-License-Identifier: MIT
#include "align/aligner.hpp"

#include "base/error.hpp"

namespace gpubuf::impl {
namespace {

void move_losses(gpubuf_frame &from, gpubuf_frame &to) noexcept {
    to.dropped += std::exchange(from.dropped, 0);
    to.lost_at_source += std::exchange(from.lost_at_source, 0);
    to.lost_to_stall += std::exchange(from.lost_to_stall, 0);
}

} // namespace

Aligner::Aligner(std::span<Reader *const> readers, int64_t tolerance_ns)
    : tolerance_ns_{static_cast<uint64_t>(tolerance_ns)} {
    if (readers.empty()) {
        fail(GPUBUF_ERROR_INVALID, "there are no readers to align");
    }
    if (tolerance_ns < 0) {
        fail(GPUBUF_ERROR_INVALID, "the tolerance is negative");
    }
    for (Reader *reader : readers) {
        if (std::ranges::count(lanes_, reader, &Lane::reader) != 0) {
            fail(GPUBUF_ERROR_INVALID, "a reader cannot be aligned with itself; make a second one");
        }
        lanes_.push_back({reader, reader->fd()});
    }
}

Aligner::~Aligner() {
    discard_all();
}

// Returns whether the lane has one more frame.
bool Aligner::take(Lane &lane) {
    if (lane.end) {
        return false;
    }
    lane.waiting.reserve(lane.waiting.size() + 1);
    gpubuf_frame frame{};
    frame.struct_size = sizeof frame;
    try {
        if (!lane.reader->next(0, frame)) {
            return false;
        }
    } catch (const Error &) {
        lane.end = std::current_exception();
        while (!lane.waiting.empty() && lane.reader->stopped()) {
            discard_oldest(lane);
        }
        return false;
    }
    lane.waiting.push_back(frame);
    if (const auto last = std::exchange(lane.last, std::pair{frame.epoch, frame.timestamp_ns});
        last && last->first == frame.epoch && frame.timestamp_ns <= last->second) {
        discard_all();
        fail(GPUBUF_ERROR_INVALID, "cannot align reader ", &lane - lanes_.data(),
             ": its timestamps do not rise, as frame ", frame.sequence, " has ", frame.timestamp_ns,
             " after ", last->second);
    }
    return true;
}

void Aligner::discard_oldest(Lane &lane) noexcept {
    lane.reader->release(lane.waiting.front(), false); // it is held and untied, so this cannot fail
    move_losses(lane.waiting.front(), lane.unreported);
    lane.waiting.erase(lane.waiting.begin());
    ++lane.unmatched;
    ++lane.unreported.dropped;
}

void Aligner::discard_all() noexcept {
    for (Lane &lane : lanes_) {
        while (!lane.waiting.empty()) {
            discard_oldest(lane);
        }
    }
}

// A frame has no match once another lane's oldest frame is too far ahead. Returns whether any went.
bool Aligner::discard_outrun() noexcept {
    int64_t newest = INT64_MIN;
    for (const Lane &lane : lanes_) {
        newest =
            lane.waiting.empty() ? newest : std::max(newest, lane.waiting.front().timestamp_ns);
    }
    bool any = false;
    for (Lane &lane : lanes_) {
        // Unsigned, since the two can be further apart than INT64_MAX.
        if (!lane.waiting.empty() &&
            static_cast<uint64_t>(newest) -
                    static_cast<uint64_t>(lane.waiting.front().timestamp_ns) >
                tolerance_ns_) {
            discard_oldest(lane);
            any = true;
        }
    }
    return any;
}

// Before a wait, so that no ring fills up with unread frames. Returns whether anything changed.
bool Aligner::make_room() {
    bool any = false;
    for (Lane &lane : lanes_) {
        if (take(lane)) {
            const size_t slots =
                lane.reader->session_of(lane.waiting.back())->memory().control.slot_count();
            while (lane.waiting.size() > std::max<size_t>(slots / 2, 1)) {
                discard_oldest(lane);
            }
            any = true;
        }
        any |= lane.waiting.empty() && lane.end;
    }
    return any;
}

Aligner::Step Aligner::step() {
    bool complete = true;
    for (Lane &lane : lanes_) {
        if (lane.waiting.empty() && !take(lane)) {
            complete = false;
            if (lane.end) {
                discard_all();
                std::rethrow_exception(std::exchange(lane.end, nullptr));
            }
        }
    }
    if (discard_outrun()) {
        return Step::progress;
    }
    if (complete) {
        return Step::matched;
    }
    return make_room() ? Step::progress : Step::stuck;
}

bool Aligner::next(int64_t timeout_ns, std::span<gpubuf_frame *const> frames) {
    const Deadline deadline{timeout_ns};
    std::vector<pollfd> fds;
    std::unique_lock lock{mutex_};
    // Even with no time left, the frames that are already there are looked at. A writer that is as
    // fast as this loop must not keep it going, though.
    for (size_t steps = 1;; ++steps) {
        const Step outcome = step();
        if (outcome == Step::matched) {
            break;
        }
        if ((outcome == Step::stuck || steps > 2 * size_t{GPUBUF_MAX_SLOTS}) && deadline.passed()) {
            return false;
        }
        if (outcome == Step::stuck) {
            fds.clear();
            for (const Lane &lane : lanes_) {
                if (!lane.end) {
                    fds.push_back({lane.fd, POLLIN, 0});
                }
            }
            lock.unlock();
            poll_until(fds, deadline);
            lock.lock();
        }
    }

    for (size_t i = 0; i < lanes_.size(); ++i) {
        *frames[i] = lanes_[i].waiting.front();
        move_losses(lanes_[i].unreported, *frames[i]);
        lanes_[i].waiting.erase(lanes_[i].waiting.begin());
    }
    return true;
}

const char *Aligner::cause_of_timeout() const noexcept {
    for (const Lane &lane : lanes_) {
        if (const char *cause = lane.reader->cause_of_timeout(); *cause != '\0') {
            return cause;
        }
    }
    return "";
}

uint64_t Aligner::unmatched(size_t index) const {
    if (index >= lanes_.size()) {
        fail(GPUBUF_ERROR_INVALID, "there is no reader ", index, ": the aligner has ",
             lanes_.size());
    }
    const std::lock_guard lock{mutex_};
    return lanes_[index].unmatched;
}

} // namespace gpubuf::impl

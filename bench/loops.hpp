// SPDX-License-Identifier: MIT
// Frame loops that invert a frame from host memory into host memory: gpubuf's, and hand-written
// ones. The input is in place before a loop starts, as a camera would have left it.
#pragma once

#include "gpu.hpp"
#include "kernels.hpp"

#include <gpubuf/gpubuf.hpp>

#include <array>
#include <optional>

namespace bench {

inline constexpr size_t loop_slots = 16;
inline constexpr size_t most_streams = 4;

/// How a loop uses the GPU.
struct Plan {
    std::optional<Shape> in_place; // or else: copy in, invert in device memory, copy out
    size_t streams = 1;
    bool waits = false; // for each frame, so that its output needs no fence

    [[nodiscard]] std::string name() const {
        return (in_place ? "in place " + in_place->name() : "copies") +
               (streams > 1 ? " on " + std::to_string(streams) + " streams" : "");
    }
};

/// What the loops share: their streams, and checking what they wrote.
class Loop {
public:
    /// Throws unless the last frame's output is its input inverted, and spoils it for next time.
    void check_last();

    /// Waits for all that is queued.
    void finish(const Plan &plan) const;

    struct Pair {
        std::span<const uint8_t> in;
        std::span<uint8_t> out;
    };
    [[nodiscard]] Pair last() const { return last_; }

protected:
    explicit Loop(size_t size) : size_{size} {}

    size_t next_lane(const Plan &plan) { return frames_++ % plan.streams; }

    size_t size_;
    std::array<Stream, most_streams> streams_{make_stream(), make_stream(), make_stream(),
                                              make_stream()};
    size_t frames_ = 0;
    Pair last_;
};

/// Through the ring, into a pool's slot.
class RingLoop : public Loop {
public:
    explicit RingLoop(size_t size);

    void queue_frame(const Plan &plan);

    /// Runs `kernel(out, in, stream)` in place.
    template <class Kernel> void queue_kernel(const Plan &plan, Kernel kernel) {
        with_frame(plan, [&](gpubuf::Frame &frame, const gpubuf::Slot &out, size_t lane) {
            kernel(out.device<uint8_t>(), frame.on(streams_[lane].get()).data(),
                   streams_[lane].get());
        });
    }

private:
    template <class Work> void with_frame(const Plan &plan, Work work) {
        const size_t lane = next_lane(plan);
        ring_.acquire().publish();
        gpubuf::Slot out = outputs_.acquire();
        gpubuf::Frame frame = reader_.next().value();
        work(frame, out, lane);
        last_ = {frame.bytes<uint8_t>(), out.host<uint8_t>()};
        plan.waits ? finish(plan) : out.release_after(streams_[lane].get());
    }

    gpubuf::Ring ring_;
    gpubuf::Reader reader_ = ring_.reader({.gpu = 0});
    gpubuf::Pool outputs_;
    std::array<gpubuf::Scratch, most_streams> scratch_;
};

/// On cuMemHostAlloc memory, with an event to guard each slot.
class BareLoop : public Loop {
public:
    explicit BareLoop(size_t size);

    void queue_frame(const Plan &plan);

private:
    size_t stride_;
    PinnedMemory in_;
    PinnedMemory out_;
    DeviceMemory device_;
    std::array<Event, loop_slots> done_;
};

/// Pageable memory, and device memory allocated for each frame.
class NaiveLoop : public Loop {
public:
    explicit NaiveLoop(size_t size);

    void run_frame();

private:
    std::vector<uint8_t> in_;
    std::vector<uint8_t> out_;
};

} // namespace bench

// SPDX-License-Identifier: MIT
// Which frames each stream of this process has waited for. The work behind a cancelled wait still
// runs, so a writer uses this to publish that work's result as damaged.
#pragma once

#include "ring/shared/ties.hpp"

#include <memory>
#include <vector>

namespace gpubuf::impl {

/// What became of a frame that a stream waits for. It can outlive the frame's reader.
struct Fate {
    // These are set before any kernel can see that its wait is cancelled.
    std::atomic<uint64_t> last_count = UINT64_MAX; // of final bytes, once no more will come
    std::atomic<bool> partial = false;             // it was cut off before its last byte
    std::atomic<bool> damaged = false;             // as its writer published it

    std::atomic<bool> reported = false; // a wait on the CPU has told the caller that it is cut
    std::atomic<bool> released = false; // by the caller
    std::atomic<bool> closed = false;   // and by its streams, so that nothing above changes again
};

/// A stream's need of one frame.
struct Input {
    std::shared_ptr<const Fate> fate;
    uint64_t bytes = 0;
    bool whole = false; // a kernel follows it, for an unknown number of bytes

    [[nodiscard]] bool missed() const noexcept {
        return fate->last_count < bytes || fate->damaged || (whole && fate->partial);
    }
};

using Inputs = std::vector<Input>;

/// Call this once the streams have finished the work that followed the waits.
bool any_missed(const Inputs &inputs) noexcept;

/// An input counts for every slot that its stream publishes, until all of these have happened:
///
///  1. a slot of the stream was published or discarded, or the caller was told of the miss;
///  2. after that, the stream was tied to another frame;
///  3. the input was released.
///
/// Even then it counts for a slot that was tied before the first of them.
class StreamInputs {
public:
    static void add(const Tie &tie, const Input &input);

    /// `fate` is that of the frame that the stream is tied to, if it has one.
    static void on_tie(const Tie &tie, const Fate *fate) noexcept;

    /// A clock that ticks when a slot uses an input.
    static uint64_t now() noexcept;

    /// For a slot that is being published, and for one that is released unpublished.
    static Inputs of(const Ties &ties, uint64_t tied_at);
    static void discard(const Ties &ties) noexcept;
};

} // namespace gpubuf::impl

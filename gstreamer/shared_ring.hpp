// SPDX-License-Identifier: MIT
// The sink's ring, whose slots can be lent as GstMemory that outlives it.
#pragma once

#include "element.hpp"

#include <atomic>
#include <condition_variable>
#include <shared_mutex>

namespace gst {

/// Each call that waits gives up after a short while, so that its caller can look for a flush.
class SharedRing : public std::enable_shared_from_this<SharedRing> {
public:
    /// `pad` is the sink's.
    SharedRing(gpubuf::Ring ring, GstPad *pad);

    [[nodiscard]] const gpubuf::Format &format() const noexcept { return format_; }

    /// The most slots that upstream may hold. That leaves one for the latest-frame readers, and one
    /// for a buffer that the sink must copy.
    [[nodiscard]] unsigned most_lent() const noexcept { return most_lent_; }

    /// A free slot, or null.
    GstMemory *lend(bool to_upstream);

    /// False for good, once upstream has kept its slots and waited for one more while the sink had
    /// nothing to do. The slots that it has then come back before any buffer that must be copied.
    [[nodiscard]] bool lends_to_upstream() const noexcept { return lends_ && !closed_; }

    /// False unless the memory is the whole of a lent slot that is not yet published. The slot
    /// stays with the memory, which becomes read-only.
    bool publish(GstMemory *memory, gpubuf_publish_options options);

    [[nodiscard]] bool wait_for_readers(unsigned count);

    /// Ends the stream, with an error if there is one, and removes the socket.
    void close(const char *error);
    [[nodiscard]] bool is_closed() const noexcept { return closed_; }

private:
    struct Loan;

    [[nodiscard]] bool is_sink_idle() const;
    void note_refusal();
    bool reserve_for_upstream();
    void unreserve() noexcept;
    void take_back(const Loan &loan) noexcept;

    gpubuf::Format format_;
    unsigned most_lent_;
    bool is_live_;
    Owned<GstPad> pad_;
    std::atomic<bool> closed_ = false;
    std::atomic<unsigned> loans_ = 0;

    std::shared_mutex ring_mutex_; // exclusive only to destroy the ring
    std::optional<gpubuf::Ring> ring_;
    std::optional<gpubuf::Reader> keeper_; // keeps a closed ring's memory for its loans

    std::mutex upstream_mutex_;
    std::condition_variable upstream_has_room_;
    unsigned lent_to_upstream_ = 0;
    std::atomic<unsigned> refusals_ = 0; // in a row, with the sink idle
    std::atomic<bool> lends_ = true;
};

} // namespace gst

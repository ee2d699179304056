// SPDX-License-Identifier: MIT
// The block of shared memory through which a ring's writer and readers talk.
//
// The writer remembers, privately, which readers it gave each slot to. A reader only ever says
// "released". So forgetting a dead reader needs no repair, and since every reader can write here,
// it matters that the writer takes no index, address or bound from this block. At worst, a
// corrupt block makes the writer reuse a slot early, or keep it until the reader that had it
// leaves. Joining resets the reader's shared state.
//
// The block is a ControlHeader, and then a ControlSlot for each slot.
#pragma once

#include "os/mapping.hpp"
#include "os/wait.hpp"

#include <gpubuf/gpubuf.h>

#include <array>
#include <bit>

#include <sys/mman.h>

namespace gpubuf::impl {

inline constexpr size_t cache_line = 64;

/// One bit for each reader.
using ReaderSet = uint32_t;

/// And for each group, of which there are at most as many.
using GroupSet = ReaderSet;

constexpr ReaderSet reader_bit(uint64_t id) noexcept {
    return ReaderSet{1} << id;
}

template <class Visit> void for_each_reader(ReaderSet readers, Visit visit) {
    for (; readers != 0; readers &= readers - 1) {
        visit(static_cast<size_t>(std::countr_zero(readers)));
    }
}

/// What is known of a frame beyond its pixels.
struct Record {
    uint32_t slot;
    uint32_t flags;
    int64_t timestamp_ns;
    uint64_t bytes_used;
    uint64_t total_lost_at_source;
    uint64_t total_lost_to_stall;
    std::array<uint32_t, GPUBUF_MAX_PLANES> plane_shifts; // past the format's offsets
};

constexpr bool is_damaged(uint32_t flags) noexcept {
    return (flags & GPUBUF_FRAME_DAMAGED) != 0;
}

/// A record and its sequence number in one cache line: all that a waiting reader has to fetch.
class alignas(cache_line) Posting {
public:
    /// The sequence number before the first post.
    static constexpr uint64_t none = UINT64_MAX;

    void post(uint64_t sequence, const Record &record) noexcept {
        const auto words = std::bit_cast<Words<uint64_t>>(record);
#pragma GCC unroll 8
        for (size_t i = 0; i < words.size(); ++i) {
            words_[i].store(words[i], std::memory_order_relaxed);
        }
        tag_ = sequence + 1;
    }

    /// Starts taking the line from the readers who spin on it, which is most of a post's time.
    void prepare() noexcept {
#ifdef __x86_64__
        asm volatile("prefetchw %0" : : "m"(tag_)); // the builtin needs a compiler flag for this
#else
        __builtin_prefetch(this, 1);
#endif
    }

    [[nodiscard]] uint64_t sequence() const noexcept {
        return tag_ - 1;
    }

    /// After sequence(). It cannot change while the reader is still to get the frame.
    [[nodiscard]] Record record() const noexcept {
        Words<uint64_t> words;
#pragma GCC unroll 8
        for (size_t i = 0; i < words.size(); ++i) {
            words[i] = words_[i].load(std::memory_order_relaxed);
        }
        return std::bit_cast<Record>(words);
    }

private:
    template <class T> using Words = std::array<T, sizeof(Record) / sizeof(uint64_t)>;

    std::atomic<uint64_t> tag_;
    Words<std::atomic<uint64_t>> words_;
};

/// Frames go to early readers when they begin, and to the others when they are published. Each
/// audience has its own postings, which number the frames that it was given from 0.
enum class Audience : uint32_t { ordinary, early };

template <class T> struct PerAudience {
    T &operator[](Audience audience) noexcept { return each[static_cast<size_t>(audience)]; }
    const T &operator[](Audience audience) const noexcept {
        return each[static_cast<size_t>(audience)];
    }

    std::array<T, 2> each;
};

struct ControlHeader {
    // Written only when a reader sleeps or stops, so a publish finds them in its own cache.
    alignas(cache_line) Signal frame_published;
    std::atomic<ReaderSet> polling;  // want a byte on their sockets at the next publish
    std::atomic<int32_t> end_status; // 0 while the stream runs
    std::atomic<ReaderSet> asking;   // have looked for a frame in vain, at least once
    std::atomic<ReaderSet> stopped;  // take no more frames, but may still hold some

    alignas(cache_line) Signal slot_released;
    alignas(cache_line) Signal frame_cut; // an early frame was abandoned, short or damaged
    alignas(cache_line) Signal member_changed;
    std::atomic<ReaderSet> waiting; // members of groups that want an offer
    alignas(cache_line) PerAudience<std::atomic<uint64_t>> posted; // a moment behind the postings

    /// For a latest-frame reader or a group's member: 1 + the slot on offer, or 0. Whoever swaps it
    /// out has the frame: the reader to keep, or the writer to withdraw.
    struct alignas(cache_line) Mailbox {
        std::atomic<uint32_t> offer;
        std::atomic<uint32_t> group;      // a member's, from the writer
        std::atomic<uint64_t> delivered;  // only for the writer's report
        std::atomic<uint64_t> stopped_at; // of any stopped reader: the first frame it never took

        /// The first frame that an every-frame reader has not taken. Unless the ring's Pace is
        /// `waits`, both sides move it by compare-and-swap, and the side that moves it past a frame
        /// has that frame. tests/model/skipping.pml is a model of this.
        std::atomic<uint64_t> cursor;

        /// Frames that an early reader counts as dropped, and the writer as lost at the source.
        std::atomic<uint64_t> abandoned_unseen;

        /// The writer sets this in the cursor when a stall timeout skips a reader of either mode,
        /// and the reader clears it when it next looks for a frame.
        static constexpr uint64_t skipped = uint64_t{1} << 63;
    };
    std::array<Mailbox, GPUBUF_MAX_READERS> mailboxes;

    /// A member swaps `dropped` for 0, so that only one counts those frames. If the writer has
    /// died, it does the same with `queued`.
    struct GroupCounts {
        std::atomic<uint64_t> queued;
        std::atomic<uint64_t> dropped;
        std::atomic<uint64_t> damaged; // that members have skipped; only for the writer's report
    };
    std::array<GroupCounts, GPUBUF_MAX_READERS> groups;

    static constexpr size_t end_message_size = 256;
    std::array<std::atomic<char>, end_message_size> end_message;
};

struct ControlSlot {
    enum Outcome : uint32_t { arriving, published, abandoned };

    /// For every-frame readers: frame n is at n % slot_count. Each unread frame holds a slot, so
    /// the writer cannot lap a reader without moving its cursor first.
    PerAudience<Posting> in_order;
    /// For latest-frame readers and groups: the frame that is in this slot.
    PerAudience<Posting> contents;
    alignas(cache_line) std::atomic<ReaderSet> released;

    /// The early postings have what was known of a frame when it began. Once this is `published`,
    /// the ordinary `contents` has its sequence number and its final record.
    alignas(cache_line) std::atomic<uint32_t> outcome;
    std::atomic<uint64_t> expected_sequence;

    /// Once the ring has ended: the groups that are still to get the frame. The member that clears
    /// its group's bit has it. It says so first, so that the frame is counted if it dies.
    std::atomic<GroupSet> left_for;
    std::atomic<ReaderSet> claimed_by;
};

static_assert(std::atomic<uint64_t>::is_always_lock_free);
static_assert(sizeof(Posting) == cache_line && sizeof(ControlSlot) == 6 * cache_line);
static_assert(sizeof(ControlHeader) == 53 * cache_line);

class Control {
public:
    static constexpr size_t size_for(size_t slot_count) noexcept {
        return sizeof(ControlHeader) + slot_count * sizeof(ControlSlot);
    }

    /// Zeroes are a fresh ring.
    Control(const Fd &fd, size_t slot_count)
        : slot_count_{slot_count}, mapping_{fd, size_for(slot_count), PROT_READ | PROT_WRITE} {}

    [[nodiscard]] size_t slot_count() const noexcept { return slot_count_; }

    ControlHeader *operator->() const noexcept {
        return reinterpret_cast<ControlHeader *>(mapping_.data());
    }

    ControlSlot &operator[](size_t slot) const noexcept {
        return reinterpret_cast<ControlSlot *>(mapping_.data() + sizeof(ControlHeader))[slot];
    }

    /// (place + 1) % slot_count, without a division on the frame path.
    [[nodiscard]] size_t place_after(size_t place) const noexcept {
        return place + 1 < slot_count_ ? place + 1 : 0;
    }

private:
    size_t slot_count_;
    Mapping mapping_;
};

} // namespace gpubuf::impl

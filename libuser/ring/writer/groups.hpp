// SPDX-License-Identifier: MIT
// Groups of readers, of which only one member gets each frame. tests/model/groups.pml is a model.
//
// The writer chooses the member, and puts the frame in its mailbox. Whoever swaps it out has it, so
// the writer knows at any moment whether a dead member had taken it. A cursor that the members
// shared would leave a moment in which a frame is nobody's.
#pragma once

#include "ring/writer/reader_table.hpp"
#include "ring/writer/slot_table.hpp"

namespace gpubuf::impl {

/// Guarded by the writer's lock.
class Groups {
public:
    Groups(const Control &control, SlotTable &table, const ReaderTable &readers) noexcept
        : control_{control}, table_{table}, readers_{readers} {}

    [[nodiscard]] ReaderSet members() const noexcept { return members_; }

    /// Whether the group's members read as this one would.
    [[nodiscard]] bool admits(const Join &request) const noexcept;

    /// Returns the number of the group that it would join. Then add() cannot fail.
    size_t prepare(const Join &request);
    void add(size_t id, size_t group) noexcept;

    /// For a member that has gone: counts the frames that it took and never released.
    void drop_held(size_t id) noexcept;

    /// Its offer goes to another member.
    void remove(size_t id) noexcept;

    /// Queues a frame for each group of this audience, and dispatches.
    void post(Audience audience, size_t slot) noexcept;

    /// Offers queued frames to the members that are waiting, and takes back offers that have been
    /// left lying. Returns whether anything has changed.
    bool dispatch() noexcept;

    /// When dispatch() is next due, unless a member changes first.
    [[nodiscard]] Clock::time_point alarm() const noexcept { return alarm_; }

    [[nodiscard]] bool is_on_offer(size_t id, size_t slot) const noexcept;

    /// Takes a frame from every queue and mailbox. An abandoned one is not counted as dropped.
    void take_back(size_t slot) noexcept;

    /// Drops the frames of each group that has taken none for `timeout` of a stall that began at
    /// `since`. Returns whether there were any, and lowers `next` to when there may be more.
    bool skip_late(std::optional<Clock::time_point> since, Clock::duration timeout,
                   Clock::time_point &next) noexcept;

    /// For the end of the ring, after which no slot is reused and the writer may go. The members
    /// then share the queued frames among themselves.
    void hand_over() noexcept;

    /// Of a member's group.
    [[nodiscard]] size_t queued_for(size_t id) const noexcept {
        return groups_[group_of_[id]].queue.size();
    }
    [[nodiscard]] uint64_t dropped_for(size_t id) const noexcept {
        return groups_[group_of_[id]].dropped + control_->groups[group_of_[id]].damaged;
    }
    [[nodiscard]] bool is_skipped(size_t id) const noexcept {
        return groups_[group_of_[id]].is_skipped;
    }

private:
    // A member may have asked for a frame, and then have been paused, or have gone on to other
    // work. Its offer goes to another after this long.
    static constexpr std::chrono::milliseconds time_to_take{5};

    struct Group : Join {
        ReaderSet members = 0;
        std::vector<uint32_t> queue{}; // of slots, oldest frame first
        uint64_t dropped = 0;
        size_t last_chosen = 0;
        Clock::time_point offered_at{};
        bool is_skipped = false; // and no member has asked for a frame since

        // Members that only look now and then could pass an offer between them for ever. So the
        // time doubles whenever one is late again, until a frame is taken.
        Clock::duration patience = time_to_take;
        ReaderSet late = 0;
    };

    struct Offer {
        size_t slot;
        Clock::time_point made_at;
    };

    [[nodiscard]] size_t find(const Join &request) const noexcept;
    [[nodiscard]] size_t choose(const Group &group, ReaderSet idle) const noexcept;
    [[nodiscard]] bool holds_up_writer(size_t index) const noexcept;
    bool dispatch(size_t index) noexcept;
    void offer(size_t id, Clock::time_point made_at) noexcept;
    void note_taken(size_t id) noexcept;
    bool withdraw(size_t id) noexcept;
    void enqueue(size_t index, size_t slot) noexcept;
    void drop_all_but(size_t index, size_t newest) noexcept;
    void count_dropped(size_t index, uint64_t frames) noexcept;

    const Control &control_;
    SlotTable &table_;
    const ReaderTable &readers_;
    ReaderSet members_ = 0;
    GroupSet used_ = 0;
    std::array<Group, GPUBUF_MAX_READERS> groups_{};
    std::array<size_t, GPUBUF_MAX_READERS> group_of_{};
    std::array<std::optional<Offer>, GPUBUF_MAX_READERS> offers_{}; // perhaps taken since
    Clock::time_point alarm_ = Clock::time_point::max();
};

} // namespace gpubuf::impl

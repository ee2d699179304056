// SPDX-License-Identifier: MIT
// What the writer is doing with a slot. Which readers have the slot is a separate matter: see
// SlotTable.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpubuf::impl {

enum class SlotState : uint8_t {
    released,     // free, once its readers and its streams have finished with it
    acquired,     // the writer fills it
    queued,       // a device or an SDK fills it
    arriving,     // it has begun, and early readers follow it
    abandoned,    // it began, and will not be published
    pending,      // published, but it waits for its streams or for an earlier frame
    pending_kept, // the same, and the writer keeps it: see GPUBUF_PUBLISH_KEEP
    kept,         // the readers have it, and the writer keeps it
    none,         // not a state: the event is refused
};

enum class SlotEvent : uint8_t {
    acquire,
    queue,
    tie,
    begin,
    advance,
    abandon,
    publish,
    publish_and_keep,
    deliver,
    release,
};

inline SlotState state_after(SlotState state, SlotEvent event) noexcept {
    using enum SlotState;
    // clang-format off
    static constexpr SlotState transitions[][10] = {
    //   acquire   queue   tie           begin     advance   abandon       publish  and keep      deliver   release
        {acquired, none,   none,         none,     none,     none,         none,    none,         none,     none},     // released
        {none,     queued, acquired,     arriving, none,     acquired,     pending, pending_kept, none,     released}, // acquired
        {none,     queued, queued,       arriving, none,     queued,       pending, pending_kept, none,     released}, // queued
        {none,     none,   none,         none,     arriving, abandoned,    pending, pending_kept, none,     released}, // arriving
        {none,     none,   abandoned,    none,     none,     abandoned,    none,    none,         none,     released}, // abandoned
        {none,     none,   none,         none,     none,     none,         none,    none,         released, none},     // pending
        {none,     none,   pending_kept, none,     none,     pending_kept, none,    none,         kept,     pending},  // pending_kept
        {none,     none,   kept,         none,     none,     kept,         none,    none,         none,     released}, // kept
    };
    // clang-format on
    return transitions[static_cast<size_t>(state)][static_cast<size_t>(event)];
}

} // namespace gpubuf::impl

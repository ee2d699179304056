// SPDX-License-Identifier: MIT
#include "use_classes.hpp"

gpubuf_buffer *plugin_run(gpubuf_ring *hosts) {
    use_memory();
    use_ring();

    gpubuf::Reader reader = gpubuf::RingView{hosts}.reader();
    gpubuf_slot slot{};
    REQUIRE(gpubuf_ring_acquire(hosts, 0, &slot) == GPUBUF_OK);
    gpubuf::RingSlot{hosts, slot}.publish({.timestamp_ns = 7});
    REQUIRE(reader.next().value().timestamp_ns() == 7);

    gpubuf_buffer *buffer = nullptr;
    REQUIRE(gpubuf_buffer_create(4096, nullptr, &buffer) == GPUBUF_OK);
    return buffer;
}

void plugin_throw() {
    const gpubuf::Buffer empty{0};
}

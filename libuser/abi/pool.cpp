// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"

using namespace gpubuf::impl;

int gpubuf_pool_create(size_t slot_size, size_t slot_count, const gpubuf_memory_options *options,
                       gpubuf_pool **pool) {
    return create(pool, [&] {
        return new Pool{slot_size, slot_count, read_memory_options(options)};
    });
}

void gpubuf_pool_destroy(gpubuf_pool *pool) {
    destroy(pool);
}

const gpubuf_buffer *gpubuf_pool_buffer(const gpubuf_pool *pool) {
    return pool != nullptr ? to_c(from_c(pool)->buffer()) : nullptr;
}

int gpubuf_pool_acquire(gpubuf_pool *pool, int64_t timeout_ns, gpubuf_slot *slot) {
    return guarded_briefly([&] {
        gpubuf_slot &out = required(slot, "slot");
        return or_timeout(object(pool).acquire(timeout_ns, out),
                          "no slot of the pool came free in time");
    });
}

int gpubuf_pool_release(gpubuf_pool *pool, size_t index) {
    return guarded_briefly([&] { object(pool).release(index); });
}

int gpubuf_pool_release_after(gpubuf_pool *pool, size_t index, gpubuf_stream stream, int gpu) {
    return guarded([&] { object(pool).release_after(index, stream, gpu); });
}

int gpubuf_pool_tie(gpubuf_pool *pool, size_t index, gpubuf_stream stream, int gpu, void **device) {
    return produce(device, "device", [&] { return object(pool).tie(index, stream, gpu); });
}

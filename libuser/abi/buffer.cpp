// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include "abi/guard.hpp"
#include "memory/module.hpp"

using namespace gpubuf::impl;

const char *gpubuf_backend_name(int backend) {
    return backend_name(backend);
}

int gpubuf_buffer_create(size_t size, const gpubuf_memory_options *options,
                         gpubuf_buffer **buffer) {
    return create(buffer, [&] { return new Buffer{size, read_memory_options(options)}; });
}

int gpubuf_buffer_wrap(void *host, size_t size, int gpu, uint32_t flags, gpubuf_buffer **buffer) {
    return create(buffer, [&] {
        if ((flags & ~GPUBUF_WRAP_READ_ONLY) != 0) {
            fail(GPUBUF_ERROR_INVALID, "unknown wrap flags in ", hex_text(flags));
        }
        return new Buffer{host, size, flags == GPUBUF_WRAP_READ_ONLY, gpu};
    });
}

void gpubuf_buffer_destroy(gpubuf_buffer *buffer) {
    destroy(buffer);
}

void *gpubuf_buffer_host(const gpubuf_buffer *buffer) {
    if (buffer != nullptr && from_c(buffer)->on_device()) {
        guarded([&] { from_c(buffer)->require_host(); }); // for gpubuf_last_error()
    }
    return buffer != nullptr ? from_c(buffer)->host() : nullptr;
}

size_t gpubuf_buffer_size(const gpubuf_buffer *buffer) {
    return buffer != nullptr ? from_c(buffer)->size() : 0;
}

int gpubuf_buffer_get_info(const gpubuf_buffer *buffer, gpubuf_buffer_info *info) {
    return guarded([&] {
        const Memory &memory = object(buffer).memory();
        write_struct(info, "info",
                     {.struct_size = 0,
                      .backend = memory.backend,
                      .contiguous = memory.backend == GPUBUF_BACKEND_MODULE ? 1 : 0,
                      .node = memory.node,
                      .fallback_reason = memory.fallback_reason.c_str(),
                      .id = memory.id,
                      .segment_size = memory.segment_size,
                      .segment_count = memory.segment_count,
                      .gpu = object(buffer).gpu_or(0)});
    });
}

int gpubuf_buffer_device(const gpubuf_buffer *buffer, int gpu, void **device) {
    return produce(device, "device", [&] { return object(buffer).device(gpu); });
}

int gpubuf_buffer_phys_addr(const gpubuf_buffer *buffer, size_t offset, uint64_t *phys_addr) {
    return guarded([&] {
        require_range(offset, 1, object(buffer).size());
        required(phys_addr, "phys_addr") = gpubuf::impl::phys_addr(object(buffer).memory(), offset);
    });
}

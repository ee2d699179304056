// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include "base/error.hpp"
#include "memory/numa.hpp"

namespace gpubuf::impl {
namespace {

// Asks about the GPU first, so that a missing one is reported before gigabytes are zeroed.
Memory allocate_for(size_t size, const gpubuf_memory_options &options, size_t tail) {
    Request request = make_request(size, options);
    if (options.gpu != GPUBUF_NO_GPU && request.backend != GPUBUF_BACKEND_DEVICE) {
        const int nearest = node_of_pci_device(cuda::pci_address(options.gpu));
        request.node = request.strict_node ? request.node : nearest;
    }
    return allocate(request, tail - std::min(tail, request.size() - size));
}

} // namespace

Buffer::Buffer(size_t size, const gpubuf_memory_options &options, size_t tail)
    : memory_{allocate_for(size, options, tail)}, host_{memory_.mapping.data()},
      size_{memory_.mapping.size() >= size + tail ? size + tail : size} {
    if (options.gpu != GPUBUF_NO_GPU && !on_device()) {
        register_with(options.gpu);
    }
}

Buffer::Buffer(void *host, size_t size, bool read_only, int gpu)
    : memory_{.segment_size = size}, host_{static_cast<std::byte *>(host)}, size_{size},
      read_only_{read_only} {
    if (host == nullptr || size == 0 || size > UINTPTR_MAX - reinterpret_cast<uintptr_t>(host)) {
        fail(GPUBUF_ERROR_INVALID, "cannot wrap ", size, " bytes at ",
             hex_text(reinterpret_cast<uintptr_t>(host)));
    }
    if (gpu != GPUBUF_NO_GPU) {
        register_with(gpu);
    }
}

Buffer::Buffer(Memory memory, size_t size) noexcept
    : memory_{std::move(memory)}, host_{memory_.mapping.data()}, size_{size}, read_only_{true} {}

// A forked child can use the buffer, so it keeps the fd. But a daemon closes all of its fds, and
// the number may be another file's by now.
Buffer::~Buffer() {
    if (origin_.forked() && file_id(memory_.fd) != file_) {
        (void)memory_.fd.release();
    }
}

void Buffer::require_host() const {
    if (on_device()) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "device memory has no host address; use on(stream) or its device pointer, and copy "
             "to the host from there");
    }
}

void Buffer::register_with(int gpu) const {
    cuda::start(); // before the lock, which a fork may have left locked
    const std::lock_guard lock{registering_};
    if (!registration_) {
        // Owned memory goes in whole, so that its huge pages stay whole for the GPU too.
        registration_.emplace(host_, std::max(size_, memory_.mapping.size()), read_only_, gpu);
        registered_.store(true, std::memory_order_release);
    }
}

std::byte *Buffer::device(int gpu) const {
    if (on_device()) {
        cuda::start();
        memory_.on_device->require_gpu(gpu);
    } else {
        register_with(gpu);
    }
    require_no_reset(); // before asking for the context, which would start it again
    return device(cuda::Context::primary(gpu));
}

std::byte *Buffer::device(const cuda::Context &context) const {
    if (on_device()) {
        require_no_reset();
        return static_cast<std::byte *>(memory_.on_device->device_pointer(context));
    }
    if (!registered_.load(std::memory_order_acquire)) {
        register_with(context.gpu());
    }
    require_no_reset();
    return static_cast<std::byte *>(registration_->device_pointer(context));
}

} // namespace gpubuf::impl

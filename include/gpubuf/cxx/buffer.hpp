// SPDX-License-Identifier: MIT
// Memory and its GPU registration. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gpubuf {

// On one line, because nvcc warns about a line that starts with `module`.
enum class Backend { automatic, module, hugetlb, thp, pages, foreign, device };
static_assert(static_cast<int>(Backend::device) == GPUBUF_BACKEND_DEVICE);

inline std::string_view backend_name(Backend backend) noexcept {
    const char *text = gpubuf_backend_name(static_cast<int>(backend));
    return text != nullptr ? text : "";
}

/// See gpubuf_memory_options.
struct MemoryOptions {
    int gpu = no_gpu;
    int node = any_node;
    Backend backend = Backend::automatic;
    bool contiguous = false;
    uint64_t segment_size = 0;
    uint64_t alignment = 0;
    uint64_t max_phys_addr = 0;
    std::string label{};
};

/// See gpubuf_buffer_info.
struct BufferInfo {
    Backend backend;
    bool contiguous;
    int node;
    uint64_t id;
    uint64_t segment_size;
    uint64_t segment_count;
    std::string fallback_reason;
    int gpu = no_gpu;
};

enum class Access { read_write, read_only };

namespace detail {

inline gpubuf_memory_options to_c(const MemoryOptions &options) noexcept {
    gpubuf_memory_options result = GPUBUF_MEMORY_OPTIONS_INIT;
    result.gpu = options.gpu;
    result.node = options.node;
    result.backend = static_cast<int32_t>(options.backend);
    result.flags = options.contiguous ? GPUBUF_MEMORY_CONTIGUOUS : 0;
    result.segment_size = options.segment_size;
    result.alignment = options.alignment;
    result.max_phys_addr = options.max_phys_addr;
    result.label = options.label.c_str();
    return result;
}

// Device memory has a size, but no host address.
template <class T> T *host_address(T *host, bool has_memory = true) {
    if (host == nullptr && has_memory) {
        throw Error{GPUBUF_ERROR_UNSUPPORTED,
                    "device memory has no host address; use on(stream) or its device pointer, and "
                    "copy to the host from there"};
    }
    return host;
}

} // namespace detail

/// A buffer that something else owns, such as a pool's.
class BufferView {
public:
    explicit BufferView(const gpubuf_buffer *handle) noexcept : handle_{handle} {}

    [[nodiscard]] size_t size() const noexcept { return gpubuf_buffer_size(handle_); }

    /// Throws for device memory.
    template <class T = std::byte> [[nodiscard]] std::span<T> host() const {
        void *data = detail::host_address(gpubuf_buffer_host(handle_), size() != 0);
        return {static_cast<T *>(data), size() / sizeof(T)};
    }

    /// The device pointer for `gpu`. The first call registers the buffer with CUDA, for all GPUs.
    template <class T = void> [[nodiscard]] T *device(int gpu = 0) const {
        return static_cast<T *>(detail::get<void *>(gpubuf_buffer_device, handle_, gpu));
    }

    [[nodiscard]] uint64_t phys_addr(size_t offset = 0) const {
        return detail::get<uint64_t>(gpubuf_buffer_phys_addr, handle_, offset);
    }

    [[nodiscard]] BufferInfo info() const {
        const auto info = detail::get<gpubuf_buffer_info>(gpubuf_buffer_get_info, handle_);
        return {.backend = static_cast<Backend>(info.backend),
                .contiguous = info.contiguous != 0,
                .node = info.node,
                .id = info.id,
                .segment_size = info.segment_size,
                .segment_count = info.segment_count,
                .fallback_reason = info.fallback_reason,
                .gpu = info.backend == GPUBUF_BACKEND_DEVICE ? info.gpu : no_gpu};
    }

    [[nodiscard]] const gpubuf_buffer *handle() const noexcept { return handle_; }

private:
    const gpubuf_buffer *handle_;
};

/// Owns a buffer. Destroying a registered one blocks until every running kernel has ended.
class Buffer : public detail::Owning<BufferView, gpubuf_buffer, gpubuf_buffer_destroy> {
public:
    explicit Buffer(size_t size, const MemoryOptions &options = {})
        : Owning{create(size, detail::to_c(options))} {}

    /// Wraps memory that the caller owns. It must stay mapped for as long as the buffer lives.
    [[nodiscard]] static Buffer wrap(void *host, size_t size, int gpu = no_gpu,
                                     Access access = Access::read_write) {
        const uint32_t flags = access == Access::read_only ? GPUBUF_WRAP_READ_ONLY : 0;
        return {Adopt{}, detail::get<gpubuf_buffer *>(gpubuf_buffer_wrap, host, size, gpu, flags)};
    }

    using Owning::handle;

private:
    struct Adopt {};

    Buffer(Adopt /*tag*/, gpubuf_buffer *handle) noexcept : Owning{handle} {}

    static gpubuf_buffer *create(size_t size, const gpubuf_memory_options &options) {
        return detail::get<gpubuf_buffer *>(gpubuf_buffer_create, size, &options);
    }
};

} // namespace gpubuf

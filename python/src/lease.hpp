// SPDX-License-Identifier: MIT
// What keeps memory from being freed or reused while Python can reach it.
#pragma once

#include "base/process.hpp"
#include "ring/shared/stream_inputs.hpp"
#include "stream.hpp"

namespace gpubuf::python {

/// Where some bytes are for the CPU, and the planes that lie in them.
struct Region {
    const void *host;
    size_t size;
    bool read_only = false;
    std::span<const gpubuf_plane> planes{}; // they last as long as the lease
    const Format *format = nullptr;         // likewise; for a tensor's type and shape
    bool on_device = host == nullptr;       // device memory has no host address
};

/// Shared by a buffer, slot or frame and all its views. Whichever goes last gives the memory back.
class Lease {
public:
    Lease() = default;
    Lease(const Lease &) = delete;
    Lease &operator=(const Lease &) = delete;
    virtual ~Lease();

    [[nodiscard]] virtual Region region() const = 0;

    /// Whether the memory is a slot, which gets other contents after the lease.
    [[nodiscard]] virtual bool is_slot() const noexcept { return true; }

    const impl::Origin origin{};
};

/// A lease on memory that kernels may use too.
class GpuLease : public Lease {
public:
    explicit GpuLease(int gpu) noexcept : default_gpu_{std::max(gpu, 0)} {}

    /// For a stream that does not say which GPU it is on.
    [[nodiscard]] int default_gpu() const noexcept { return default_gpu_; }

    /// Keeps the memory, past the lease's end, until `stream` has done the work queued by then.
    /// Returns the region's address there.
    virtual const void *tie(const ForeignStream &stream, int gpu) = 0;

    /// Ties `follower`, and makes it wait for the work that is queued on `leader`. If that waited
    /// for a frame which is then cut, what `follower` publishes is damaged too.
    virtual void follow(const ForeignStream &leader, const ForeignStream &follower);

    /// The frame that `stream` waited for before it used this memory. It has no fate if there is
    /// none.
    [[nodiscard]] virtual impl::Input input_of(Stream /*stream*/) const { return {}; }

private:
    int default_gpu_;
};

} // namespace gpubuf::python

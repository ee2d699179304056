// SPDX-License-Identifier: MIT
// The four ways that bytes cross the bus. Each checks its result, and returns GB/s.
#pragma once

#include "gpu.hpp"

namespace bench {

/// Pinned host memory, at both of its addresses.
struct HostMemory {
    std::span<uint8_t> host;
    uint8_t *device;
};

class Transfers {
public:
    /// The copies take memory of up to `copy_size` bytes.
    explicit Transfers(size_t copy_size = 16);

    /// These two need the sum of the memory's words.
    double copy_in(const HostMemory &memory, uint32_t sum);
    double read_in_place(const HostMemory &memory, uint32_t sum);

    double copy_out(const HostMemory &memory);
    double write_in_place(const HostMemory &memory);

    /// The bus's limit for frames: GB/s each way, while both copy engines run.
    double copy_both_ways(const HostMemory &in, const HostMemory &out);

    /// As a kernel sees it.
    uint32_t sum_at(const uint8_t *device, size_t size);

private:
    void check_written(const HostMemory &memory) const;

    Stream stream_ = make_stream();
    Stream other_stream_ = make_stream();
    DeviceMemory device_;
    DeviceMemory sum_ = device_memory(sizeof(uint32_t));
    uint32_t seed_ = 0;
};

uint32_t sum_of(std::span<const uint8_t> bytes);

} // namespace bench

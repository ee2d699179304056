// SPDX-License-Identifier: MIT
#include "transfers.hpp"

#include "kernels.hpp"

#include <numeric>

namespace bench {
namespace {

double gigabytes_a_second(const HostMemory &memory, double seconds) {
    return static_cast<double>(memory.host.size()) / seconds * 1e-9;
}

} // namespace

Transfers::Transfers(size_t copy_size) : device_{device_memory(2 * copy_size)} {}

uint32_t sum_of(std::span<const uint8_t> bytes) {
    const auto *words = reinterpret_cast<const uint32_t *>(bytes.data());
    return std::accumulate(words, words + bytes.size() / sizeof *words, uint32_t{0});
}

uint32_t Transfers::sum_at(const uint8_t *device, size_t size) {
    uint32_t sum = 0;
    check(cudaMemsetAsync(sum_.get(), 0, sizeof sum, stream_.get()));
    add_words(reinterpret_cast<uint32_t *>(sum_.get()), device, size, stream_.get());
    check(cudaMemcpyAsync(&sum, sum_.get(), sizeof sum, cudaMemcpyDeviceToHost, stream_.get()));
    check(cudaStreamSynchronize(stream_.get()));
    return sum;
}

double Transfers::copy_in(const HostMemory &memory, uint32_t sum) {
    const size_t size = memory.host.size();
    seconds_on(stream_, [&] { write_words(device_.get(), size, ++seed_, stream_.get()); });
    const double time = seconds_on(stream_, [&] {
        check(cudaMemcpyAsync(device_.get(), memory.host.data(), size, cudaMemcpyHostToDevice,
                              stream_.get()));
    });
    require(sum_at(device_.get(), size) == sum, "a copy to the GPU");
    return gigabytes_a_second(memory, time);
}

double Transfers::read_in_place(const HostMemory &memory, uint32_t sum) {
    uint32_t seen = 0;
    const double time = seconds([&] { seen = sum_at(memory.device, memory.host.size()); });
    require(seen == sum, "a read in place");
    return gigabytes_a_second(memory, time);
}

double Transfers::copy_out(const HostMemory &memory) {
    const size_t size = memory.host.size();
    seconds_on(stream_, [&] { write_words(device_.get(), size, ++seed_, stream_.get()); });
    const double time = seconds_on(stream_, [&] {
        check(cudaMemcpyAsync(memory.host.data(), device_.get(), size, cudaMemcpyDeviceToHost,
                              stream_.get()));
    });
    check_written(memory);
    return gigabytes_a_second(memory, time);
}

double Transfers::write_in_place(const HostMemory &memory) {
    const double time = seconds_on(
        stream_, [&] { write_words(memory.device, memory.host.size(), ++seed_, stream_.get()); });
    check_written(memory);
    return gigabytes_a_second(memory, time);
}

double Transfers::copy_both_ways(const HostMemory &in, const HostMemory &out) {
    const size_t size = in.host.size();
    return gigabytes_a_second(in, seconds_on(stream_, [&] {
                                  check(cudaMemcpyAsync(device_.get(), in.host.data(), size,
                                                        cudaMemcpyHostToDevice, stream_.get()));
                                  check(cudaMemcpyAsync(out.host.data(), device_.get() + size, size,
                                                        cudaMemcpyDeviceToHost,
                                                        other_stream_.get()));
                                  check(cudaStreamSynchronize(other_stream_.get()));
                              }));
}

// A word in every page, so that the check does not pull the whole buffer into the CPU's cache.
void Transfers::check_written(const HostMemory &memory) const {
    const auto *words = reinterpret_cast<const uint32_t *>(memory.host.data());
    bool right = true;
    for (size_t i = 0; i < memory.host.size() / sizeof *words; i += 1021) {
        right &= words[i] == (static_cast<uint32_t>(i) + seed_) * word_step;
    }
    require(right, "a write to host memory");
}

} // namespace bench

// SPDX-License-Identifier: MIT
// Whether the GPU moves bytes to and from gpubuf's memory as fast as CUDA's own.
#include "parts.hpp"
#include "transfers.hpp"

#include <gpubuf/gpubuf.hpp>

namespace bench {

void measure_bandwidth(Report &report) {
    constexpr size_t size = 512 * MiB;
    const gpubuf::Buffer buffer{size, {.gpu = 0}};
    const PinnedMemory pinned = pinned_memory(size);
    const HostMemory ours{buffer.host<uint8_t>(), buffer.device<uint8_t>()};
    const HostMemory theirs{{pinned.get(), size}, pinned.get()};
    fill_random(ours.host, 1);
    fill_random(theirs.host, 1);
    const uint32_t sum = sum_of(ours.host);

    Transfers bus{size};
    double worst = 1e9;
    const auto compare = [&](const std::string &work, auto transfer) {
        const auto series = interleave({{"gpubuf", [&] { return transfer(ours); }},
                                        {"cuMemHostAlloc", [&] { return transfer(theirs); }}},
                                       31);
        worst = std::min(
            worst, report.add({work + ", 512 MiB", "GB/s", Better::higher, series}).advantage(1));
    };
    compare("Copy in", [&](const HostMemory &memory) { return bus.copy_in(memory, sum); });
    compare("Read in place",
            [&](const HostMemory &memory) { return bus.read_in_place(memory, sum); });
    compare("Copy out", [&](const HostMemory &memory) { return bus.copy_out(memory); });
    compare("Write in place", [&](const HostMemory &memory) { return bus.write_in_place(memory); });
    report.ratios.push_back({"bandwidth_vs_hostalloc", worst, 0.98});
}

} // namespace bench

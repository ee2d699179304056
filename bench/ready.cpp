// SPDX-License-Identifier: MIT
// The time until a buffer is allocated, zeroed and usable by kernels. Freeing it is not counted.
#include "kernels.hpp"
#include "parts.hpp"
#include "transfers.hpp"

#include <gpubuf/gpubuf.hpp>

#include <fstream>
#include <optional>

namespace bench {
namespace {

// Host memory by CUDA's virtual memory calls, on the node nearest the GPU.
class CreatedMemory {
public:
    explicit CreatedMemory(size_t size) : size_{size} {
        CUmemAllocationProp where{};
        where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        where.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, host_node()};
        const CUmemAccessDesc access[] = {
            {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
            {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};

        CUmemGenericAllocationHandle handle = 0;
        check(DRIVER(cuMemCreate)(&handle, size, &where, 0));
        check(DRIVER(cuMemAddressReserve)(&address_, size, 0, 0, 0));
        check(DRIVER(cuMemMap)(address_, size, 0, handle, 0));
        check(DRIVER(cuMemRelease)(handle)); // the mapping keeps it
        check(DRIVER(cuMemSetAccess)(address_, size, access, std::size(access)));
    }

    CreatedMemory(const CreatedMemory &) = delete;
    CreatedMemory &operator=(const CreatedMemory &) = delete;

    ~CreatedMemory() {
        DRIVER(cuMemUnmap)(address_, size_);
        DRIVER(cuMemAddressFree)(address_, size_);
    }

    [[nodiscard]] uint8_t *get() const { return reinterpret_cast<uint8_t *>(address_); }

private:
    size_t size_;
    CUdeviceptr address_ = 0;
};

struct OurMemory : gpubuf::Buffer {
    explicit OurMemory(size_t bytes) : Buffer{bytes, {.gpu = 0}} {}
    [[nodiscard]] uint8_t *get() const { return device<uint8_t>(); }
};

struct AllocatedMemory : PinnedMemory {
    explicit AllocatedMemory(size_t size) : PinnedMemory{pinned_memory(size)} {}
};

// Leaves it dirty, so that memory which came back unzeroed would show.
template <class Memory> double milliseconds_to_ready(size_t size, Transfers &bus) {
    std::optional<Memory> memory;
    const double time = seconds([&] { memory.emplace(size); });
    require(bus.sum_at(memory->get(), size) == 0, "fresh memory is not zero");
    write_words(memory->get(), size, 1, nullptr);
    check(cudaDeviceSynchronize());
    return time * 1e3;
}

double mebibytes_in(const char *path, std::initializer_list<std::string_view> keys) {
    std::ifstream file{path};
    double kib = 0;
    for (std::string line; std::getline(file, line);) {
        for (const std::string_view key : keys) {
            kib += line.starts_with(key) ? std::stod(line.substr(key.size())) : 0;
        }
    }
    return kib / 1024;
}

// The process's heap, stacks and page tables: the driver's share of them too.
double own_mebibytes() {
    return mebibytes_in("/proc/self/status", {"RssAnon:", "VmPTE:"});
}

} // namespace

void measure_ready(Report &report) {
    Transfers bus;
    const auto series = interleave(
        {{"gpubuf", [&] { return milliseconds_to_ready<OurMemory>(GiB, bus); }},
         {"cuMemHostAlloc", [&] { return milliseconds_to_ready<AllocatedMemory>(GiB, bus); }},
         {"cuMemCreate", [&] { return milliseconds_to_ready<CreatedMemory>(GiB, bus); }}},
        9);
    const Measurement ready = report.add({"1 GiB ready for the GPU", "ms", Better::lower, series});
    report.ratios.push_back({"ready_vs_hostalloc", ready.advantage(1), 8});
    report.ratios.push_back({"ready_vs_memcreate", ready.advantage(2), 4});
}

void measure_buffer_sizes(Report &report) {
    constexpr size_t copy_size = 512 * MiB;
    Transfers bus{copy_size};
    const PinnedMemory pinned = pinned_memory(copy_size);
    const HostMemory reference{{pinned.get(), copy_size}, pinned.get()};
    fill_random(reference.host, 1);
    const uint32_t reference_sum = sum_of(reference.host);

    Measurement ready{"Ready, by buffer size", "ms a GiB", Better::lower, {}};
    Measurement own{"The library's own memory, by buffer size", "MiB", Better::lower, {}};
    Measurement read{"Read in place, by buffer size", "GB/s", Better::higher, {}};
    Series limit{"PCIe limit: a copy in"};
    double least_headroom = 1e9;
    for (const size_t size : {32 * MiB, 256 * MiB, GiB, 4 * GiB, 16 * GiB}) {
        const std::string name =
            size < GiB ? std::to_string(size / MiB) + " MiB" : std::to_string(size / GiB) + " GiB";
        const double mebibytes = static_cast<double>(size) / MiB;
        if (mebibytes > mebibytes_in("/proc/meminfo", {"MemAvailable:"}) / 4) {
            report.skipped.push_back("a buffer of " + name +
                                     ": over a quarter of available memory");
            continue;
        }
        const auto per_gib = [&] {
            return milliseconds_to_ready<OurMemory>(size, bus) * 1024 / mebibytes;
        };
        ready.series.push_back(interleave({{name, per_gib}}, 3).front());

        const double before = own_mebibytes();
        const OurMemory memory{size};
        own.series.push_back({name, {std::max(own_mebibytes() - before, 0.0)}});
        const double allowed = mebibytes / 100 + 8;
        least_headroom =
            std::min(least_headroom, allowed / std::max(own.series.back().median(), 0.1));

        write_words(memory.get(), size, 1, nullptr);
        check(cudaDeviceSynchronize());
        const HostMemory ours{memory.host<uint8_t>(), memory.get()};
        const uint32_t sum = sum_of(ours.host);
        const auto both = interleave({{name, [&] { return bus.read_in_place(ours, sum); }},
                                      {"", [&] { return bus.copy_in(reference, reference_sum); }}},
                                     3);
        read.series.push_back(both[0]);
        limit.samples.insert(limit.samples.end(), both[1].samples.begin(), both[1].samples.end());
    }
    if (!limit.samples.empty()) {
        read.series.push_back(limit);
        for (const Measurement &one : {ready, own, read}) {
            report.add(one);
        }
        report.other_ratios.push_back({"allowed_vs_own_memory", least_headroom, 1});
    }
}

} // namespace bench

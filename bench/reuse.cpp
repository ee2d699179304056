// SPDX-License-Identifier: MIT
// What it costs to take a warm frame buffer and give it back.
#include "gpu.hpp"
#include "parts.hpp"

#include <gpubuf/gpubuf.hpp>

namespace bench {
namespace {

constexpr size_t frame_size = 1920 * 1080;
constexpr size_t slot_count = 8;
constexpr size_t reuse_rounds = 41;
constexpr double plain_target_ns = 50;

template <class Cycle> double nanoseconds_each(Cycle cycle) {
    constexpr int cycles = 10'000;
    const double time = seconds([&] {
        for (int i = 0; i < cycles; ++i) {
            cycle();
        }
    });
    return time * 1e9 / cycles;
}

void add_plain(Report &report, int gpu, const std::string &key) {
    gpubuf::Pool pool{frame_size, slot_count, {.gpu = gpu}};
    const auto series =
        interleave({{"gpubuf", [&] { return nanoseconds_each([&] { (void)pool.acquire(); }); }}},
                   reuse_rounds);
    report.add({std::string{"Acquire and release with no fence, "} +
                    (gpu == gpubuf::no_gpu ? "unregistered" : "registered"),
                "ns", Better::lower, series});
    report.other_ratios.push_back({key, plain_target_ns / series[0].median(), 1});
}

// It keeps all that it has ever held, as the pool of a program that cares would.
auto make_host_pool() {
    cudaMemPoolProps where{};
    where.allocType = cudaMemAllocationTypePinned;
    where.location = {cudaMemLocationTypeHostNuma, host_node()};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &where));
    std::unique_ptr<CUmemPoolHandle_st, Destroyer<cudaMemPoolDestroy>> owner{pool};

    uint64_t keep = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    const cudaMemAccessDesc gpu{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    check(cudaMemPoolSetAccess(pool, &gpu, 1));
    return owner;
}

} // namespace

void measure_plain_reuse(Report &report) {
    add_plain(report, gpubuf::no_gpu, "50_ns_vs_reuse_unregistered");
}

void measure_reuse(Report &report) {
    const Stream stream = make_stream();
    gpubuf::Pool ours{frame_size, slot_count, {.gpu = 0}};
    const auto theirs = make_host_pool();
    const auto allocate = DRIVER(cuMemAllocFromPoolAsync);
    const auto release = DRIVER(cuMemFreeAsync);

    const auto our_cycle = [&] { ours.acquire().release_after(stream.get()); };
    const auto their_cycle = [&] {
        CUdeviceptr frame = 0;
        check(allocate(&frame, frame_size, theirs.get(), stream.get()));
        check(release(frame, stream.get()));
    };
    const auto series =
        interleave({{"gpubuf", [&] { return nanoseconds_each(our_cycle); }},
                    {"CUDA's host memory pool", [&] { return nanoseconds_each(their_cycle); }}},
                   reuse_rounds);
    check(cudaStreamSynchronize(stream.get()));
    const Measurement reuse =
        report.add({"Warm acquire, and release after a stream", "ns", Better::lower, series});
    report.ratios.push_back({"reuse_vs_mempool", reuse.advantage(1), 2});
    add_plain(report, 0, "50_ns_vs_reuse_registered");
}

} // namespace bench

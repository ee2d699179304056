// SPDX-License-Identifier: MIT
#include "conversion.hpp"

#include <algorithm>
#include <cstring>

namespace stand_in {
namespace {

namespace convert = gpubuf::impl::convert;

class Block {
public:
    Block(Lock &lock, const gpubuf_progress &progress) : lock_{lock}, progress_{progress} {
        for (int index = 0; index < convert::block_threads; ++index) {
            threads_.push_back({index});
        }
    }

    // In turns forwards and backwards, so that a missing barrier shows.
    template <class Step> void each(Step step) {
        if ((backwards_ = !backwards_)) {
            std::for_each(threads_.rbegin(), threads_.rend(), step);
        } else {
            std::for_each(threads_.begin(), threads_.end(), step);
        }
    }

    template <class Test> int count(Test test) {
        return static_cast<int>(std::ranges::count_if(threads_, test));
    }

    uint64_t wait(uint64_t bytes) {
        for (;; nap(lock_, std::chrono::microseconds{100})) {
            if (const uint32_t count = __atomic_load_n(progress_.word, __ATOMIC_ACQUIRE);
                count >= bytes) {
                return count;
            }
            if (const uint32_t cancel = __atomic_load_n(progress_.cancel, __ATOMIC_ACQUIRE)) {
                return cancel & ~GPUBUF_PROGRESS_CANCELLED;
            }
        }
    }

private:
    Lock &lock_;
    const gpubuf_progress &progress_;
    std::vector<convert::Thread> threads_;
    bool backwards_ = false;
};

} // namespace

// Shared memory starts dirty, and is on the heap so that AddressSanitizer checks its bounds.
Result run_kernel(Lock &lock, RawContext context, Conversion conversion) {
    convert::Job &job = conversion.job;
    bool faults = false;
    const auto reach = [&]<class T>(T *&pointer, bool write) {
        if (pointer != nullptr) {
            pointer = reinterpret_cast<T *>(translate(context, pointer, 1, write));
            faults |= pointer == nullptr;
        }
    };
    reach(job.out.data, true);
    reach(job.source.bytes, false);
    reach(job.boxes.data, false);
    reach(job.progress.word, false);
    reach(job.progress.cancel, false);
    if (faults) {
        return illegal_address;
    }
    const auto shared = std::make_unique<convert::Shared>();
    std::memset(static_cast<void *>(shared.get()), 0x5a, sizeof *shared);
    const int tiles = conversion.follows ? tile_count(job) : conversion.blocks;
    for (int box = 0; box < conversion.boxes; ++box) {
        for (int tile = 0; tile < tiles; ++tile) {
            Block block{lock, job.progress};
            shared->job = job;
            conversion.follows ? convert::convert_tile<true>(block, *shared, tile, box)
                               : convert::convert_tile<false>(block, *shared, tile, box);
        }
    }
    return success;
}

} // namespace stand_in

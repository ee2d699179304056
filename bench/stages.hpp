// SPDX-License-Identifier: MIT
// Two GPU stages, for the benchmarks of what joins them. The first fills a frame, and the second
// sums it and writes the answer to pinned memory.
#pragma once

#include "gpu.hpp"
#include "kernels.hpp"

#include <gpubuf/gpubuf.hpp>

#include <atomic>

namespace bench {

inline constexpr size_t tensor_size = size_t{3} * 1080 * 1920 * 2; // 1080p RGB float16
inline const gpubuf::MemoryOptions on_gpu{.gpu = 0, .backend = gpubuf::Backend::device};

template <class Condition> void spin_until(const char *what, Condition condition) {
    constexpr int64_t limit_ns = 60'000'000'000;
    for (const int64_t start = now_ns(); !condition();) {
        if (now_ns() - start > limit_ns) {
            throw std::runtime_error{std::string{"gave up waiting for "} + what};
        }
    }
}

class FirstStage {
public:
    void fill(uint8_t *frame, size_t size) {
        const auto words = static_cast<uint32_t>(size / 4);
        write_words(frame, size, ++frames_, stream.get());
        sum_ += (static_cast<uint32_t>(uint64_t{words} * (words - 1) / 2) + words * frames_) *
                word_step;
    }

    void publish(gpubuf::Ring &ring) {
        gpubuf::RingSlot slot = ring.acquire();
        fill(slot.on(stream.get()).data(), slot.size());
        slot.publish();
    }

    /// Waits until the second stage has had every frame, and checks its sum.
    void await(const std::atomic<uint64_t> &result) const {
        spin_until("the second stage's answer", [&] { return result >> 32 == frames_; });
        require(static_cast<uint32_t>(result) == sum_, "the sum of a stage's frames");
    }

    const Stream stream = make_stream();

private:
    uint32_t frames_ = 0;
    uint32_t sum_ = 0;
};

class SecondStage {
public:
    /// `result` is a device pointer.
    explicit SecondStage(void *result) : result_{static_cast<uint64_t *>(result)} {
        check(cudaMemsetAsync(tally_.get(), 0, sizeof(Tally), stream.get()));
    }

    void sum(const uint8_t *frame, size_t size) const {
        answer(result_, reinterpret_cast<Tally *>(tally_.get()), frame, size, stream.get());
    }

    /// Returns whether there was a frame.
    bool take(gpubuf::Reader &reader) const {
        auto frame = reader.try_next();
        if (frame) {
            sum(frame->on(stream.get()).data(), frame->bytes_used());
        }
        return frame.has_value();
    }

    const Stream stream = make_stream();

private:
    uint64_t *result_;
    DeviceMemory tally_ = device_memory(sizeof(Tally));
};

} // namespace bench

// SPDX-License-Identifier: MIT
// A frame from one stream to another, in one process.
#include "parts.hpp"
#include "stages.hpp"

namespace bench {

void measure_handoff(Report &report) {
    constexpr size_t slots = 4;
    const PinnedMemory pinned = pinned_memory(sizeof(uint64_t));
    const auto &result = *new (pinned.get()) std::atomic<uint64_t>{0};
    FirstStage first;
    const SecondStage second{pinned.get()};
    const auto microseconds = [&](auto hand_over) {
        return 1e6 * seconds([&] {
                   hand_over();
                   first.await(result);
               });
    };

    gpubuf::Ring ring{gpubuf::tensor_format({3, 1080, 1920}, gpubuf::DType::float16), slots,
                      on_gpu};
    gpubuf::Reader reader = ring.reader({.gpu = 0});
    const auto by_ring = [&] {
        first.publish(ring);
        spin_until("a frame", [&] { return second.take(reader); });
    };

    const DeviceMemory frames = device_memory(slots * tensor_size);
    const Event written = make_event();
    size_t count = 0;
    const auto by_event = [&] {
        uint8_t *frame = frames.get() + count++ % slots * tensor_size;
        first.fill(frame, tensor_size);
        check(cudaEventRecord(written.get(), first.stream.get()));
        check(cudaStreamWaitEvent(second.stream.get(), written.get()));
        second.sum(frame, tensor_size);
    };

    // The least delay for any reader that may not have a frame before it is written.
    const auto write = DRIVER(cuStreamWriteValue32_v2);
    const PinnedMemory pinned_word = pinned_memory(sizeof(uint32_t));
    const auto &word = *new (pinned_word.get()) std::atomic<uint32_t>{0};
    const auto by_word = [&] {
        uint8_t *frame = frames.get() + count++ % slots * tensor_size;
        const uint32_t next = word + 1;
        first.fill(frame, tensor_size);
        check(write(first.stream.get(), reinterpret_cast<CUdeviceptr>(&word), next, 0));
        spin_until("the stream's word", [&] { return word == next; });
        second.sum(frame, tensor_size);
    };

    const Measurement handoff = report.add(
        {"1080p RGB float16 from one stream to another", "us", Better::lower,
         interleave({{"gpubuf, device ring", [&] { return microseconds(by_ring); }},
                     {"a CUDA event", [&] { return microseconds(by_event); }},
                     {"a word that the CPU polls", [&] { return microseconds(by_word); }}},
                    10, 200),
         true});
    report.ratios.push_back({"handoff_vs_bare", handoff.advantage(2), 0.85});
    report.other_ratios.push_back({"handoff_vs_event", handoff.advantage(1)});
}

} // namespace bench

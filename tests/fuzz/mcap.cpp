// SPDX-License-Identifier: MIT
// Any bytes as an MCAP file. Each frame must fit its topic's slot, and each error must say where.
#include "fuzz.hpp"

#include "recording/frame_reader.hpp"

#include <sys/mman.h>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    constexpr uint64_t largest_slot = 1 << 20;
    const posix::Fd file{memfd_create("recording", 0)};
    REQUIRE(write(file.get(), data, size) == static_cast<ssize_t>(size));
    try {
        recording::FrameReader reader{"/proc/self/fd/" + std::to_string(file.get())};
        while (auto frame = reader.next([](const recording::Topic &) { return true; })) {
            const auto &format = frame->topic->format;
            REQUIRE(format ? frame->info.bytes_used <= format->frame_size
                           : !frame->topic->problem.empty());
            if (format && format->frame_size <= largest_slot) {
                std::vector<std::byte> slot(format->frame_size);
                reader.copy(*frame, slot);
            }
        }
    } catch (const std::runtime_error &error) {
        fuzz::require_cause(error.what(), {"the record at byte", "is empty", "not an MCAP file"});
    }
    return 0;
}

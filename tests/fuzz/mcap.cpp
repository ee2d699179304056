// SPDX-License-Identifier: MIT
// Any bytes as an MCAP file. Each frame must fit its format, and each error must say where.
#include "fuzz.hpp"

#include "recording/schedule.hpp"

#include <sys/mman.h>

FUZZER(read_a_recording) {
    using namespace gpubuf::recording;
    constexpr uint64_t largest_slot = 1 << 20;
    const Fd file{memfd_create("recording", 0)};
    REQUIRE(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    try {
        Archive archive{"/proc/self/fd/" + std::to_string(file.get())};
        std::vector<Topic *> topics;
        for (Topic &topic : archive.topics) {
            topics.push_back(&topic);
        }
        for (Schedule schedule{archive, topics, 0, UINT64_MAX}; auto due = schedule.next();) {
            StoredFrame &frame = due->frame;
            REQUIRE(frame.format ? frame.info.bytes_used <= frame.format->frame_size
                                 : !frame.problem.empty());
            if (frame.format && frame.format->frame_size <= largest_slot) {
                std::vector<std::byte> slot(frame.format->frame_size);
                frame.copy_to(slot);
            }
            if (!frame.problem.empty()) {
                REQUIRE(frame.info.damaged);
                fuzz::require_cause(frame.problem, {"the record at byte"});
            }
        }
    } catch (const gpubuf::Error &error) {
        fuzz::require_cause(error.what(), {"the record at byte", "is empty", "not an MCAP file",
                                           "and not MCAP", "damaged zstd"});
    }
}

// SPDX-License-Identifier: MIT
#include "alloc.hpp"

#include "text.hpp"

#include <chrono>

namespace tool {

Allocation allocate(size_t size, const gpubuf::MemoryOptions &options) {
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    const gpubuf::Buffer buffer{size, options};
    const std::chrono::duration<double> time = Clock::now() - start;

    Allocation allocation{size, options, buffer.info(), time.count()};
    if (uint64_t address = 0; gpubuf_buffer_phys_addr(buffer.handle(), 0, &address) == GPUBUF_OK) {
        allocation.phys_addr = address;
    }
    return allocation;
}

void print_text(const Allocation &allocation) {
    const auto line = [](std::string_view key, std::string_view value) {
        text::print("{:12}{}\n", key, value);
    };
    const gpubuf::BufferInfo &info = allocation.info;
    line("size", text::format("{} ({} bytes)", size_text(allocation.size), allocation.size));
    line("backend", backend_name(info.backend));
    if (!info.fallback_reason.empty()) {
        line("because", printable(info.fallback_reason));
    }
    line("segments", text::format("{} of {}", info.segment_count, size_text(info.segment_size)));
    line("contiguous", info.contiguous ? "yes" : "no");
    if (allocation.phys_addr) {
        line("physical", text::format("{:#x}", *allocation.phys_addr));
    }
    if (info.node != gpubuf::any_node) {
        line("node", std::to_string(info.node));
    }
    if (allocation.options.gpu != gpubuf::no_gpu) {
        line("gpu", text::format("registered with {}", allocation.options.gpu));
    }
    if (!allocation.options.label.empty()) {
        line("label", quote(allocation.options.label));
    }
    line("time", text::format("{:.1f} ms", allocation.seconds * 1000));
}

} // namespace tool

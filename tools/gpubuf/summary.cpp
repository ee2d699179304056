// SPDX-License-Identifier: MIT
#include "summary.hpp"

#include "text.hpp"

namespace tool {

void print_messages(const recording::Summary &summary) {
    for (const std::string &note : summary.notes) {
        text::print(stderr, "gpubuf: note: {}\n", printable(note));
    }
    if (!summary.error.empty()) {
        text::print(stderr, "gpubuf: {}\n", printable(summary.error));
    }
}

void print_text(const recording::Summary &summary) {
    text::print("{}: {} in {:.1f} s\n", quote(summary.file), size_text(summary.bytes),
                summary.seconds);
    for (const recording::RingSummary &ring : summary.rings) {
        text::print("  {}, topic {}: {} frames, {} damaged, {} lost\n", quote(ring.path),
                    quote(ring.topic), ring.frames, ring.damaged,
                    ring.dropped + ring.lost_at_source + ring.lost_to_stall);
    }
}

} // namespace tool

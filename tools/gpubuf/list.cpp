// SPDX-License-Identifier: MIT
#include "list.hpp"

#include "machine.hpp"
#include "text.hpp"

#include <algorithm>
#include <array>

#include <unistd.h>

namespace tool {
namespace {

using Row = std::array<std::string, 10>;

void print_table(const std::vector<Row> &rows) {
    std::array<size_t, std::tuple_size_v<Row>> widths{};
    for (const Row &row : rows) {
        for (size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    for (const Row &row : rows) {
        for (size_t i = 0; i + 1 < row.size(); ++i) {
            text::print("{:{}}  ", row[i], widths[i]);
        }
        text::print("{}\n", row.back());
    }
}

} // namespace

Listing list() {
    return {gpubuf::module_entries(), gpubuf::module_info(), ram_size()};
}

void print_text(const Listing &listing) {
    std::vector<Row> rows{
        {"ID", "SIZE", "RAM", "SEGMENTS", "SOURCE", "STATE", "USER", "PID", "PROCESS", "LABEL"}};
    for (const gpubuf::ModuleEntry &entry : listing.entries) {
        rows.push_back({std::to_string(entry.id), size_text(size_of(entry)),
                        text::format("{:.1f}%", listing.percent(size_of(entry))),
                        std::to_string(entry.segment_count), entry.source, state_of(entry),
                        printable(user_name(entry.owner_uid)), std::to_string(entry.owner_pid),
                        quote(entry.owner_name), quote(entry.label)});
    }
    if (!listing.entries.empty()) {
        print_table(rows);
        text::print("\n");
    }

    text::print("All users hold {}, which is {:.1f}% of {} of RAM. The cap is {}.\n",
                size_text(listing.held()), listing.percent(listing.held()), size_text(listing.ram),
                size_text(listing.module.total_limit));
    if (listing.module.reserve_size != 0) {
        text::print("The reserve is outside the cap, and {} of its {} is free.\n",
                    size_text(listing.module.reserve_free), size_text(listing.module.reserve_size));
    }
    if (geteuid() != 0) {
        text::print("Only your own buffers are listed. `sudo gpubuf list` shows everyone's.\n");
    }
}

} // namespace tool

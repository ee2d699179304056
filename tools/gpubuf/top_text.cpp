// SPDX-License-Identifier: MIT
// What `gpubuf top` says, in 80 columns. Outside text comes last in its line, so any length will
// do.
#include "text.hpp"
#include "top.hpp"

#include <algorithm>

namespace tool {
namespace {

constexpr const char *ring_row = "{:>9}  {:>8}  {:>12}  {:>12}  {:>11}  {}";
constexpr const char *reader_row = "{:>9}  {:<6}  {:>4}  {:>7}  {:>9}  {:>9}  {:<8}  {}";

// A writer that is paced by its readers, or by a camera's SDK, often waits for less than this.
constexpr double notable_stall_seconds = 0.5;

double seconds(int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e9;
}

bool is_stalling(const gpubuf::ReaderInfo &reader) {
    return (reader.flags & GPUBUF_READER_INFO_STALLING) != 0;
}

std::string cause_of_stall(const WatchedRing &ring) {
    const auto &report = ring.report;
    const auto readers = ring.readers();
    const auto holds_slots = [](const auto &reader) {
        return is_stalling(reader) && reader.pending == 0;
    };
    if (std::ranges::none_of(readers, is_stalling)) {
        return report.slots_acquired == 0
                   ? "Its slots are waiting for its own GPU work."
                   : text::format(
                         "It holds {} of its {} slots itself, unpublished or kept by arrays.",
                         report.slots_acquired, report.slot_count);
    }
    if (std::ranges::any_of(readers, holds_slots) || (report.flags & GPUBUF_REPORT_LIVE) != 0) {
        return "A reader holds the slots, and the writer cannot take those back.";
    }
    if (report.stall_timeout_ns == 0) {
        return "The ring has no stall timeout, so it waits for its slowest reader.";
    }
    return text::format("It skips a stalling reader after {:g} s.",
                        seconds(report.stall_timeout_ns));
}

const char *state_of(const gpubuf::ReaderInfo &reader) {
    if (is_stalling(reader)) {
        return "STALLING";
    }
    return (reader.flags & GPUBUF_READER_INFO_SKIPPED) != 0 ? "SKIPPED" : "ok";
}

// A name is in quotes. A reader with none goes by its process.
std::string name_of(const gpubuf::ReaderInfo &reader) {
    return reader.name[0] != '\0' ? quote(reader.name) : printable(process_name(reader.pid));
}

void add_tables(const WatchedRing &ring, std::vector<std::string> &lines) {
    const auto &report = ring.report;
    lines.push_back(text::format(ring_row, "PID", "FRAMES/S", "SLOTS IN USE", "SOURCE LOSS",
                                 "STALL LOSS", "WRITER"));
    lines.push_back(text::format(
        ring_row, report.pid,
        ring.frames_per_second ? text::format("{:.1f}", *ring.frames_per_second) : "-",
        text::format("{} of {}", report.slots_in_use, report.slot_count), report.lost_at_source,
        report.lost_to_stall, printable(process_name(report.pid))));
    if (report.reader_count != 0) {
        lines.push_back(text::format(reader_row, "PID", "MODE", "HELD", "PENDING", "DELIVERED",
                                     "DROPPED", "STATE", "READER"));
    }
    std::vector<gpubuf::ReaderInfo> readers{ring.readers().begin(), ring.readers().end()};
    std::ranges::stable_sort(readers, {},
                             [](const auto &reader) { return std::string_view{reader.group}; });
    std::string_view group;
    for (const gpubuf::ReaderInfo &reader : readers) {
        if (std::exchange(group, reader.group) != reader.group) {
            lines.push_back("  group " + quote(group));
        }
        lines.push_back(text::format(reader_row, reader.pid,
                                     reader.mode == GPUBUF_READ_LATEST ? "latest" : "every",
                                     reader.held, reader.pending, reader.delivered, reader.dropped,
                                     state_of(reader), name_of(reader)));
    }
}

} // namespace

std::vector<std::string> notes_on(const WatchedRing &ring) {
    const auto &report = ring.report;
    if (ring.error) {
        return {printable(ring.error->what())};
    }
    if ((report.flags & GPUBUF_REPORT_NO_ANSWER) != 0) {
        return {
            text::format("Its writer, PID {}, does not answer. It may be stopped.", report.pid)};
    }

    std::vector<std::string> notes;
    if ((report.flags & GPUBUF_REPORT_ENDED) != 0) {
        notes.emplace_back("The ring has ended.");
    }
    if (report.damaged_in_a_row > 1) {
        notes.push_back(text::format("The last {} frames were all damaged, and readers skip those.",
                                     report.damaged_in_a_row));
    }
    if (seconds(report.stalled_ns) >= notable_stall_seconds) {
        notes.push_back(text::format("The writer has had no free slot for {:.1f} s.",
                                     seconds(report.stalled_ns)));
        notes.push_back(cause_of_stall(ring));
    }
    return notes;
}

std::vector<std::string> lines_of(const Survey &survey) {
    if (survey.rings.empty()) {
        return {"No ring is shared that this user may read."};
    }
    std::vector<std::string> lines;
    for (const WatchedRing &ring : survey.rings) {
        if (!lines.empty()) {
            lines.emplace_back();
        }
        lines.push_back(quote(ring.path));
        if (ring.has_counts()) {
            add_tables(ring, lines);
        }
        for (const std::string &note : notes_on(ring)) {
            lines.push_back("  " + note);
        }
    }
    return lines;
}

void print_text(const Survey &survey) {
    for (const std::string &line : lines_of(survey)) {
        text::print("{}\n", line);
    }
}

} // namespace tool

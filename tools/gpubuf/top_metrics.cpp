// SPDX-License-Identifier: MIT
// `gpubuf top --prometheus`, in Prometheus's text format.
#include "text.hpp"
#include "top.hpp"

#include <map>

namespace tool {
namespace {

/// Prometheus wants all the samples of a metric together.
class Metrics {
public:
    /// A counter's name ends in _total.
    template <class Number>
    void add(std::string_view name, const char *help, const std::string &labels, Number value) {
        std::string &lines = families_[name];
        if (lines.empty()) {
            lines = text::format("# HELP gpubuf_{0} {1}\n# TYPE gpubuf_{0} {2}\n", name, help,
                                 name.ends_with("_total") ? "counter" : "gauge");
        }
        lines += text::format("gpubuf_{}{{{}}} {}\n", name, labels, value);
    }

    /// Two samples cannot have the same labels, so a repeat gets its number in the label `name`.
    std::string distinct(const char *name, const std::string &labels) {
        const int count = ++uses_[labels];
        return count == 1 ? labels : text::format("{},{}=\"{}\"", labels, name, count);
    }

    void print() const {
        for (const auto &[name, lines] : families_) {
            text::print("{}", lines);
        }
    }

private:
    std::map<std::string_view, std::string> families_;
    std::map<std::string, int> uses_;
};

// A value must be UTF-8, with its backslashes and quotes escaped.
std::string label(const char *name, std::string_view value) {
    std::string text = text::format("{}=\"", name);
    for (const char character : printable(value)) {
        text += character == '\\' || character == '"' ? std::string{'\\', character}
                                                      : std::string{character};
    }
    return text + '"';
}

void add_ring(Metrics &metrics, const std::string &labels, const gpubuf::RingReport &ring) {
    const auto add = [&](const char *name, const char *help, auto value) {
        metrics.add(name, help, labels, value);
    };
    add("ring_published_frames_total", "Frames published.", ring.published);
    add("ring_damaged_frames_total", "Frames published as damaged.", ring.damaged);
    add("ring_lost_at_source_frames_total", "Frames that the camera or its link lost.",
        ring.lost_at_source);
    add("ring_lost_to_stall_frames",
        "Frames never captured for lack of a slot; during a stall, with an estimate.",
        ring.lost_to_stall);
    add("ring_slots", "Slots in the ring.", ring.slot_count);
    add("ring_slots_in_use", "Slots that readers or the GPU have not finished with.",
        ring.slots_in_use);
    add("ring_readers", "Readers of the ring.", ring.reader_count);
    add("ring_stalled_seconds", "How long the writer has had no free slot.",
        static_cast<double>(ring.stalled_ns) / 1e9);
}

void add_reader(Metrics &metrics, const std::string &ring_labels,
                const gpubuf::ReaderInfo &reader) {
    const std::string who = reader.name[0] != '\0' ? reader.name : process_name(reader.pid);
    const std::string identity =
        text::format("{},{},{},pid=\"{}\"", ring_labels, label("reader", who),
                     label("group", reader.group), reader.pid);
    // Two readers of a process can have one name.
    const std::string labels = metrics.distinct("duplicate", identity);
    const auto add = [&](const char *name, const char *help, auto value) {
        metrics.add(name, help, labels, value);
    };
    add("reader_delivered_frames_total", "Frames that the reader has got.", reader.delivered);
    add("reader_dropped_frames_total",
        "Frames that it will never get; for a member, its whole group's.", reader.dropped);
    add("reader_held_frames", "Frames that it has taken and not released.", reader.held);
    add("reader_pending_frames", "Frames that it has not taken yet.", reader.pending);
    add("reader_stalling", "1 while it keeps the writer waiting.",
        (reader.flags & GPUBUF_READER_INFO_STALLING) != 0 ? 1 : 0);
}

} // namespace

void print_metrics(const Survey &survey) {
    Metrics metrics;
    for (const WatchedRing &ring : survey.rings) {
        // A path can be shared in several containers.
        const std::string labels = metrics.distinct("ring_duplicate", label("ring", ring.path));
        metrics.add("ring_up", "1 if the ring's writer answered.", labels,
                    ring.has_counts() ? 1 : 0);
        if (ring.has_counts()) {
            add_ring(metrics, labels, ring.report);
            for (const gpubuf::ReaderInfo &reader : ring.readers()) {
                add_reader(metrics, labels, reader);
            }
        }
    }
    metrics.print();
}

} // namespace tool

// SPDX-License-Identifier: MIT
// A ring and its readers at one moment.
#include "reader.hpp"

#include <nanobind/stl/vector.h>

namespace gpubuf::python {
namespace {

void bind_reader_info(nb::module_ &module) {
    nb::class_<ReaderInfo> type{module, "ReaderInfo", "A reader, as the ring's writer sees it."};
    type.def_ro("pid", &ReaderInfo::pid)
        .def_prop_ro("name", [](const ReaderInfo &self) { return decode(self.name); })
        .def_prop_ro("mode", [](const ReaderInfo &self) { return word_for(ReadMode{self.mode}); })
        .def_prop_ro(
            "group", [](const ReaderInfo &self) { return decode(self.group); },
            "Its group's name, or ''.")
        .def_ro("delivered", &ReaderInfo::delivered)
        .def_ro("dropped", &ReaderInfo::dropped, "For a member, its whole group's.")
        .def_ro("held", &ReaderInfo::held, "Frames that it has taken, and not given back.")
        .def_ro("pending", &ReaderInfo::pending, "Frames that it has not taken yet.")
        .def_ro("skipped", &ReaderInfo::skipped, "Frames that the writer has taken back from it.")
        .def_prop_ro("stalling", has_flag<ReaderInfo>(GPUBUF_READER_INFO_STALLING),
                     "The writer has no free slot, and this reader is the cause.");
    def_repr(type, {"pid", "name", "group", "mode", "held", "pending", "delivered", "dropped",
                    "skipped", "stalling"});
}

void bind_ring_report(nb::module_ &module) {
    const auto seconds = [](int64_t ns) { return static_cast<double>(ns) / 1e9; };
    nb::class_<RingReport> type{module, "RingReport",
                                "A ring at one moment, as its writer sees it."};
    type.def_prop_ro(
            "path",
            [](const RingReport &self) {
                const nb::object path =
                    nb::module_::import_("os").attr("fsdecode")(nb::bytes{self.path});
                return nb::cast<nb::str>(path);
            },
            "Of its socket, or '' if it is not shared.")
        .def_ro("pid", &RingReport::pid, "Of the writer.")
        .def_ro("time_ns", &RingReport::time_ns, "On the writer's CLOCK_MONOTONIC.")
        .def_prop_ro(
            "answered",
            [](const RingReport &self) { return (self.flags & GPUBUF_REPORT_NO_ANSWER) == 0; },
            "If not, the writer may be stopped, and only `path` and `pid` are known.")
        .def_prop_ro("live", has_flag<RingReport>(GPUBUF_REPORT_LIVE))
        .def_prop_ro("ended", has_flag<RingReport>(GPUBUF_REPORT_ENDED))
        .def_ro("published", &RingReport::published)
        .def_ro("damaged", &RingReport::damaged)
        .def_ro("lost_at_source", &RingReport::lost_at_source)
        .def_ro("lost_to_stall", &RingReport::lost_to_stall)
        .def_ro("slot_count", &RingReport::slot_count)
        .def_ro("slots_in_use", &RingReport::slots_in_use)
        .def_ro("slots_acquired", &RingReport::slots_acquired, "By the writer itself.")
        .def_prop_ro("stall_timeout",
                     [seconds](const RingReport &self) {
                         return self.stall_timeout_ns != 0
                                    ? std::optional{seconds(self.stall_timeout_ns)}
                                    : std::nullopt;
                     })
        .def_prop_ro(
            "stalled_seconds",
            [seconds](const RingReport &self) { return seconds(self.stalled_ns); },
            "How long the writer has had no free slot.")
        .def_prop_ro(
            "readers",
            [](const RingReport &self) {
                return std::vector<ReaderInfo>(self.readers, self.readers + self.reader_count);
            },
            nb::rv_policy::move);
    def_repr(type, {"path", "pid", "answered", "published", "damaged", "lost_at_source",
                    "lost_to_stall", "slots_in_use", "readers"});
}

} // namespace

void bind_reports(nb::module_ &module) {
    bind_reader_info(module);
    bind_ring_report(module);
    module.def(
        "query_ring",
        [](const std::filesystem::path &path) {
            return *make_blocking([path] { return query_ring(path); });
        },
        "path"_a,
        "The report of the ring that is shared at `path`. This does not count as a reader.");
    module.def(
        "query_rings", [] { return *make_blocking(query_rings); },
        "The reports of all the shared rings that this user may read, in this network namespace.");
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "ring/socket/query.hpp"

using namespace gpubuf::impl;

int gpubuf_ring_get_report(const gpubuf_ring *ring, gpubuf_ring_report *report) {
    return guarded([&] {
        gpubuf_ring_report now{};
        owned(ring).report(now);
        write_struct(report, "report", now);
    });
}

int gpubuf_ring_query(const char *path, gpubuf_ring_report *report) {
    return guarded([&] { write_struct(report, "report", query_at(&required(path, "path"))); });
}

int gpubuf_ring_query_next(gpubuf_ring_report *report) {
    return guarded(
        [&] { write_struct(report, "report", query_after(sized(report, "report").id)); });
}

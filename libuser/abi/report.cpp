// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "ring/query.hpp"

using namespace gpubuf::impl;

namespace {

constexpr size_t first_report_size = GPUBUF_FIRST_SIZE(gpubuf_ring_report, path);

} // namespace

int gpubuf_ring_get_report(const gpubuf_ring *ring, gpubuf_ring_report *report) {
    return guarded([&] {
        gpubuf_ring_report now{};
        owned(ring).report(now);
        write_struct(required(report, "report"), now, first_report_size);
    });
}

int gpubuf_ring_query(const char *path, gpubuf_ring_report *report) {
    return guarded([&] {
        write_struct(required(report, "report"), query_at(&required(path, "path")),
                     first_report_size);
    });
}

int gpubuf_ring_query_next(gpubuf_ring_report *report) {
    return guarded([&] {
        check_struct_size(required(report, "report").struct_size, first_report_size);
        write_struct(*report, query_after(report->id), first_report_size);
    });
}

// SPDX-License-Identifier: MIT
// Who reads a ring, and who is keeping its writer waiting. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <vector>

namespace gpubuf {

using ReaderInfo = gpubuf_reader_info;
using RingReport = gpubuf_ring_report;

/// Asks the writer of the ring that is shared at `path`. See gpubuf_ring_query.
inline RingReport query_ring(const std::string &path) {
    return detail::get<RingReport>(gpubuf_ring_query, path.c_str());
}

/// The shared rings that this user may read. See gpubuf_ring_query_next.
inline std::vector<RingReport> query_rings() {
    std::vector<RingReport> all;
    RingReport report{};
    report.struct_size = sizeof report;
    for (detail::check(gpubuf_ring_query_next(&report)); report.id != 0;
         detail::check(gpubuf_ring_query_next(&report))) {
        all.push_back(report);
    }
    return all;
}

} // namespace gpubuf

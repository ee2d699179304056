// SPDX-License-Identifier: MIT
// Any bytes as an SDP file. It gives a format that packets can be checked against, or a cause.
#include "fuzz.hpp"

#include "rtp/packet.hpp"
#include "rtp/sdp.hpp"

FUZZER(read_a_description) {
    using namespace gpubuf::sources::rtp;
    try {
        const Description description = parse_sdp(bytes);
        const Raster raster{description.format};
        REQUIRE(description.port != 0 && description.clock_rate != 0 &&
                description.payload_type < 128);
        REQUIRE(raster.size() == description.format.frame_size && raster.rows_in(1) != 0);
        REQUIRE(raster.group_size >= 3 && raster.group_size <= 5 &&
                raster.row_size % raster.group_size == 0);
    } catch (const gpubuf::Error &error) {
        fuzz::require_cause(error.what(),
                            {"is missing", "it must be from", "not supported", "no video",
                             "not raw", "not an IPv4", "source-filter", "more than"});
    }
}

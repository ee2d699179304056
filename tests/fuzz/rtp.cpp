// SPDX-License-Identifier: MIT
// Packets in any order, some of them corrupt. None may write outside its frame or over final rows,
// and until one is corrupt, a frame that is published as good is the one that was sent.
#include "fuzz.hpp"

#include "rtp/assembler.hpp"

#include <list>

namespace {

using namespace gpubuf::sources::rtp;

constexpr uint32_t period = 1500;
constexpr size_t guard_size = 256;
constexpr std::byte guard{0xa5};

uint8_t byte_of(uint32_t number, size_t at) {
    return static_cast<uint8_t>(size_t{number} * 37 + at * 11 + 1);
}

// Two packets to a row. GStreamer's way of numbering the rows is the other one.
std::vector<uint8_t> packet_of(const Raster &raster, uint32_t number, uint32_t place,
                               bool in_frame) {
    const uint32_t field = raster.is_interlaced && place / 2 >= raster.rows_in(0) ? 1 : 0;
    const uint32_t row = place / 2 - field * raster.rows_in(0);
    const uint32_t size = raster.row_size / 2;
    const uint32_t time = number * period + field * period / 2;
    std::vector<uint8_t> bytes;
    for (const uint32_t half :
         {0x8060U | (place + 1 == 2 * raster.height ? 0x80 : 0), number * 2 * raster.height + place,
          time >> 16, time, 0U, 7U, 0U, size, field << 15 | (in_frame ? 2 * row + field : row),
          place % 2 * size / raster.group_size * raster.group_pixels}) {
        bytes.insert(bytes.end(), {uint8_t(half >> 8), uint8_t(half)});
    }
    for (size_t at = 0; at < size; ++at) {
        bytes.push_back(byte_of(number, size_t{place} * size + at));
    }
    return bytes;
}

struct Followed {
    gpubuf::Frame frame;
    std::vector<uint8_t> final_bytes{};
};

// Returns whether the frame has been published.
bool check(Followed &one, bool is_honest) {
    const uint8_t *pixels = one.frame.host().data();
    REQUIRE(std::equal(one.final_bytes.begin(), one.final_bytes.end(), pixels));
    one.final_bytes.assign(pixels, pixels + one.frame.arrived());
    if (!one.frame.try_wait(std::chrono::seconds{0})) {
        return false;
    }
    gpubuf_rtp_meta meta{};
    std::memcpy(&meta, one.frame.meta().data(), sizeof meta);
    for (size_t at = 0; is_honest && !one.frame.damaged() && at < one.frame.format().frame_size;
         ++at) {
        REQUIRE(pixels[at] == byte_of(meta.timestamp / period, at));
    }
    return true;
}

} // namespace

FUZZER(receive_packets) {
    fuzz::Choices choose{bytes};
    const Description description = parse_sdp(
        gpubuf::impl::concat("m=video 1 RTP/AVP 96\nc=IN IP4 127.0.0.1\na=rtpmap:96 "
                             "raw/90000\na=fmtp:96 width=32;height=",
                             2 + choose.below(4), choose.flag() ? ";interlace" : "",
                             choose.flag() ? ";exactframerate=60" : "",
                             std::array{";sampling=YCbCr-4:2:2", ";sampling=YCbCr-4:2:2;depth=10",
                                        ";sampling=RGB"}[choose.below(3)]));
    const Raster raster{description.format};
    const bool in_frame = choose.flag() && raster.is_interlaced;
    gpubuf::Ring ring{description.format,
                      2 + choose.below(8),
                      {.backend = gpubuf::Backend::pages},
                      {.meta_size = sizeof(gpubuf_rtp_meta), .live = true}};
    const auto guard_of = [&](const gpubuf::SlotView &slot) {
        return std::span{slot.host().data() + raster.size(), guard_size};
    };
    for (const gpubuf::SlotView &slot : ring.slots()) {
        std::ranges::fill(guard_of(slot), guard);
    }
    gpubuf::Reader reader = ring.reader({.early = true, .keep_damaged = true});
    Assembler assembler{description, ring};
    std::list<Followed> followed;
    bool is_honest = true;
    const auto look = [&] {
        while (assembler.publish_one()) {
        }
        assembler.advance();
        while (auto frame = reader.try_next()) {
            followed.push_back({std::move(*frame)});
        }
        followed.remove_if([&](Followed &one) { return check(one, is_honest); });
    };

    int64_t now = 1;
    for (uint32_t next = 1000; !choose.done(); ++next) {
        const size_t kind = choose.below(16);
        next += kind == 1 || kind == 2 ? static_cast<int8_t>(choose.below(256)) / 8 : 0;
        auto packet =
            packet_of(raster, next / (2 * raster.height), next % (2 * raster.height), in_frame);
        if (kind == 3 || kind == 4) {
            kind == 3 ? choose.damage(std::as_writable_bytes(std::span{packet}.first(32)))
                      : packet.resize(choose.below(packet.size()));
            packet.shrink_to_fit(); // so that a read past its end is seen
            is_honest &= kind != 3;
        } else if (kind == 5) {
            assembler.expire(now += static_cast<int64_t>(choose.below(256)) * 5'000'000);
            look();
        }
        for (bool is_added = false; !is_added; look()) {
            is_added = assembler.add({{}, 1, packet}, ++now).has_value();
        }
    }
    for (const gpubuf::SlotView &slot : ring.slots()) {
        REQUIRE(std::ranges::count(guard_of(slot), guard) == guard_size);
    }
}

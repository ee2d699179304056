// SPDX-License-Identifier: MIT
// What an SDP file (RFC 8866) says of a stream of uncompressed video (RFC 4175, SMPTE ST 2110-20).
#pragma once

#include "rtp/address.hpp"

namespace gpubuf::sources::rtp {

inline constexpr size_t longest_sdp = 64 << 10;

/// RFC 4570's. With no addresses, every sender passes.
struct SenderFilter {
    bool includes = false;
    std::vector<Address> addresses;

    [[nodiscard]] bool passes(const Address &sender) const noexcept {
        return (std::ranges::find(addresses, sender) != addresses.end()) == includes;
    }
};

struct Description {
    Address address;
    uint16_t port = 0;
    SenderFilter filter;
    uint8_t payload_type = 0;
    uint32_t clock_rate = 0; // of its timestamps
    Format format{};
};

/// Of the first such stream in the text.
Description parse_sdp(std::string_view text);

} // namespace gpubuf::sources::rtp

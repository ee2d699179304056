// SPDX-License-Identifier: MIT
// An IPv4 or IPv6 address.
#pragma once

#include "common.hpp"

#include <cstring>

#include <arpa/inet.h>

namespace gpubuf::sources::rtp {

union SocketAddress {
    sockaddr_storage storage;
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

struct Address {
    int family = AF_UNSPEC;
    std::array<uint8_t, sizeof(in6_addr)> bytes{};

    bool operator==(const Address &) const = default;

    static std::optional<Address> parse(const std::string &text) {
        Address address{text.find(':') != text.npos ? AF_INET6 : AF_INET};
        const bool is_sound = inet_pton(address.family, text.c_str(), address.bytes.data()) == 1;
        return is_sound ? std::optional{address} : std::nullopt;
    }

    static Address of(const SocketAddress &socket) noexcept {
        Address address{socket.any.sa_family};
        address.family == AF_INET
            ? std::memcpy(&address.bytes, &socket.v4.sin_addr, sizeof(in_addr))
            : std::memcpy(&address.bytes, &socket.v6.sin6_addr, sizeof(in6_addr));
        return address;
    }

    [[nodiscard]] SocketAddress with_port(uint16_t port) const noexcept {
        SocketAddress socket{};
        if (family == AF_INET) {
            socket.v4 = {AF_INET, htons(port), {}, {}};
            std::memcpy(&socket.v4.sin_addr, &bytes, sizeof(in_addr));
        } else {
            socket.v6 = {AF_INET6, htons(port), 0, {}, 0};
            std::memcpy(&socket.v6.sin6_addr, &bytes, sizeof(in6_addr));
        }
        return socket;
    }

    [[nodiscard]] bool is_multicast() const noexcept {
        return family == AF_INET ? bytes[0] >> 4 == 0xe : bytes[0] == 0xff;
    }

    [[nodiscard]] std::string text() const {
        std::array<char, INET6_ADDRSTRLEN> letters{};
        inet_ntop(family, bytes.data(), letters.data(), letters.size());
        return letters.data();
    }
};

} // namespace gpubuf::sources::rtp

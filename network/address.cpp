// SPDX-License-Identifier: MIT
#include "network/address.hpp"

#include <error.hpp>

#include <array>
#include <charconv>

#include <netdb.h>

namespace gpubuf::network {

using namespace impl;

Address Address::of(const void *socket_address, size_t size) {
    const auto *address = static_cast<const sockaddr *>(socket_address);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6) ||
        getnameinfo(address, static_cast<socklen_t>(size), host.data(), host.size(), port.data(),
                    port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return {};
    }
    return {host.data(), port.data()};
}

std::vector<Address> Address::resolve(const std::string &text) {
    const size_t colon = std::min(text.rfind(':'), text.size());
    const bool has_brackets = text.starts_with('[') && text[colon - 1] == ']';
    const std::string host = has_brackets ? text.substr(1, colon - 2) : text.substr(0, colon);
    const char *last = text.data() + text.size();
    uint16_t port = 0;
    if (colon == text.size() || std::from_chars(&text[colon + 1], last, port).ptr != last ||
        port == 0 || host.empty() || (!has_brackets && host.find(':') != std::string::npos)) {
        fail(GPUBUF_ERROR_INVALID, quote(text),
             " is not HOST:PORT, such as 10.0.0.2:7000 or [fd00::2]:7000");
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo *first = nullptr;
    if (const int error = getaddrinfo(host.c_str(), concat(port).c_str(), &hints, &first)) {
        fail(GPUBUF_ERROR_SYSTEM, "cannot find the host ", quote(host), ": ", gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo *)> list{first, freeaddrinfo};
    std::vector<Address> all;
    for (const addrinfo *one = first; one != nullptr; one = one->ai_next) {
        all.push_back(of(one->ai_addr, one->ai_addrlen));
    }
    return all;
}

std::string Address::text() const {
    return (host.find(':') != std::string::npos ? "[" + host + "]" : host) + ":" + port;
}

} // namespace gpubuf::network

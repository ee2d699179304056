// SPDX-License-Identifier: MIT
// HOST:PORT, as users type it and as sockets have it.
#pragma once

#include <string>
#include <vector>

#include <sys/socket.h>

namespace gpubuf::network {

/// Both parts are numeric.
struct Address {
    std::string host;
    std::string port;

    /// Empty unless it is an Internet address.
    static Address of(const void *socket_address, size_t size);

    /// At least one. Throws for text that is not HOST:PORT, and for an unknown host.
    static std::vector<Address> resolve(const std::string &text);

    [[nodiscard]] std::string text() const;
    bool operator==(const Address &) const = default;
};

} // namespace gpubuf::network

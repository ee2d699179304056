// SPDX-License-Identifier: MIT
#include "network/strangers.hpp"

#include <charconv>
#include <filesystem>

#include <sys/stat.h>

namespace gpubuf::network {
namespace {

constexpr auto time_to_ask = 2s;
constexpr size_t most_strangers = 128;

struct Socket {
    int fd;
    ino_t inode;
    Address peer; // empty if it listens
};

Address address_of(int fd, decltype(&getsockname) get) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    return get(fd, reinterpret_cast<sockaddr *>(&address), &size) == 0 ? Address::of(&address, size)
                                                                       : Address{};
}

std::vector<Socket> sockets_on(const std::string &port) {
    std::vector<Socket> found;
    for (const auto &entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int fd = std::stoi(entry.path().filename());
        if (struct stat status{};
            address_of(fd, getsockname).port == port && fstat(fd, &status) == 0) {
            found.push_back({fd, status.st_ino, address_of(fd, getpeername)});
        }
    }
    return found;
}

} // namespace

// An accepted socket inherits the timeout, so half a request cannot block the provider. Only a
// negative one means not to wait at all; Linux notes it in its log.
Strangers::Strangers(std::string port) : port_{std::move(port)} {
    for (const Socket &socket : sockets_on(port_)) {
        constexpr timeval none{-1, 0};
        checked(setsockopt(socket.fd, SOL_SOCKET, SO_RCVTIMEO, &none, sizeof none),
                "cannot set the listening socket's timeout");
    }
}

// Each read accepts at most a few connections.
void Strangers::limit(const Address &admitted) {
    const auto now = Clock::now();
    if (++calls_ < most_strangers / 4 && now - last_look_ < time_to_ask / 4) {
        return;
    }
    calls_ = 0;
    last_look_ = now;

    std::multimap<Clock::time_point, int> oldest_first;
    const auto known = std::exchange(first_seen_, {});
    for (const Socket &socket : sockets_on(port_)) {
        if (socket.peer != Address{} && socket.peer != admitted) {
            const auto seen = known.find(socket.inode);
            first_seen_[socket.inode] = seen != known.end() ? seen->second : now;
            oldest_first.emplace(first_seen_[socket.inode], socket.fd);
        }
    }
    size_t left = oldest_first.size();
    for (const auto &[since, fd] : oldest_first) {
        if (left-- > most_strangers || now - since > time_to_ask) {
            shutdown(fd, SHUT_RDWR); // the provider then closes it
        }
    }
}

} // namespace gpubuf::network

// SPDX-License-Identifier: MIT
#include "rtp/socket.hpp"

#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/udp.h>

namespace gpubuf::sources::rtp {

void Socket::set(int level, int option, const auto &value, const std::string &what) const {
    checked(setsockopt(fd(), level, option, &value, sizeof value), what.c_str());
}

Socket::Socket(const Description &description, const std::string &interface)
    : fd_{[&] {
          return adopt(socket(description.address.family, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                       "cannot make a socket");
      }} {
    const Address &address = description.address;
    const unsigned index = interface.empty() ? 0 : if_nametoindex(interface.c_str());
    if (!interface.empty() && index == 0) {
        fail(GPUBUF_ERROR_NO_DEVICE, "there is no network interface ", quote(interface));
    }
    if (index != 0) {
        set(SOL_SOCKET, SO_BINDTOIFINDEX, index, "cannot listen only on " + quote(interface));
    }
    if (address.family == AF_INET6) {
        set(IPPROTO_IPV6, IPV6_V6ONLY, 1, "cannot listen only for IPv6");
    }
    if (address.is_multicast()) {
        set(SOL_SOCKET, SO_REUSEADDR, 1, "cannot share the multicast group's port");
    }
    set(SOL_UDP, UDP_GRO, 1, "cannot receive joined packets");

    // CAP_NET_ADMIN lifts the limit. Linux doubles the size, for its own bookkeeping.
    auto size = static_cast<int>(socket_buffer_for(description.format.frame_size));
    if (setsockopt(fd(), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) != 0) {
        set(SOL_SOCKET, SO_RCVBUF, size, "cannot size the socket's buffer");
    }
    socklen_t length = sizeof size;
    getsockopt(fd(), SOL_SOCKET, SO_RCVBUF, &size, &length);
    buffer_size_ = static_cast<size_t>(size / 2);

    const SocketAddress local = address.with_port(description.port);
    if (bind(fd(), &local.any, sizeof local) != 0) {
        const int error = errno;
        const std::string what =
            concat("cannot listen on ", address.text(), " port ", description.port);
        if (error == EADDRINUSE) {
            fail(GPUBUF_ERROR_BUSY, what, ": another program is using it");
        }
        if (error == EADDRNOTAVAIL) {
            fail(GPUBUF_ERROR_NO_DEVICE, what,
                 ": this machine has no such address; the c= line must say where the stream goes");
        }
        if (error == EINVAL && index == 0 && address.family == AF_INET6) {
            fail(GPUBUF_ERROR_INVALID, what, ": it is local to a link; name the `interface`");
        }
        fail_system(error, what);
    }
    if (address.is_multicast()) {
        join(description, index);
    }
}

// The assembler applies the filter too, so only a list of included senders is given to the network.
void Socket::join(const Description &description, unsigned interface) const {
    const bool is_v4 = description.address.family == AF_INET;
    const int level = is_v4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6};
    const sockaddr_storage group = description.address.with_port(0).storage;
    const auto ask = [&](int option, const auto &request) {
        if (setsockopt(fd(), level, option, &request, sizeof request) == 0) {
            return;
        }
        const int error = errno;
        const std::string what = "cannot join the multicast group " + description.address.text();
        if (error == ENODEV) {
            fail(GPUBUF_ERROR_NO_DEVICE, what, ": no route leads to it; name the `interface`");
        }
        fail_system(error, what);
    };
    set(level, is_v4 ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0, "cannot leave out other groups");
    if (!description.filter.includes) {
        return ask(MCAST_JOIN_GROUP, group_req{interface, group});
    }
    for (const Address &sender : description.filter.addresses) {
        if (sender.family == description.address.family) {
            ask(MCAST_JOIN_SOURCE_GROUP,
                group_source_req{interface, group, sender.with_port(0).storage});
        }
    }
}

void Socket::receive() {
    for (size_t i = 0; i < count_; ++i) { // the kernel has changed only these
        Message &message = messages_[i];
        message.vector = {message.bytes.data(), message.bytes.size()};
        msghdr &header = headers_[i].msg_hdr;
        header.msg_name = &message.sender;
        header.msg_namelen = sizeof message.sender;
        header.msg_iov = &message.vector;
        header.msg_iovlen = 1;
        header.msg_control = message.control.data();
        header.msg_controllen = message.control.size();
    }
    const int count = recvmmsg(fd(), headers_.data(), batch_size, MSG_DONTWAIT, nullptr);
    count_ = count < 0 && errno == EAGAIN ? 0 : checked(count, "cannot receive");
    next_ = offset_ = 0;
    for (size_t i = 0; i < count_; ++i) {
        int joined = 0;
        if (const cmsghdr *control = CMSG_FIRSTHDR(&headers_[i].msg_hdr);
            control != nullptr && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
            std::memcpy(&joined, CMSG_DATA(control), sizeof joined);
        }
        messages_[i].packet_size = joined > 0 ? static_cast<size_t>(joined) : headers_[i].msg_len;
    }
}

std::optional<Datagram> Socket::front() const noexcept {
    if (next_ == count_) {
        return std::nullopt;
    }
    const Message &message = messages_[next_];
    const size_t size = std::min(message.packet_size, headers_[next_].msg_len - offset_);
    static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
    return Datagram{Address::of(message.sender), message.sender.v4.sin_port,
                    Bytes{message.bytes}.subspan(offset_, size)};
}

void Socket::pop() noexcept {
    if ((offset_ += messages_[next_].packet_size) >= headers_[next_].msg_len) {
        ++next_;
        offset_ = 0;
    }
}

uint32_t Socket::drops() const noexcept {
    std::array<uint32_t, SK_MEMINFO_VARS> counts{};
    socklen_t size = sizeof counts;
    getsockopt(fd(), SOL_SOCKET, SO_MEMINFO, counts.data(), &size);
    return counts[SK_MEMINFO_DROPS];
}

} // namespace gpubuf::sources::rtp

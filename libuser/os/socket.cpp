// SPDX-License-Identifier: MIT
#include "os/socket.hpp"

#include "base/new_fd.hpp"
#include "os/thread.hpp"

#include <array>
#include <cstring>

#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace gpubuf::impl {
namespace {

struct Envelope {
    iovec bytes;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(max_passed_fds * sizeof(int))> control{};
    msghdr header{};

    Envelope(void *data, size_t size, size_t fd_count) noexcept : bytes{data, size} {
        header.msg_iov = &bytes;
        header.msg_iovlen = 1;
        header.msg_control = fd_count != 0 ? control.data() : nullptr;
        header.msg_controllen = fd_count != 0 ? CMSG_LEN(fd_count * sizeof(int)) : 0;
    }
};

// Trailing NULs would be part of an abstract name.
socklen_t length_of(const sockaddr_un &address) noexcept {
    return address.sun_path[0] != '\0'
               ? sizeof address
               : static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                        std::strlen(address.sun_path + 1));
}

// ppoll() fails if RLIMIT_NOFILE has been lowered below the number of fds, as sandboxes do after
// set-up. The caller then tries each fd at intervals, and a hang-up is looked for here.
bool poll_by_sleeping(std::span<pollfd> fds, const Deadline &deadline) noexcept {
    const timespec interval = *deadline.within(std::chrono::milliseconds{10}).remaining();
    nanosleep(&interval, nullptr);
    bool any = false;
    for (pollfd &one : fds) {
        char byte = 0;
        const bool hung_up = recv(one.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
        one.revents = static_cast<short>((one.events & POLLIN) | (hung_up ? POLLHUP : 0));
        any |= one.revents != 0;
    }
    return any && !deadline.passed();
}

} // namespace

PrivateFd make_socket() {
    return PrivateFd{[] {
        return adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                     "cannot make a socket");
    }};
}

sockaddr_un socket_address(const std::string &path) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    if (path.empty() || path.size() >= sizeof address.sun_path) {
        fail(GPUBUF_ERROR_INVALID, "a socket's path has 1 to ", sizeof address.sun_path - 1,
             " bytes, not ", path.size());
    }
    path.copy(address.sun_path, path.size());
    return address;
}

sockaddr_un abstract_address(std::string_view name) noexcept {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    name.copy(address.sun_path + 1, sizeof address.sun_path - 2);
    return address;
}

int try_bind(const PrivateFd &socket, const sockaddr_un &address) noexcept {
    const auto *generic = reinterpret_cast<const sockaddr *>(&address);
    return bind(socket.get(), generic, length_of(address)) == 0 ? 0 : errno;
}

int try_connect(const PrivateFd &socket, const sockaddr_un &address) noexcept {
    const auto *generic = reinterpret_cast<const sockaddr *>(&address);
    return connect(socket.get(), generic, length_of(address)) == 0 ? 0 : errno;
}

std::optional<ucred> peer_of(int socket) noexcept {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional{peer}
                                                                          : std::nullopt;
}

int send_bytes(int socket, const void *data, size_t size, std::span<const int> fds) noexcept {
    const NoCancel no_cancel;
    Envelope envelope{const_cast<void *>(data), size, fds.size()};
    if (cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header)) {
        rights->cmsg_len = CMSG_LEN(fds.size_bytes());
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    return sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

std::optional<Received> receive_bytes(int socket, void *data, size_t size,
                                      std::span<Fd> fds) noexcept {
    const NoCancel no_cancel;
    Envelope envelope{data, size, fds.size()};
    constexpr int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
    ssize_t length = recvmsg(socket, &envelope.header, flags);
    if (length < 0 && errno == ECONNRESET) { // comes ahead of what the peer sent before it closed
        length = recvmsg(socket, &envelope.header, flags);
    }
    if (length < 0) {
        return errno == EAGAIN || errno == EINTR ? std::nullopt : std::optional{Received{0, errno}};
    }

    Received received{static_cast<size_t>(length), 0};
    size_t count = 0;
    const cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        for (; CMSG_LEN((count + 1) * sizeof(int)) <= rights->cmsg_len; ++count) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(rights) + count * sizeof fd, sizeof fd);
            fds[count] = adopt(fd);
            received.error = fds[count] ? received.error : errno;
        }
    }
    // There was room in the message for more, so it is the process that had no room.
    if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 && count < fds.size()) {
        received.error = EMFILE;
    }
    return received;
}

bool poll_until(std::span<pollfd> fds, const Deadline &deadline) noexcept {
    for (;;) {
        const auto left = deadline.remaining();
        const int ready = ppoll(fds.data(), fds.size(), left ? &*left : nullptr, nullptr);
        if (ready >= 0) {
            return ready > 0;
        }
        if (errno != EINTR) {
            return poll_by_sleeping(fds, deadline);
        }
    }
}

PollableFlag::PollableFlag()
    : fd_{[] { return adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"); }} {}

void PollableFlag::raise() noexcept {
    const NoCancel no_cancel;
    raised_ = true;
    eventfd_write(fd(), 1);
}

void PollableFlag::lower() noexcept {
    const NoCancel no_cancel;
    raised_ = false;
    eventfd_t count = 0;
    eventfd_read(fd(), &count);
}

Readiness::Readiness()
    : epoll_{[] { return adopt(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll"); }} {
    watch(flag.fd());
}

void Readiness::watch(int watched) const {
    epoll_event event{.events = EPOLLIN, .data = {}};
    checked(epoll_ctl(fd(), EPOLL_CTL_ADD, watched, &event), "cannot make the reader's fd");
}

void Readiness::unwatch(int watched) const noexcept {
    epoll_ctl(fd(), EPOLL_CTL_DEL, watched, nullptr);
}

} // namespace gpubuf::impl

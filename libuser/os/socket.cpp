// SPDX-License-Identifier: MIT
#include "os/socket.hpp"

#include "os/error.hpp"

#include <array>
#include <cstring>

#include <sys/eventfd.h>
#include <sys/socket.h>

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

} // namespace

PrivateFd make_socket() {
    return PrivateFd{[] {
        return Fd{checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                          "cannot make a socket")};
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

int try_connect(const PrivateFd &socket, const sockaddr_un &address) noexcept {
    const auto *generic = reinterpret_cast<const sockaddr *>(&address);
    return connect(socket.get(), generic, sizeof address) == 0 ? 0 : errno;
}

bool send_bytes(int socket, const void *data, size_t size, std::span<const int> fds) noexcept {
    Envelope envelope{const_cast<void *>(data), size, fds.size()};
    if (cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header)) {
        rights->cmsg_len = CMSG_LEN(fds.size_bytes());
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    return sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

std::optional<size_t> receive_bytes(int socket, void *data, size_t size,
                                    std::span<Fd> fds) noexcept {
    Envelope envelope{data, size, fds.size()};
    constexpr int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
    ssize_t length = recvmsg(socket, &envelope.header, flags);
    if (length < 0 && errno == ECONNRESET) { // comes ahead of what the peer sent before it closed
        length = recvmsg(socket, &envelope.header, flags);
    }
    if (length < 0) {
        return errno == EAGAIN || errno == EINTR ? std::nullopt : std::optional<size_t>{0};
    }

    const cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; ++i) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
            fds[i] = Fd{fd};
        }
    }
    return static_cast<size_t>(length);
}

bool poll_until(std::span<pollfd> fds, const Deadline &deadline) noexcept {
    for (;;) {
        const auto left = deadline.remaining();
        const int ready = ppoll(fds.data(), fds.size(), left ? &*left : nullptr, nullptr);
        if (ready >= 0 || errno != EINTR) {
            return ready > 0;
        }
    }
}

PollableFlag::PollableFlag()
    : fd_{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")} {}

void PollableFlag::raise() const noexcept {
    eventfd_write(fd(), 1);
}

void PollableFlag::lower() const noexcept {
    eventfd_t count = 0;
    eventfd_read(fd(), &count);
}

} // namespace gpubuf::impl

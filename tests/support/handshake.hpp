// SPDX-License-Identifier: MIT
// Either side of a ring's socket, by hand.
#pragma once

#include <cstring>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "ring/shared/protocol.hpp"

#include "frames.hpp"

namespace test {

inline Fd socket_at(const std::string &path,
                    int (*bind_or_connect)(int, const sockaddr *, socklen_t)) {
    Fd fd{socket(AF_UNIX, SOCK_SEQPACKET, 0)};
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    assert_return_code(
        bind_or_connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address), errno);
    return fd;
}

/// A read that waits can miss a message that is sent just before a hang-up.
inline void wait_for_answer(const Fd &socket) {
    pollfd answered{socket, POLLIN, 0};
    assert_int_equal(poll(&answered, 1, -1), 1);
}

// The handshake's first half, by hand, with the words that must never change.
struct Handshake {
    static constexpr uint64_t magic = 0x667562757067;

    Fd socket;
    std::array<uint64_t, 128> answer{};
    ssize_t length = 0;
    std::array<int, 3> fds{-1, -1, -1}; // the frames, the control block and the metadata

    explicit Handshake(const std::string &path, uint64_t version = gpubuf::impl::protocol_version)
        : socket{socket_at(path, connect)} {
        const std::array hello{magic, version};
        assert_int_equal(write(socket, hello.data(), sizeof hello), sizeof hello);
        iovec bytes{answer.data(), sizeof answer};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {};
        msghdr header{nullptr, 0, &bytes, 1, control, sizeof control, 0};
        wait_for_answer(socket);
        length = recvmsg(socket, &header, 0);
        assert_true(length > 0);
        if (const cmsghdr *rights = CMSG_FIRSTHDR(&header)) {
            std::memcpy(fds.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
        }
    }
};

/// A writer that passes on a real ring's offer, after a test has changed it.
struct Forgery {
    std::string path;
    gpubuf::impl::Offer offer;
    size_t length = 0;
    std::array<int, 2> fds{};

    explicit Forgery(const std::string &real_path) : path{real_path + "-forged"} {
        const Handshake real{real_path};
        std::memcpy(static_cast<void *>(&offer), real.answer.data(), sizeof offer);
        length = static_cast<size_t>(real.length);
        fds = {real.fds[0], real.fds[1]};
    }

    [[nodiscard]] gpubuf::Reader join(const gpubuf::ReaderOptions &options = {}) const {
        unlink(path.c_str());
        const Fd listener = socket_at(path, bind);
        assert_return_code(listen(listener, 1), errno);
        const std::jthread writer{[&] { answer(Fd{accept(listener, nullptr, nullptr)}); }};
        return gpubuf::Reader{path, options};
    }

    void assert_refused() const {
        assert_error(GPUBUF_ERROR_PROTOCOL, "a broken one", [this] { (void)join(); });
    }

private:
    void answer(const Fd &socket) const {
        std::vector<char> message(std::max(length, sizeof offer));
        std::memcpy(message.data(), &offer, sizeof offer);
        iovec bytes{message.data(), length};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {};
        const msghdr header{nullptr, 0, &bytes, 1, control, sizeof control, 0};
        cmsghdr *rights = CMSG_FIRSTHDR(&header);
        *rights = {CMSG_LEN(sizeof fds), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(CMSG_DATA(rights), fds.data(), sizeof fds);
        assert_int_equal(sendmsg(socket, &header, 0), length);
        const gpubuf::impl::Reply reply;
        send(socket, &reply, sizeof reply, MSG_NOSIGNAL);
    }
};

} // namespace test

// SPDX-License-Identifier: MIT
#include "ring/socket/dial.hpp"

#include "base/error.hpp"
#include "ring/socket/offer.hpp"

#include <cstring>

namespace gpubuf::impl {

void check_verdict(const Verdict &verdict) {
    if (const uint64_t version = verdict.writer.version; version != protocol_version) {
        fail(GPUBUF_ERROR_PROTOCOL, "its writer has protocol version ", version,
             ", and this library ", protocol_version, "; upgrade gpubuf in ",
             version < protocol_version ? "the writer" : "this program");
    }
    switch (verdict.code) {
    case Verdict::not_allowed:
        fail(GPUBUF_ERROR_PERMISSION, "its writer refuses this user; have it share with a group");
    case Verdict::out_of_fds:
        fail(GPUBUF_ERROR_LIMIT, "its writer has too many open files to take more readers; raise "
                                 "the writer's ulimit -n (RLIMIT_NOFILE)");
    case Verdict::full:
        fail(GPUBUF_ERROR_LIMIT, "the ring has its ", GPUBUF_MAX_READERS,
             " readers already; wait for one to leave");
    case Verdict::unlike_group:
        fail(GPUBUF_ERROR_INVALID,
             "a group's members must all have the same mode, and all or none be early");
    default:
        return;
    }
}

PrivateFd connect_to(const sockaddr_un &address) {
    PrivateFd socket = make_socket();
    switch (const int error = try_connect(socket, address)) {
    case 0:
        return socket;
    case ENOENT:
    case ECONNREFUSED:
        fail(GPUBUF_ERROR_NO_WRITER, "no writer is running there; start it first");
    case EACCES:
        fail(GPUBUF_ERROR_PERMISSION, "this user may not; have the writer share it with a group");
    case EAGAIN: // its backlog is full
        fail(GPUBUF_ERROR_TIMEOUT, "its writer takes no connections; it may be stopped");
    case EPROTOTYPE:
        fail_garbled();
    default:
        fail_system(error, "cannot connect");
    }
}

// A writer that refuses may have closed already, so the answer is read even if sending fails.
void exchange(const PrivateFd &socket, std::span<const std::byte> question,
              std::span<std::byte> answer, Patience patience, std::span<Fd> fds) {
    const int error = send_bytes(socket.get(), question.data(), question.size());
    if (error != 0 && error != EPIPE && error != ECONNRESET && error != ENOTCONN) {
        fail_system(error, "cannot send to its writer");
    }
    const Deadline deadline = Deadline{GPUBUF_FOREVER}.within(patience.limit);
    std::array polled{pollfd{socket.get(), POLLIN, 0}, pollfd{patience.cancel_fd, POLLIN, 0}};
    std::optional<Received> received;
    while (!(received = receive_bytes(socket.get(), answer.data(), answer.size(), fds))) {
        if (deadline.passed() || polled[1].revents != 0) {
            fail(GPUBUF_ERROR_TIMEOUT, "its writer gave no answer in ",
                 patience.limit.count() / 1000,
                 " s; it may be stopped, or past its ulimit -n (RLIMIT_NOFILE)");
        }
        poll_until(std::span{polled}.first(patience.cancel_fd >= 0 ? 2 : 1), deadline);
    }
    // Linux finds the queue empty and then checks for a hang-up. A writer can answer and close
    // between the two, and the answer is then still in the queue.
    if (received->length == 0 && received->error == 0) {
        received =
            receive_bytes(socket.get(), answer.data(), answer.size(), fds).value_or(*received);
    }
    if (received->error != 0) {
        fail_system(received->error, "cannot receive its writer's answer");
    }
    if (received->length == 0) {
        fail(GPUBUF_ERROR_NO_WRITER, "its writer has just ended");
    }
    Verdict verdict;
    std::memcpy(static_cast<void *>(&verdict), answer.data(), sizeof verdict);
    if (received->length >= sizeof verdict && verdict.writer.magic == protocol_magic) {
        check_verdict(verdict);
        if (verdict.code == Verdict::accepted && received->length == answer.size()) {
            return;
        }
    }
    fail_garbled();
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "ring/dial.hpp"

#include "os/error.hpp"
#include "ring/offer.hpp"

namespace gpubuf::impl {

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
    case EPROTOTYPE:
        fail_garbled();
    default:
        fail_system(error, "cannot connect");
    }
}

// A writer that refuses may have closed already, so the answer is read even if sending fails.
size_t exchange(const PrivateFd &socket, std::span<const std::byte> question,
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
            fail(GPUBUF_ERROR_TIMEOUT, "its writer gave no answer in ", patience.limit.count(),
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
    if (received->length < sizeof(Verdict)) {
        fail_garbled();
    }
    return received->length;
}

bool is_from_version_1(const Verdict &verdict) noexcept {
    return verdict.writer.magic == protocol_magic && verdict.writer.version == 1 &&
           verdict.code == Verdict::wrong_version;
}

void require_accepted(const Reply &reply) {
    const Verdict &verdict = reply.verdict;
    if (verdict.writer.magic != protocol_magic) {
        fail_garbled();
    }
    if (verdict.writer.version == 0 || verdict.writer.version > protocol_version ||
        verdict.code == Verdict::wrong_version) {
        fail(GPUBUF_ERROR_PROTOCOL, "its writer speaks protocol version ", verdict.writer.version,
             ", and this library ", protocol_version, "; use one release of gpubuf for both");
    }
    if (verdict.code == Verdict::not_allowed) {
        fail(GPUBUF_ERROR_PERMISSION, "its writer refuses this user; have it share with a group");
    }
    if (verdict.code == Verdict::full && reply.admission.reader_id != 0) {
        fail(GPUBUF_ERROR_LIMIT, "its writer has too many open files to take more readers; raise "
                                 "the writer's ulimit -n (RLIMIT_NOFILE)");
    }
    if (verdict.code == Verdict::full) {
        fail_full();
    }
}

void fail_full() {
    fail(GPUBUF_ERROR_LIMIT, "the ring has its ", GPUBUF_MAX_READERS,
         " readers already; wait for one to leave");
}

} // namespace gpubuf::impl

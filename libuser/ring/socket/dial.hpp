// SPDX-License-Identifier: MIT
// Putting a question to a ring's writer, through its socket.
#pragma once

#include "os/socket.hpp"
#include "ring/shared/protocol.hpp"

namespace gpubuf::impl {

/// Throws GPUBUF_ERROR_NO_WRITER if nothing listens there.
PrivateFd connect_to(const sockaddr_un &address);

struct Patience {
    std::chrono::milliseconds limit;
    int cancel_fd = -1; // the wait also ends when this is readable
};

/// Sends one message, and receives one that fills `answer` and starts with a Verdict. Throws the
/// reason for a refusal, or GPUBUF_ERROR_TIMEOUT if no answer comes.
void exchange(const PrivateFd &socket, std::span<const std::byte> question,
              std::span<std::byte> answer, Patience patience, std::span<Fd> fds);

template <class Answer, class Question>
Answer ask(const PrivateFd &socket, const Question &question, Patience patience,
           std::span<Fd> fds = {}) {
    Answer answer;
    exchange(socket, std::as_bytes(std::span{&question, 1}),
             std::as_writable_bytes(std::span{&answer, 1}), patience, fds);
    return answer;
}

/// Throws unless the writer has accepted.
void check_verdict(const Verdict &verdict);

} // namespace gpubuf::impl

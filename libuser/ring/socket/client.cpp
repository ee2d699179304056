// SPDX-License-Identifier: MIT
#include "ring/socket/client.hpp"

#include "base/new_fd.hpp"
#include "cuda/word_wait.hpp"
#include "ring/socket/dial.hpp"
#include "ring/socket/offer.hpp"
#include "ring/writer/writer.hpp"

#include <thread>

namespace gpubuf::impl {
namespace {

constexpr std::chrono::milliseconds answer_limit{10'000};
constexpr std::chrono::milliseconds least_answer_time{250}; // however short the caller's wait is
constexpr std::chrono::milliseconds shortest_redial_delay{2};
constexpr std::chrono::milliseconds longest_redial_delay{20};

// A new socket refuses its group for a moment, until its writer has changed its mode.
constexpr int most_refusals = 10;

// Before joining, so that the writer does not have to wait for it.
void prepare_gpu(const RingMemory &memory, const gpubuf_reader_options &options) {
    if (options.gpu != GPUBUF_NO_GPU) {
        (void)memory.buffer->device(options.gpu);
        if (audience_of(options) == Audience::early && memory.progress && options.spin_ns != 0) {
            cuda::prepare_word_wait(cuda::Context::primary(options.gpu));
        }
    }
}

Join request_for(const gpubuf_reader_options &options) noexcept {
    Join request{static_cast<uint32_t>(options.mode), audience_of(options)};
    or_empty(options.name).copy(request.name.data(), request.name.size() - 1);
    or_empty(options.group).copy(request.group.data(), request.group.size() - 1);
    return request;
}

Subscription join(const std::string &path, const gpubuf_reader_options &options,
                  Patience patience) {
    PrivateFd socket = connect_to(socket_address(path));
    OfferedFds fds;
    const auto offer = ask<Offer>(socket, Hello{}, patience, fds);
    auto memory = map_offer(offer, std::move(fds));
    prepare_gpu(*memory, options);

    const Admission admission = ask<Reply>(socket, request_for(options), patience).admission;
    if (admission.reader_id >= GPUBUF_MAX_READERS) {
        fail_garbled();
    }
    return {std::move(memory), admission, std::move(socket)};
}

[[noreturn]] void fail_to_read(const std::string &path, gpubuf_status code, const char *cause) {
    fail(code, "cannot read the ring at ", quote(path), ": ", cause);
}

} // namespace

Subscription join_here(const std::shared_ptr<Writer> &writer,
                       const gpubuf_reader_options &options) {
    prepare_gpu(*writer->memory(), options);

    // These carry only wake-up bytes, so a fork between the two does no harm.
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "cannot make a socket for the reader");
    std::array fds{Fd{ends[0]}, Fd{ends[1]}};
    for (Fd &fd : fds) {
        fd = adopt(fd.release(), "cannot make a socket for the reader");
    }
    PrivateFd writers_end{[&fds] { return std::move(fds[0]); }};
    PrivateFd readers_end{[&fds] { return std::move(fds[1]); }};

    Admission admission{};
    check_verdict({.code = writer->join({request_for(options), getpid()}, writers_end,
                                        [&](const Admission &given) { admission = given; })});
    return {writer->memory(), admission, std::move(readers_end), writer};
}

Subscription join_shared(const std::string &path, const gpubuf_reader_options &options) {
    if (options.wait_ns == 0) {
        try {
            return join(path, options, {answer_limit});
        } catch (const Error &failure) {
            fail_to_read(path, failure.code(), failure.what());
        }
    }

    const Deadline deadline{options.wait_ns};
    for (Redial redial;;) {
        if (auto subscription = redial.attempt(path, options, -1, deadline)) {
            return std::move(*subscription);
        }
        if (deadline.passed() && !redial.is_refused()) {
            fail_to_read(path, GPUBUF_ERROR_TIMEOUT,
                         redial.is_unanswered() ? "its writer gave no answer in time; it may be "
                                                  "stopped, or past its ulimit -n (RLIMIT_NOFILE)"
                                                : "no writer started there in time");
        }
        std::this_thread::sleep_for(redial.delay());
    }
}

std::optional<Subscription> Redial::attempt(const std::string &path,
                                            const gpubuf_reader_options &options, int cancel_fd,
                                            const Deadline &deadline) {
    delay_ = std::clamp(delay_ * 2, shortest_redial_delay, longest_redial_delay);
    try {
        const std::chrono::nanoseconds left{deadline.within(answer_limit).remaining_ns()};
        return join(
            path, options,
            {std::max(std::chrono::ceil<std::chrono::milliseconds>(left), least_answer_time),
             cancel_fd});
    } catch (const Error &failure) {
        const gpubuf_status code = failure.code();
        unanswered_ = code == GPUBUF_ERROR_TIMEOUT;
        refusals_ = code == GPUBUF_ERROR_PERMISSION ? refusals_ + 1 : 0;
        if (code != GPUBUF_ERROR_NO_WRITER && code != GPUBUF_ERROR_TIMEOUT &&
            (refusals_ == 0 || refusals_ > most_refusals)) {
            fail_to_read(path, code, failure.what());
        }
        return std::nullopt;
    }
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "ring/client.hpp"

#include "cuda/word_wait.hpp"
#include "os/new_fd.hpp"
#include "ring/dial.hpp"
#include "ring/offer.hpp"
#include "ring/writer.hpp"

#include <cstring>
#include <thread>

namespace gpubuf::impl {
namespace {

constexpr std::chrono::seconds answer_limit{10};
constexpr std::chrono::milliseconds shortest_redial_delay{2};
constexpr std::chrono::milliseconds longest_redial_delay{20};

// A new socket refuses its group for a moment, until its writer has changed its mode.
constexpr int most_refusals = 10;

// An answer to either question, with zeros past its end. A refusal is a Reply.
struct Answer {
    OfferV2 bytes;
    size_t length = 0;

    [[nodiscard]] const Verdict &verdict() const noexcept { return bytes.ring.verdict; }

    [[nodiscard]] Reply reply() const noexcept {
        Reply reply;
        std::memcpy(static_cast<void *>(&reply), &bytes, sizeof reply);
        return reply;
    }

    /// Only a version 2 message may be longer than this library knows.
    void require(size_t size_in_version_1, size_t size_in_version_2) const {
        require_accepted(reply());
        const bool whole = verdict().writer.version == 1 ? length == size_in_version_1
                                                         : length >= size_in_version_2;
        if (!whole || verdict().code != Verdict::accepted) {
            fail_garbled();
        }
    }
};

template <class Question>
Answer ask(const PrivateFd &socket, const Question &question, int cancel_fd,
           std::span<Fd> fds = {}) {
    Answer answer;
    answer.length = exchange(socket, std::as_bytes(std::span{&question, 1}),
                             std::as_writable_bytes(std::span{&answer.bytes, 1}),
                             {answer_limit, cancel_fd}, fds);
    return answer;
}

OfferV2 ask_for_offer(const std::string &path, int cancel_fd, PrivateFd &socket, OfferedFds &fds) {
    const sockaddr_un address = socket_address(path);
    socket = connect_to(address);
    Answer answer = ask(socket, Hello{.version = protocol_version}, cancel_fd, fds);
    if (is_from_version_1(answer.verdict())) {
        fds = {};
        socket = {}; // first, so that this needs no more fds than the first try did
        socket = connect_to(address);
        answer = ask(socket, Hello{.version = 1}, cancel_fd, fds);
    }
    answer.require(sizeof(Offer), sizeof(OfferV2));
    if (const uint64_t unknown = answer.bytes.required & ~known_features; unknown != 0) {
        fail(GPUBUF_ERROR_PROTOCOL, "it needs protocol version 2 features (", hex_text(unknown),
             ") that are newer than libgpubuf " GPUBUF_VERSION "; upgrade the reader");
    }
    return answer.bytes;
}

// Before joining, so that the writer does not have to wait for it.
void prepare_gpu(const RingMemory &memory, const gpubuf_reader_options &options) {
    if (options.gpu != GPUBUF_NO_GPU) {
        (void)memory.buffer->device(options.gpu);
        if (audience_of(options) == Audience::early && memory.progress) {
            cuda::prepare_word_wait(cuda::Context::primary(options.gpu));
        }
    }
}

std::array<char, GPUBUF_MAX_NAME_SIZE> name_of(const gpubuf_reader_options &options) noexcept {
    std::array<char, GPUBUF_MAX_NAME_SIZE> name{};
    std::string_view{options.name != nullptr ? options.name : ""}.copy(name.data(),
                                                                       name.size() - 1);
    return name;
}

Subscription join(const std::string &path, const gpubuf_reader_options &options, int cancel_fd) {
    PrivateFd socket;
    OfferedFds fds;
    const OfferV2 offer = ask_for_offer(path, cancel_fd, socket, fds);
    const bool early = audience_of(options) == Audience::early;
    if (early && (offer.features & feature_early) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its writer is too old to serve an early reader; upgrade "
                                       "the writer to gpubuf 0.2, or read whole frames");
    }
    auto memory = map_offer(offer, std::move(fds));
    prepare_gpu(*memory, options);

    const uint64_t unused = early ? 0 : uint64_t{feature_early};
    const JoinV2 request{{static_cast<uint64_t>(options.mode)},
                         offer.features & known_features & ~unused,
                         name_of(options)};
    const Answer answer = offer.ring.verdict.writer.version == 1
                              ? ask(socket, request.join, cancel_fd)
                              : ask(socket, request, cancel_fd);
    answer.require(sizeof(Reply), sizeof(Reply));
    const Admission admission = answer.reply().admission;
    if (admission.reader_id >= GPUBUF_MAX_READERS) {
        fail_garbled();
    }
    return {std::move(memory), admission, (request.features & feature_skipping) != 0,
            std::move(socket)};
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

    const ReaderProfile profile{.mode = static_cast<gpubuf_read_mode>(options.mode),
                                .audience = audience_of(options),
                                .pid = getpid(),
                                .name = name_of(options),
                                .has_cursor = true,
                                .skippable = writer->skips_readers()};
    const auto admission = writer->join(profile, writers_end);
    if (!admission) {
        fail_full();
    }
    return {writer->memory(), *admission, profile.skippable, std::move(readers_end), writer};
}

Subscription join_shared(const std::string &path, const gpubuf_reader_options &options) {
    if (options.wait_ns == 0) {
        try {
            return join(path, options, -1);
        } catch (const Failure &failure) {
            fail_to_read(path, failure.code(), failure.what());
        }
    }

    const Deadline deadline{options.wait_ns};
    for (Redial redial;;) {
        if (auto subscription = redial.attempt(path, options, -1)) {
            return std::move(*subscription);
        }
        if (deadline.passed() && !redial.is_refused()) {
            fail_to_read(path, GPUBUF_ERROR_TIMEOUT, "no writer started there in time");
        }
        std::this_thread::sleep_for(redial.delay());
    }
}

std::optional<Subscription> Redial::attempt(const std::string &path,
                                            const gpubuf_reader_options &options, int cancel_fd) {
    delay_ = std::clamp(delay_ * 2, shortest_redial_delay, longest_redial_delay);
    try {
        return join(path, options, cancel_fd);
    } catch (const Failure &failure) {
        const gpubuf_status code = failure.code();
        refusals_ = code == GPUBUF_ERROR_PERMISSION ? refusals_ + 1 : 0;
        if (code != GPUBUF_ERROR_NO_WRITER && code != GPUBUF_ERROR_TIMEOUT &&
            (refusals_ == 0 || refusals_ > most_refusals)) {
            fail_to_read(path, code, failure.what());
        }
        return std::nullopt;
    }
}

} // namespace gpubuf::impl

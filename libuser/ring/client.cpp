// SPDX-License-Identifier: MIT
#include "ring/client.hpp"

#include "cuda/word_wait.hpp"
#include "os/new_fd.hpp"
#include "ring/offer.hpp"
#include "ring/writer.hpp"

#include <cstring>

#include <sys/socket.h>

namespace gpubuf::impl {
namespace {

constexpr std::chrono::seconds answer_limit{10};

[[noreturn]] void fail_full() {
    fail(GPUBUF_ERROR_LIMIT, "the ring has its ", GPUBUF_MAX_READERS,
         " readers already; wait for one to leave");
}

PrivateFd connect_to(const std::string &path) {
    PrivateFd socket = make_socket();
    switch (const int error = try_connect(socket, socket_address(path))) {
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

    [[nodiscard]] bool asks_for_version_1() const noexcept {
        return verdict().writer.magic == protocol_magic && verdict().writer.version == 1 &&
               verdict().code == Verdict::wrong_version;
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

// A writer that refuses may have closed already, so the answer is read even if sending fails.
template <class Question>
Answer ask(const PrivateFd &socket, const Question &question, std::span<Fd> fds = {}) {
    const int error = send_bytes(socket.get(), &question, sizeof question);
    if (error != 0 && error != EPIPE && error != ECONNRESET && error != ENOTCONN) {
        fail_system(error, "cannot send to its writer");
    }
    const Deadline deadline = Deadline{GPUBUF_FOREVER}.within(answer_limit);
    Answer answer;
    std::optional<Received> received;
    while (!(received = receive_bytes(socket.get(), &answer.bytes, sizeof answer.bytes, fds))) {
        if (deadline.passed()) {
            fail(GPUBUF_ERROR_TIMEOUT, "its writer gave no answer in ", answer_limit.count(),
                 " s; it may be stopped, or past its ulimit -n (RLIMIT_NOFILE)");
        }
        pollfd readable{socket.get(), POLLIN, 0};
        poll_until({&readable, 1}, deadline);
    }
    if (received->error != 0) {
        fail_system(received->error, "cannot receive its writer's answer");
    }

    answer.length = received->length;
    if (answer.length == 0) {
        fail(GPUBUF_ERROR_NO_WRITER, "its writer has just ended");
    }
    if (answer.length < sizeof(Verdict)) {
        fail_garbled();
    }
    return answer;
}

OfferV2 ask_for_offer(const std::string &path, PrivateFd &socket, OfferedFds &fds) {
    socket = connect_to(path);
    Answer answer = ask(socket, Hello{.version = protocol_version}, fds);
    if (answer.asks_for_version_1()) {
        fds = {};
        socket = {}; // first, so that this needs no more fds than the first try did
        socket = connect_to(path);
        answer = ask(socket, Hello{.version = 1}, fds);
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

Subscription join(const std::string &path, const gpubuf_reader_options &options) {
    PrivateFd socket;
    OfferedFds fds;
    const OfferV2 offer = ask_for_offer(path, socket, fds);
    const bool early = audience_of(options) == Audience::early;
    if (early && (offer.features & feature_early) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its writer is too old to serve an early reader; upgrade "
                                       "the writer to gpubuf 0.2, or read whole frames");
    }
    auto memory = map_offer(offer, std::move(fds));
    prepare_gpu(*memory, options);

    const uint64_t unused = early ? 0 : uint64_t{feature_early};
    const JoinV2 request{{static_cast<uint64_t>(options.mode)},
                         offer.features & known_features & ~unused};
    const Answer answer =
        offer.ring.verdict.writer.version == 1 ? ask(socket, request.join) : ask(socket, request);
    answer.require(sizeof(Reply), sizeof(Reply));
    const Admission admission = answer.reply().admission;
    if (admission.reader_id >= GPUBUF_MAX_READERS) {
        fail_garbled();
    }
    return {std::move(memory), admission, std::move(socket)};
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

    const auto admission = writer->join(static_cast<gpubuf_read_mode>(options.mode),
                                        audience_of(options), writers_end);
    if (!admission) {
        fail_full();
    }
    return {writer->memory(), *admission, std::move(readers_end), writer};
}

Subscription join_shared(const std::string &path, const gpubuf_reader_options &options) {
    try {
        return join(path, options);
    } catch (const Failure &failure) {
        fail(failure.code(), "cannot read the ring at ", quote(path), ": ", failure.what());
    }
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "ring/client.hpp"

#include "format/format.hpp"
#include "memory/room.hpp"
#include "os/error.hpp"
#include "os/socket.hpp"
#include "ring/protocol.hpp"
#include "ring/writer.hpp"

#include <cstring>
#include <map>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

namespace gpubuf::impl {
namespace {

constexpr std::chrono::seconds answer_limit{10};

[[noreturn]] void fail_garbled() {
    fail(GPUBUF_ERROR_PROTOCOL, "what answers there is no gpubuf ring, or a broken one");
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
    if (verdict.writer.version != protocol_version || verdict.code == Verdict::wrong_version) {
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

// A writer that refuses may have closed already, so the answer is read even if sending fails.
template <class Answer, class Question>
Answer ask(const PrivateFd &socket, const Question &question, std::span<Fd> fds = {}) {
    const int error = send_bytes(socket.get(), &question, sizeof question);
    if (error != 0 && error != EPIPE && error != ECONNRESET && error != ENOTCONN) {
        fail_system(error, "cannot send to its writer");
    }
    const Deadline deadline = Deadline{GPUBUF_FOREVER}.within(answer_limit);
    Answer answer;
    std::optional<Received> received;
    while (!(received = receive_bytes(socket.get(), &answer, sizeof answer, fds))) {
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

    const size_t length = received->length;
    if (length == 0) {
        fail(GPUBUF_ERROR_NO_WRITER, "its writer has just ended");
    }
    if (length < sizeof(Verdict)) {
        fail_garbled();
    }
    Reply refusal; // which is the answer to either question
    std::memcpy(static_cast<void *>(&refusal), &answer, sizeof refusal);
    require_accepted(refusal);
    if (length != sizeof answer || answer.verdict.code != Verdict::accepted) {
        fail_garbled();
    }
    return answer;
}

// Whether `size` bytes can be mapped, and are there to stay: a mapping past the end would raise
// SIGBUS. Of the files that cannot be sealed only a dma-buf will do, and only for the frames.
bool can_map(const Fd &fd, uint64_t size, bool to_write) {
    struct stat file {};
    const int access = fcntl(fd.get(), F_GETFL) & (O_ACCMODE | O_PATH);
    if (fstat(fd.get(), &file) != 0 || std::cmp_less(file.st_size, size) ||
        (access != O_RDWR && (to_write || access != O_RDONLY))) {
        return false;
    }
    if (const int seals = fcntl(fd.get(), F_GET_SEALS); seals >= 0) {
        return (seals & F_SEAL_SHRINK) != 0 &&
               !(to_write && (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) != 0);
    }
    struct statfs system {};
    return !to_write && fstatfs(fd.get(), &system) == 0 && system.f_type == DMA_BUF_MAGIC;
}

// A sound writer has filled its frames. Faulting in holes would allocate them, at this process's
// cost, and a writer can offer terabytes of those.
bool has_holes(const Fd &fd) {
    constexpr int block_size = 512;
    struct stat file {};
    return fstat(fd.get(), &file) != 0 || file.st_blocks < file.st_size / block_size;
}

void check_offer(const Offer &offer, const Fd &frames, const Fd &control) {
    const bool sound =
        offer.slot_count != 0 && offer.slot_count <= GPUBUF_MAX_SLOTS &&
        offer.mapped_size <= SIZE_MAX && offer.stride <= offer.mapped_size / offer.slot_count &&
        offer.stride % page_size() == 0 && offer.format.frame_size <= offer.stride &&
        offer.segment_size != 0 && offer.segment_size <= offer.mapped_size &&
        offer.backend >= GPUBUF_BACKEND_MODULE && offer.backend <= GPUBUF_BACKEND_PAGES &&
        can_map(frames, offer.mapped_size, false) &&
        can_map(control, Control::size_for(static_cast<size_t>(offer.slot_count)), true);
    if (!sound) {
        fail_garbled();
    }
    try {
        check_format(offer.format);
    } catch (const Failure &) {
        fail_garbled();
    }
}

std::shared_ptr<const RingMemory> map_ring(const Offer &offer, Fd frames, const Fd &control) {
    const auto slot_count = static_cast<size_t>(offer.slot_count);
    const auto stride = static_cast<size_t>(offer.stride);
    const auto segment_size = static_cast<size_t>(offer.segment_size);
    Mapping mapping{frames, static_cast<size_t>(offer.mapped_size), PROT_READ};
    if (!has_holes(frames)) {
        const Claim page_tables{0, mapping.size()};
        mapping.prefault();
    }

    Memory memory{.backend = static_cast<gpubuf_backend>(offer.backend),
                  .fd = std::move(frames),
                  .mapping = std::move(mapping),
                  .segment_size = segment_size,
                  .segment_count = round_up(slot_count * stride, segment_size) / segment_size,
                  .node = offer.node,
                  .id = offer.id,
                  .borrowed = true};
    return std::make_shared<const RingMemory>(
        RingMemory{.format = offer.format,
                   .stride = stride,
                   .buffer = std::make_shared<const Buffer>(std::move(memory), slot_count * stride),
                   .control = {control, slot_count}});
}

// The rings that this process has mapped, so that all its readers of one share one registration.
struct MappedRings {
    std::mutex mutex;
    std::map<FileId, std::weak_ptr<const RingMemory>> by_control_file;
};

std::shared_ptr<const RingMemory> find_or_map(const Offer &offer, Fd frames, const Fd &control) {
    auto &rings = of_this_process<MappedRings>();
    const std::lock_guard lock{rings.mutex};
    std::erase_if(rings.by_control_file, [](const auto &ring) { return ring.second.expired(); });

    auto &known = rings.by_control_file[file_id(control)];
    auto memory = known.lock();
    if (!memory || memory->buffer->was_reset()) {
        known = memory = map_ring(offer, std::move(frames), control);
    }
    return memory;
}

Subscription join(const std::string &path, const gpubuf_reader_options &options) {
    PrivateFd socket = connect_to(path);
    std::array<Fd, max_passed_fds> fds;
    const auto offer = ask<Offer>(socket, Hello{}, fds);
    check_offer(offer, fds[0], fds[1]);
    auto memory = find_or_map(offer, std::move(fds[0]), fds[1]);
    if (options.gpu != GPUBUF_NO_GPU) {
        (void)memory->buffer->device(options.gpu);
    }

    const auto reply = ask<Reply>(socket, Join{static_cast<uint64_t>(options.mode)});
    if (reply.admission.reader_id >= GPUBUF_MAX_READERS) {
        fail_garbled();
    }
    return {std::move(memory), reply.admission, std::move(socket)};
}

} // namespace

Subscription join_shared(const std::string &path, const gpubuf_reader_options &options) {
    try {
        return join(path, options);
    } catch (const Failure &failure) {
        fail(failure.code(), "cannot read the ring at ", quote(path), ": ", failure.what());
    }
}

} // namespace gpubuf::impl

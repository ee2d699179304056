// SPDX-License-Identifier: MIT
// For the ring's fuzzers: the other side of its socket, by hand, and what a sound ring does.
#pragma once

#include "fuzz.hpp"

#include "ring/shared/protocol.hpp"

#include <gpubuf/gpubuf.hpp>

#include <cstring>
#include <thread>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace fuzz {

using gpubuf::impl::Fd;
using Bytes = std::vector<std::byte>;

inline constexpr std::chrono::seconds patience{20};
inline constexpr size_t meta_size = 24;

/// In a folder of this process's own.
inline const std::string &socket_path() {
    static const struct Folder {
        std::string path = "/tmp/gpubuf-fuzz-XXXXXX";
        Folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
        ~Folder() {
            unlink((path + "/ring").c_str());
            rmdir(path.c_str());
        }
    } folder;
    static const std::string path = folder.path + "/ring";
    return path;
}

inline Fd open_socket(int (*bind_or_connect)(int, const sockaddr *, socklen_t)) {
    Fd fd{socket(AF_UNIX, SOCK_SEQPACKET, 0)};
    sockaddr_un address{AF_UNIX, {}};
    socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
    REQUIRE(bind_or_connect(fd.get(), reinterpret_cast<sockaddr *>(&address), sizeof address) == 0);
    return fd;
}

template <class T> Bytes bytes_of(const T &value) {
    const auto bytes = std::as_bytes(std::span{&value, 1});
    return {bytes.begin(), bytes.end()};
}

/// Bytes that the message lacks are zeroes.
template <class T> T read_as(const Bytes &bytes) {
    Bytes padded = bytes;
    padded.resize(sizeof(T));
    return *reinterpret_cast<const T *>(padded.data());
}

struct Message {
    static constexpr size_t max_fds = 4;

    Bytes bytes{};
    std::vector<Fd> fds{};

    /// A message with up to three changes to its words, and perhaps of another length.
    template <class T> static Message like(const T &sound, Choices &choices) {
        Message message{bytes_of(sound)};
        for (size_t changes = choices.below(4); changes != 0; --changes) {
            choices.damage(message.bytes);
        }
        if (choices.below(8) == 7) {
            message.bytes.resize(choices.number(sizeof sound) % 8192);
        }
        return message;
    }

    /// Whether the other side is still there to get it is not the sender's concern.
    void send(const Fd &socket) const {
        iovec data{const_cast<std::byte *>(bytes.data()), bytes.size()};
        alignas(cmsghdr) char control[CMSG_SPACE(max_fds * sizeof(int))] = {};
        const size_t size = fds.empty() ? 0 : CMSG_LEN(fds.size() * sizeof(int));
        const msghdr header{nullptr, 0, &data, 1, control, size, 0};
        if (cmsghdr *rights = CMSG_FIRSTHDR(&header)) {
            *rights = {size, SOL_SOCKET, SCM_RIGHTS};
            std::ranges::transform(fds, reinterpret_cast<int *>(CMSG_DATA(rights)), &Fd::get);
        }
        sendmsg(socket.get(), &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    }

    /// Waits. Empty after a hang-up.
    static Message receive(const Fd &socket) {
        Message message{Bytes(1024)};
        iovec data{message.bytes.data(), message.bytes.size()};
        alignas(cmsghdr) char control[CMSG_SPACE(max_fds * sizeof(int))] = {};
        msghdr header{nullptr, 0, &data, 1, control, sizeof control, 0};
        ssize_t length = 0;
        pollfd answered{socket.get(), POLLIN, 0}; // a recvmsg() that waits can miss a last message
        do {
            length = poll(&answered, 1, -1) < 0 ? -1 : recvmsg(socket.get(), &header, 0);
        } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
        REQUIRE(length >= 0);
        message.bytes.resize(length);
        if (const cmsghdr *rights = CMSG_FIRSTHDR(&header)) {
            for (size_t i = 0; CMSG_LEN(i * sizeof(int)) < rights->cmsg_len; ++i) {
                message.fds.emplace_back(reinterpret_cast<const int *>(CMSG_DATA(rights))[i]);
            }
        }
        return message;
    }
};

/// A control block, as any process that was sent its fd can have it.
class ControlBlock {
public:
    ControlBlock(const Fd &fd, size_t slots)
        : slots_{slots}, header_{static_cast<gpubuf::impl::ControlHeader *>(mmap(
                             nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0))} {
        REQUIRE(header_ != MAP_FAILED);
    }

    ControlBlock(const ControlBlock &) = delete;
    ~ControlBlock() { munmap(header_, size()); }

    gpubuf::impl::ControlHeader *operator->() const { return header_; }

    gpubuf::impl::ControlSlot &operator[](size_t slot) const {
        return reinterpret_cast<gpubuf::impl::ControlSlot *>(header_ + 1)[slot];
    }

    /// Most of the block is padding, so most choices aim at a field.
    void scribble(Choices &choices) const {
        const auto of = [](auto &field) { return std::as_writable_bytes(std::span{&field, 1}); };
        auto &slot = (*this)[choices.below(slots_)];
        auto &mailbox = header_->mailboxes[choices.below(8)];
        const std::span<std::byte> targets[] = {of(slot.in_order.each[0]),
                                                of(slot.contents.each[0]),
                                                of(slot.released),
                                                of(mailbox.offer),
                                                of(mailbox.stopped_at),
                                                of(header_->stopped),
                                                of(header_->polling),
                                                of(header_->posted),
                                                of(header_->end_status),
                                                of(header_->end_message),
                                                of(header_->slot_released),
                                                of(header_->frame_published),
                                                {reinterpret_cast<std::byte *>(header_), size()}};
        choices.damage(targets[choices.below(std::size(targets))]);
    }

private:
    [[nodiscard]] size_t size() const { return gpubuf::impl::Control::size_for(slots_); }

    size_t slots_;
    gpubuf::impl::ControlHeader *header_;
};

/// For what the writer's thread does in its own time.
template <class Condition> void await(Condition condition) {
    for (const auto limit = std::chrono::steady_clock::now() + patience; !condition();) {
        REQUIRE(std::chrono::steady_clock::now() < limit);
        std::this_thread::sleep_for(std::chrono::microseconds{20});
    }
}

/// Requires that the frame and its planes lie inside its slot, and reads their ends.
inline void check_bounds(const gpubuf_frame &frame, const gpubuf::Reader &reader, size_t slots) {
    using Wide = unsigned __int128;
    const gpubuf::Format &format = reader.format();
    const std::span<std::byte> memory = reader.buffer().host();
    const size_t stride = memory.size() / slots;
    REQUIRE(frame.slot_index < slots && frame.host == memory.data() + frame.slot_index * stride);
    REQUIRE(stride % getpagesize() == 0 && format.frame_size <= stride);
    REQUIRE(frame.bytes_used <= format.frame_size &&
            (frame.flags & ~(GPUBUF_FRAME_DAMAGED | GPUBUF_FRAME_BOTTOM_FIELD)) == 0);

    const auto *pixels = static_cast<const volatile char *>(frame.host);
    (void)(pixels[0] + pixels[format.frame_size - 1]);
    REQUIRE(frame.meta_size <= GPUBUF_MAX_META_SIZE);
    if (frame.meta_size != 0) {
        (void)(static_cast<const volatile char *>(frame.meta)[frame.meta_size - 1] + 0);
    }
    if (const auto tensor = gpubuf::tensor_of(format)) {
        Wide size = format.planes[0].channel_size;
        for (const uint64_t length : tensor->shape) {
            size *= length;
        }
        REQUIRE(size <= format.frame_size);
    }
    REQUIRE(format.plane_count <= GPUBUF_MAX_PLANES);
    for (const gpubuf_plane &plane : std::span{frame.planes}.first(format.plane_count)) {
        const Wide row = Wide{plane.width} * plane.channels * plane.channel_size;
        REQUIRE(row != 0 && row <= plane.pitch && plane.height != 0);
        REQUIRE(plane.offset + Wide{plane.pitch} * (plane.height - 1) + row <= format.frame_size);
    }
}

/// Takes a frame, or requires a status that is no lie and a message that says something.
inline int next_frame(const gpubuf::Reader &reader, int64_t timeout_ns, gpubuf_frame &frame) {
    frame.struct_size = sizeof frame;
    const int status = gpubuf_reader_next(reader.handle(), timeout_ns, &frame);
    if (status != GPUBUF_OK) {
        const std::string_view message = gpubuf_last_error();
        REQUIRE(status < 0 && status >= GPUBUF_END && !message.empty() && is_printable(message));
        REQUIRE(status != GPUBUF_ERROR_TIMEOUT || message == "no frame came in time");
    }
    const gpubuf::ReaderStats stats = reader.stats();
    REQUIRE(stats.published == stats.delivered + stats.dropped + stats.pending);
    return status;
}

inline gpubuf::Format small_picture() {
    return gpubuf::make_format(gpubuf::fourcc("NV12"), 16, 8);
}

inline gpubuf::Ring shared_ring(size_t slots) {
    gpubuf::Ring ring{
        small_picture(), slots, {.backend = gpubuf::Backend::pages}, {.meta_size = meta_size}};
    ring.share(socket_path());
    return ring;
}

/// A frame's first word is its sequence number.
inline void publish(const gpubuf::Ring &ring, gpubuf::RingSlot slot) {
    slot.host<uint64_t>()[0] = ring.stats().published;
    slot.publish();
}

inline void expect(gpubuf::Reader &reader, uint64_t sequence) {
    const gpubuf::Frame frame = reader.try_next().value();
    REQUIRE(frame.sequence() == sequence && frame.bytes<uint64_t>()[0] == sequence);
}

/// Requires that a ring with no readers serves new ones as a fresh ring would, up to its end.
inline void check_recovery(gpubuf::Ring &ring) {
    const gpubuf::RingStats before = ring.stats();
    REQUIRE(before.readers == 0 && before.slots_in_use == 0);
    std::array readers{ring.reader(), ring.reader({.mode = gpubuf::ReadMode::latest})};
    for (uint64_t count = 0; count <= before.slot_count; ++count) {
        for (gpubuf::Reader &reader : readers) {
            REQUIRE(!reader.try_next() && !reader.ended() && reader.stats().published == count);
        }
        publish(ring, ring.try_acquire().value());
        for (gpubuf::Reader &reader : readers) {
            REQUIRE(ring.stats().slots_in_use == 1);
            expect(reader, before.published + count);
        }
        REQUIRE(ring.stats().slots_in_use == 0);
    }
    ring.end(gpubuf::Error{GPUBUF_ERROR_NO_DEVICE, "unplugged"});
    gpubuf_frame frame{};
    REQUIRE(next_frame(readers[0], 0, frame) == GPUBUF_ERROR_NO_DEVICE);
    REQUIRE(std::string_view{gpubuf_last_error()} == "unplugged");
}

} // namespace fuzz

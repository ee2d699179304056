// SPDX-License-Identifier: MIT
// A reader connects to a writer that sends it any messages and fds. It must join a ring that is
// safe to read or say why not, keep no fd, and spend no memory on the writer's word.
#include "ring.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

namespace {

using namespace fuzz;
using gpubuf::impl::Control;
using gpubuf::impl::Offer;
using gpubuf::impl::Reply;
using gpubuf::impl::Verdict;

constexpr size_t offered_slots = 3;

Offer sound_offer(bool tensor) {
    const auto page = static_cast<uint64_t>(getpagesize());
    return {.slot_count = offered_slots,
            .stride = page,
            .segment_size = page,
            .mapped_size = offered_slots * page,
            .backend = GPUBUF_BACKEND_PAGES,
            .format =
                tensor ? gpubuf::tensor_format({2, 3, 4}, gpubuf::DType::float32) : small_picture(),
            .meta_size = tensor ? meta_size : 0};
}

// With no pages behind it. It is never so long that filling it would harm this machine, unless it
// is too long to map at all.
Fd sealed_file(uint64_t size, int seals = F_SEAL_SHRINK) {
    constexpr uint64_t harmless = uint64_t{64} << 20;
    constexpr uint64_t unmappable = uint64_t{1} << 58;
    size = std::min<uint64_t>(size, size >= unmappable ? INT64_MAX : harmless);
    Fd fd{memfd_create("offered", MFD_ALLOW_SEALING)};
    REQUIRE(ftruncate(fd.get(), static_cast<off_t>(size)) == 0);
    REQUIRE(fcntl(fd.get(), F_ADD_SEALS, seals) == 0);
    return fd;
}

Fd reopened(const Fd &fd, int flags) {
    return Fd{open(("/proc/self/fd/" + std::to_string(fd.get())).c_str(), flags)};
}

// Kind 0 is what a sound writer sends.
Fd file_of_kind(size_t kind, uint64_t size) {
    switch (kind) {
    case 1:
        return sealed_file(size - 1);
    case 2:
        return sealed_file(size, F_SEAL_GROW);
    case 3:
        return sealed_file(size, F_SEAL_SHRINK | F_SEAL_WRITE);
    case 4:
        return reopened(sealed_file(size), O_RDONLY);
    case 5:
        return reopened(sealed_file(size), O_WRONLY);
    case 6:
        return reopened(sealed_file(size), O_PATH);
    case 7:
        return Fd{open("/proc/self/exe", O_RDONLY)};
    case 8:
        return Fd{open("/tmp", O_RDONLY)};
    case 9:
        return Fd{open("/dev/zero", O_RDWR)};
    case 10:
        return Fd{eventfd(0, 0)};
    case 11:
        return Fd{socket(AF_UNIX, SOCK_SEQPACKET, 0)};
    default:
        return sealed_file(size);
    }
}

struct Script {
    std::vector<Message> messages; // the offer, the reply, and what a reader takes for wake-ups
    bool hangs_up = false;
    bool is_sound = true;

    explicit Script(Choices &choices) {
        const bool tensor = choices.flag();
        const Bytes sound = bytes_of(sound_offer(tensor));
        messages.push_back(Message::like(sound_offer(tensor), choices));
        messages.push_back(Message::like(Reply{}, choices));
        const auto offer = read_as<Offer>(messages[0].bytes);

        const uint64_t meta_stride = (offer.meta_size + 16 + 63) / 64 * 64;
        const uint64_t sizes[Message::max_fds] = {offer.mapped_size,
                                                  Control::size_for(offer.slot_count),
                                                  offer.slot_count * meta_stride, 1};
        const size_t sound_count = tensor ? 3 : 2;
        const size_t fd_count =
            (choices.below(Message::max_fds + 1) + sound_count) % (Message::max_fds + 1);
        for (size_t i = 0; i < fd_count; ++i) {
            const size_t kind = choices.below(12);
            messages[0].fds.push_back(file_of_kind(kind, sizes[i]));
            is_sound &= kind == 0;
        }
        is_sound &= fd_count == sound_count && messages[0].bytes == sound &&
                    messages[1].bytes == bytes_of(Reply{});

        messages.resize((choices.below(5) + 2) % 5);
        for (size_t i = 1; i < messages.size(); ++i) {
            messages[i].bytes.resize(i == 1 ? messages[i].bytes.size() : choices.below(4));
            if (choices.flag()) {
                messages[i].fds.push_back(sealed_file(1));
            }
        }
        is_sound &= messages.size() >= 2;
        hangs_up = choices.flag() || messages.size() < 2; // or the reader would wait ten seconds
    }

    [[nodiscard]] std::optional<Reply> first_saying(Verdict::Code code) const {
        for (const Message &message : messages) {
            if (const auto reply = read_as<Reply>(message.bytes); reply.verdict.code == code) {
                return reply;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] Fd play(const Fd &listener) const {
        Fd connection{accept(listener.get(), nullptr, nullptr)};
        REQUIRE(connection);
        for (const Message &message : messages) {
            message.send(connection);
        }
        if (hangs_up) {
            shutdown(connection.get(), SHUT_RDWR);
        }
        return connection;
    }
};

void check_refusal(const gpubuf::Error &error, const Script &script) {
    REQUIRE(!script.is_sound);
    require_cause(error.what(), {socket_path().c_str()});
    if (error.code() == GPUBUF_ERROR_PERMISSION && script.first_saying(Verdict::not_allowed)) {
        require_cause(error.what(), {"refuses this user"});
    } else if (error.code() == GPUBUF_ERROR_LIMIT &&
               (script.first_saying(Verdict::full) || script.first_saying(Verdict::out_of_fds))) {
        require_cause(error.what(), {"open files", "32 readers"});
    } else if (error.code() == GPUBUF_ERROR_NO_WRITER) {
        require_cause(error.what(), {"has just ended"});
    } else if (!script.messages.empty() &&
               read_as<Offer>(script.messages[0].bytes).backend == GPUBUF_BACKEND_DEVICE &&
               error.code() != GPUBUF_ERROR_PROTOCOL) {
        require_cause(error.what(), {"CUDA", "GPU", "device memory"});
    } else if (error.code() == GPUBUF_ERROR_NO_MEMORY) {
        require_cause(error.what(), {"of address space"});
    } else {
        require_cause(error.what(), {"a broken one", "protocol version"});
        REQUIRE(error.code() == GPUBUF_ERROR_PROTOCOL);
    }
}

void read_frames(gpubuf::Reader &reader, const Script &script, Choices &choices) {
    const std::vector<Fd> &fds = script.messages[0].fds;
    struct stat frames {};
    REQUIRE(fstat(fds.at(0).get(), &frames) == 0 && frames.st_blocks == 0);
    REQUIRE(ftruncate(fds[0].get(), 0) != 0 && ftruncate(fds.at(1).get(), 0) != 0);

    const gpubuf::Format &format = reader.format();
    REQUIRE(std::memchr(format.metadata, 0, sizeof format.metadata) != nullptr);
    if (choices.flag()) {
        REQUIRE(reader.fd() >= 0);
    }

    const size_t slots = read_as<Offer>(script.messages[0].bytes).slot_count;
    const auto admission = read_as<Reply>(script.messages[1].bytes).admission;
    REQUIRE(slots >= 1 && slots <= GPUBUF_MAX_SLOTS && admission.reader_id < GPUBUF_MAX_READERS);
    const ControlBlock control{fds[1], slots};
    for (uint64_t count = 0; count < 4; ++count) {
        const uint64_t sequence = admission.first_sequence + count;
        gpubuf::impl::Record record{};
        record.slot = static_cast<uint32_t>((slots - 1 + count) % slots);
        control[sequence % slots].in_order.each[0].post(sequence, record);
        control[record.slot].contents.each[0].post(sequence, record);
        control->mailboxes[admission.reader_id].offer = record.slot + 1;
        if (fds.size() > 2) {
            const auto length = static_cast<uint32_t>(choices.number(meta_size));
            (void)!pwrite(fds[2].get(), &length, sizeof length,
                          static_cast<off_t>(record.slot) * 64);
        }
        const bool scribbles = choices.flag();
        if (scribbles) {
            control.scribble(choices);
        }

        gpubuf_frame frame{};
        if (next_frame(reader, 0, frame) == GPUBUF_OK) {
            check_bounds(frame, reader, slots);
            REQUIRE(gpubuf_reader_release(reader.handle(), &frame) == GPUBUF_OK);
        } else {
            REQUIRE(!script.is_sound || scribbles || count != 0);
        }
    }
}

void connect_once(const Fd &listener, Choices choices) {
    const auto mode = choices.flag() ? gpubuf::ReadMode::latest : gpubuf::ReadMode::every;
    const Script script{choices};
    Fd connection;
    std::thread writer{[&] { connection = script.play(listener); }};
    std::optional<gpubuf::Reader> reader;
    try {
        reader.emplace(socket_path(), gpubuf::ReaderOptions{.mode = mode});
    } catch (const gpubuf::Error &error) {
        check_refusal(error, script);
    }
    writer.join();
    if (reader) {
        read_frames(*reader, script, choices);
    }
}

} // namespace

FUZZER(join_a_bad_writer) {
    static const Fd listener = open_socket(bind);
    REQUIRE(listen(listener.get(), 1) == 0);
    const int fds = open_fds();
    connect_once(listener, Choices{bytes});
    REQUIRE(open_fds() == fds);
}

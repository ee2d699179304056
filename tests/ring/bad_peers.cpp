// SPDX-License-Identifier: MIT
// A writer that offers what no sound one does, and what a scribble on the control block leaves.
#include <fcntl.h>
#include <sys/stat.h>

#include "handshake.hpp"

using namespace gpubuf;
using namespace test;

namespace {

struct SharedRing {
    static constexpr size_t slots = 4;

    SocketPath path;
    Ring ring = make_ring(slots, {.backend = Backend::pages});

    SharedRing() { ring.share(path); }
};

struct Scribbled : SharedRing {
    Mapping control{Handshake{path}.fds[1], impl::Control::size_for(slots)};
    impl::ControlHeader &header = *reinterpret_cast<impl::ControlHeader *>(control.data());
    impl::ControlSlot *slot = reinterpret_cast<impl::ControlSlot *>(&header + 1);
};

Fd sealed_file(size_t size, int seals = 0) {
    Fd fd{memfd_create("forged", MFD_ALLOW_SEALING)};
    assert_return_code(ftruncate(fd, static_cast<off_t>(size)), errno);
    assert_return_code(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | seals), errno);
    return fd;
}

Fd reopened(int flags) {
    return {"/proc/self/fd/" + std::to_string(sealed_file(MiB)), flags};
}

void assert_corrupt(Reader &reader) {
    assert_error(GPUBUF_ERROR_PROTOCOL, "corrupt", [&] { (void)reader.try_next(); });
}

} // namespace

TEST(a_reader_faults_in_a_writers_frames_but_not_its_holes) {
    constexpr int madv_populate_read = 22;
    if (madvise(Mapping{page}.data(), page, madv_populate_read) != 0) {
        skip_because("needs Linux 5.14");
    }
    for (const auto backend : {Backend::automatic, Backend::pages}) {
        const SocketPath path;
        const Ring ring{raw_format(MiB), 4, {.backend = backend}};
        ring.share(path);
        assert_true(is_all_present(Reader{path}.buffer().host()));
    }

    const SharedRing real;
    const Fd holes = sealed_file(64 * MiB);
    Forgery forgery{real.path};
    forgery.offer.mapped_size = 64 * MiB;
    forgery.fds[0] = holes;
    const Reader reader = forgery.join();
    struct stat file {};
    assert_return_code(fstat(holes, &file), errno);
    assert_int_equal(file.st_blocks, 0);
}

TEST(an_offer_of_files_that_cannot_be_mapped_is_called_broken) {
    const SharedRing real;
    const auto refused = [&real](size_t which, const Fd &fd) {
        Forgery forgery{real.path};
        forgery.offer.slot_count = 1;
        forgery.offer.mapped_size = page;
        forgery.offer.progress = {};
        assert_int_equal(forgery.join().buffer().size(), page);
        forgery.fds.at(which) = fd;
        forgery.assert_refused();
    };
    for (const size_t which : {0, 1}) {
        refused(which, Fd{"/usr/bin", O_RDONLY});
        refused(which, reopened(O_WRONLY));
        refused(which, reopened(O_PATH));
    }
    refused(1, reopened(O_RDONLY));
    refused(1, sealed_file(MiB, F_SEAL_WRITE));
    refused(1, sealed_file(MiB, F_SEAL_FUTURE_WRITE));
}

TEST(an_offer_of_slots_that_are_not_page_aligned_is_called_broken) {
    const SharedRing real;
    Forgery forgery{real.path};
    --forgery.offer.stride;
    forgery.assert_refused();
}

// Linux can report a hang-up ahead of the message that was sent just before it, but only rarely. An
// empty message looks the same to the reader, which is stopped until both are there.
TEST(a_refusal_is_read_although_the_hang_up_is_reported_first) {
    const SocketPath path;
    const Fd listener = socket_at(path, bind);
    assert_return_code(listen(listener, 1), errno);
    const Child reader{[&path] {
        assert_error(GPUBUF_ERROR_PERMISSION, "refuses this user", [&path] { Reader{path}; });
    }};
    {
        const Fd socket{accept(listener, nullptr, nullptr)};
        reader.pause();
        const impl::Reply refusal{.verdict = {.code = impl::Verdict::not_allowed}};
        assert_int_equal(send(socket, &refusal, 0, 0), 0);
        assert_int_equal(send(socket, &refusal, sizeof refusal, 0), sizeof refusal);
    }
    reader.resume();
    reader.assert_succeeds();
}

TEST(a_scribbled_end_is_never_a_timeout_or_an_error_with_no_message) {
    Scribbled shared;
    Reader reader = shared.ring.reader();
    shared.header.end_status = GPUBUF_ERROR_SYSTEM;
    assert_corrupt(reader);
    shared.header.end_status = GPUBUF_ERROR_TIMEOUT;
    shared.header.end_message[0] = 'x';
    assert_corrupt(reader);
}

TEST(a_scribbled_frame_has_neither_unknown_flags_nor_a_sequence_that_wraps) {
    Scribbled shared;
    std::array readers{shared.ring.reader(), shared.ring.reader({.mode = ReadMode::latest})};
    impl::Record record{};
    record.flags = GPUBUF_FRAME_DAMAGED << 1;
    shared.slot[0].in_order[impl::Audience::ordinary].post(0, record);
    assert_corrupt(readers[0]);
    shared.header.mailboxes[1].offer = 1; // a slot that nothing was ever posted in
    assert_corrupt(readers[1]);
}

TEST(a_new_reader_does_not_inherit_a_scribble) {
    Scribbled shared;
    RingSlot slot = shared.ring.acquire();
    std::ranges::fill(shared.control, std::byte{0x55});

    Reader reader = shared.ring.reader();
    assert_false(reader.try_next().has_value() || reader.ended());
    assert_int_equal(reader.stats().published, 0);
    fill(slot.host(), 0);
    slot.publish();
    assert_int_equal(shared.ring.stats().slots_in_use, 1);
    expect(reader, 0);

    shared.ring.end(Error{GPUBUF_ERROR_NO_DEVICE, "unplugged"});
    std::ranges::fill(shared.control, std::byte{0x55});
    assert_error(GPUBUF_ERROR_NO_DEVICE, "", [&] { (void)shared.ring.reader().next(); });
    assert_string_equal(gpubuf_last_error(), "unplugged");
}

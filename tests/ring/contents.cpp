// SPDX-License-Identifier: MIT
// Metadata and tensor formats, and what each protocol version sees of them.
#include <fcntl.h>

#include "handshake.hpp"

using namespace gpubuf;
using namespace test;

namespace {

std::span<const std::byte> meta_from(std::string_view text) {
    return std::as_bytes(std::span{text});
}

bool has_meta(const Frame &frame, std::string_view text) {
    return std::ranges::equal(frame.meta(), meta_from(text));
}

struct TensorRing {
    SocketPath path;
    Ring ring{tensor_format({3, 4, 5}, DType::float16), 2, {}, {.meta_size = 8}};

    TensorRing() { ring.share(path); }
};

} // namespace

TEST(metadata_goes_with_its_frame_and_no_other) {
    TensorRing shared;
    std::array readers{shared.ring.reader(), Reader{shared.path},
                       Reader{shared.path, {.mode = ReadMode::latest}}};
    for (const std::string_view text : {"12345678", "abc", "", "x", ""}) {
        shared.ring.acquire().publish({.meta = meta_from(text)});
        for (Reader &reader : readers) {
            Frame frame = reader.next().value();
            assert_true(has_meta(frame, text));
            frame.release();
            assert_true(frame.meta().empty());
        }
    }
}

TEST(metadata_past_the_limit_is_refused_and_the_slot_is_kept) {
    const std::string most(GPUBUF_MAX_META_SIZE, 'm');
    assert_error(GPUBUF_ERROR_INVALID, "at most 65536",
                 [&] { Ring(raw_format(1), 2, {}, {.meta_size = most.size() + 1}); });
    assert_error(GPUBUF_ERROR_INVALID, "meta_size of 0",
                 [] { make_ring().acquire().publish({.meta = meta_from("x")}); });

    Ring ring{raw_format(1), 2, {}, {.meta_size = most.size()}};
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    assert_error(GPUBUF_ERROR_INVALID, "65537 bytes of metadata",
                 [&] { slot.publish({.meta = meta_from(most + "m")}); });
    slot.publish({.meta = meta_from(most)});
    ring.acquire().publish();
    assert_true(has_meta(reader.next().value(), most));
}

TEST(a_reader_cannot_write_the_metadata) {
    const TensorRing shared;
    const int fd = Handshake{shared.path}.fds[2];
    assert_true(mmap(nullptr, page, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
    assert_true(mmap(nullptr, page, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
    assert_int_equal(pwrite(fd, "x", 1, 0), -1);
}

TEST(a_tensors_type_and_shape_reach_its_readers) {
    TensorRing shared;
    Reader reader{shared.path, {.keep_damaged = true}};
    const Tensor tensor = tensor_of(reader.format()).value();
    assert_true(tensor.shape == (std::vector<uint64_t>{3, 4, 5}) && tensor.dtype == DType::float16);
    assert_int_equal(Ring(reader.format(), 2).format().frame_size, 120);
    assert_false(tensor_of(raw_format(120)) || tensor_of(make_format(fourcc("GREY"), 4, 4)));

    shared.ring.acquire().publish({.bytes_used = 118});
    const Frame frame = reader.next().value();
    const auto rows = frame.host().plane<uint16_t>(0);
    assert_true(frame.damaged() && rows.width == 5 && rows.height == 12 && rows.pitch == 10);
}

TEST(a_bad_tensor_is_refused) {
    const auto refused = [](const char *cause, const std::vector<uint64_t> &shape,
                            DType dtype = DType::float32) {
        assert_error(GPUBUF_ERROR_INVALID, cause, [&] { tensor_format(shape, dtype); });
    };
    refused("not 0", {});
    refused("not 5", {1, 1, 1, 1, 1});
    refused("as in (2, 0)", {2, 0});
    refused("overflows", {uint64_t{1} << 30});
    refused("overflows", {uint64_t{1} << 62});
    refused("overflows", {65536, 65536, 1});
    refused("overflows", {uint64_t{1} << 32, uint64_t{1} << 32, 1});
    refused("no dtype 14", {1}, DType{14});

    Format larger_than_its_plane = tensor_format({2, 2}, DType::int8);
    ++larger_than_its_plane.tensor.shape[0];
    assert_error(GPUBUF_ERROR_INVALID, "does not match", [&] { Ring(larger_than_its_plane, 2); });
}

TEST(a_format_has_one_text_form) {
    assert_string_equal(to_string(make_format(fourcc("Y16 "), 64, 48)).c_str(), "64x48 Y16");
    assert_string_equal(to_string(tensor_format({3, 4}, DType::int8)).c_str(), "int8 (3, 4)");
    Format other = raw_format(100);
    assert_string_equal(to_string(other).c_str(), "100 bytes");
    other.fourcc = fourcc("\x1b[2J");
    assert_string_equal(to_string(other).c_str(), "0x0 \\x1b[2J");
}

TEST(a_compressed_format_cannot_be_converted) {
    Format jpeg = raw_format(1000);
    jpeg.fourcc = fourcc("MJPG");
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "\"MJPG\", which is compressed",
                 [&] { Converter(jpeg, 4, 4); });
}

// SPDX-License-Identifier: MIT
// Each bad call gets the errno that docs/ioctls.md gives, at once, and keeps nothing.
#include <algorithm>
#include <array>
#include <cstring>

#include <linux/capability.h>

#include "device.hpp"

using namespace test;

namespace {

constexpr uint64_t TiB = uint64_t{1} << 40;
// A terabyte; or for a 32-bit program, half of its address space.
constexpr size_t vast_mapping = std::min<uint64_t>(TiB, SIZE_MAX / 2 + 1);
constexpr std::array<unsigned long, 3> struct_commands{GPUBUF_IOC_QUERY, GPUBUF_IOC_ALLOC,
                                                       GPUBUF_IOC_INFO};

int refusal_of(const gpubuf_ioc_alloc &wanted) {
    const Usage usage;
    const Fd file = open_device();
    const int error = try_alloc(file, wanted);
    assert_int_equal(usage.bytes(), 0);
    assert_int_equal(try_alloc(file, request(page)), 0);
    return error;
}

int refusal_after(const std::function<void(gpubuf_ioc_alloc &)> &change) {
    auto wanted = request(page);
    change(wanted);
    return refusal_of(wanted);
}

// A call of `command` that would succeed, with its struct at the start of a page of zeros.
struct ValidCall {
    explicit ValidCall(unsigned long number)
        : command{number}, file{number == GPUBUF_IOC_INFO ? allocate(page) : open_device()} {
        if (command == GPUBUF_IOC_ALLOC) {
            const auto wanted = request(page);
            std::memcpy(argument.data(), &wanted, sizeof(wanted));
        }
    }

    int with_size(size_t claimed) const {
        const auto resized = _IOC(_IOC_DIR(command), GPUBUF_IOC_MAGIC, _IOC_NR(command), claimed);
        return try_ioctl(file, resized, argument.data());
    }

    unsigned long command;
    Fd file;
    size_t size = _IOC_SIZE(command);
    Mapping argument{page};
};

} // namespace

TEST(refuses_empty_buffers) {
    assert_int_equal(refusal_of(request(0)), EINVAL);
    assert_int_equal(refusal_of(request(page, 0)), EINVAL);
}

TEST(refuses_too_many_segments) {
    assert_int_equal(refusal_of(request(page, query().max_segments + 1)), EINVAL);
    assert_int_equal(refusal_of(request(page, UINT32_MAX)), EINVAL);
}

TEST(refuses_sizes_that_overflow) {
    assert_int_equal(refusal_of(request(UINT64_MAX)), EOVERFLOW);
    assert_int_equal(refusal_of(request(UINT64_MAX - page + 2)), EOVERFLOW);
    assert_int_equal(refusal_of(request(uint64_t{1} << 63, 2)), EOVERFLOW);
    assert_int_equal(refusal_of(request((uint64_t{1} << 52) + page, 4096)), EOVERFLOW);
}

TEST(refuses_sizes_past_the_cap) {
    assert_int_equal(refusal_of(request(query().user_limit + 1)), EDQUOT);
    assert_int_equal(refusal_of(request(UINT64_MAX - page + 1)), EDQUOT);
}

TEST(refuses_a_terabyte) {
    if (query().user_limit >= TiB) {
        skip_because("this machine might give it");
    }
    assert_int_equal(refusal_of(request(TiB)), EDQUOT);
    assert_int_equal(refusal_of(request(GiB, 1024)), EDQUOT);
}

TEST(refuses_a_mapping_past_the_cap) {
    if (query().user_limit >= vast_mapping) {
        skip_because("this machine might give it");
    }
    assert_int_equal(try_map(open_device(), vast_mapping), EDQUOT);
}

TEST(refuses_bad_alignments) {
    assert_int_equal(refusal_after([](auto &wanted) { wanted.alignment = 3 * page; }), EINVAL);
    assert_int_equal(refusal_after([](auto &wanted) { wanted.alignment = 2 * GiB; }), EINVAL);
}

TEST(refuses_bad_nodes) {
    const auto with_node = [](uint32_t flags, uint32_t node) {
        auto wanted = request(page);
        wanted.flags = flags;
        wanted.node = node;
        return refusal_of(wanted);
    };
    assert_int_equal(with_node(0, 1), EINVAL);
    assert_int_equal(with_node(GPUBUF_ALLOC_ON_NODE | GPUBUF_ALLOC_NEAR_NODE, 0), EINVAL);
    for (const uint32_t node : {1023U, 1U << 31, UINT32_MAX}) {
        assert_int_equal(with_node(GPUBUF_ALLOC_ON_NODE, node), ENODEV);
        assert_int_equal(with_node(GPUBUF_ALLOC_NEAR_NODE, node), ENODEV);
    }
}

TEST(refuses_to_attach_a_card_that_is_not_there) {
    const Fd file = allocate(page);
    gpubuf_ioc_attach card{0, 64, INT32_MAX, 0, 0, 0, 0};
    const int error = has_capability(CAP_SYS_RAWIO) ? ENODEV : EPERM;
    const int answer = try_ioctl(file, GPUBUF_IOC_ATTACH, &card);
    if (answer == EOPNOTSUPP || (answer == EPERM && error != EPERM && !in_guest())) {
        skip_because("this kernel has no PCI, or is locked down");
    }
    assert_int_equal(answer, error);
    card.reserved = 1;
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_ATTACH, &card), EINVAL);
}

TEST(refuses_a_reserved_field_and_an_endless_label) {
    assert_int_equal(refusal_after([](auto &wanted) { wanted.reserved = 1; }), EINVAL);
    const auto fill_label = [](auto &wanted) { std::memset(wanted.label, 'x', GPUBUF_LABEL_SIZE); };
    assert_int_equal(refusal_after(fill_label), EINVAL);
}

TEST(refuses_unknown_flags) {
    for (const auto command : struct_commands) {
        const ValidCall call{command};
        for (int bit = 2; bit < 32; ++bit) {
            const uint32_t flags = 1U << bit; // the first field of each struct
            std::memcpy(call.argument.data(), &flags, sizeof(flags));
            assert_int_equal(call.with_size(call.size), EINVAL);
        }
    }
    const Fd file = allocate(page);
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_FREE, reinterpret_cast<void *>(1)), EINVAL);
    assert_int_equal(try_free(file), 0);
}

TEST(refuses_short_structs) {
    for (const auto command : struct_commands) {
        const ValidCall call{command};
        assert_int_equal(call.with_size(0), EINVAL);
        assert_int_equal(call.with_size(call.size - 1), EINVAL);
        assert_int_equal(call.with_size(call.size), 0);
    }
}

TEST(refuses_long_structs_unless_the_rest_is_zero) {
    const size_t longest = std::min<size_t>(page, _IOC_SIZEMASK);
    for (const auto command : struct_commands) {
        const ValidCall call{command};
        for (const size_t extra : {call.size, longest - 1}) {
            call.argument[extra] = std::byte{1};
            assert_int_equal(call.with_size(extra + 1), E2BIG);
            call.argument[extra] = std::byte{0};
        }
        assert_int_equal(call.with_size(longest), 0);
        assert_true(is_zero(call.argument.subspan(call.size)));
    }
}

TEST(refuses_unknown_ioctls) {
    const ValidCall call{GPUBUF_IOC_QUERY};
    for (const unsigned long command : {
             _IOWR(GPUBUF_IOC_MAGIC, 0xFF, gpubuf_ioc_query),
             _IOWR(GPUBUF_IOC_MAGIC - 1, 0x00, gpubuf_ioc_query),
             _IOR(GPUBUF_IOC_MAGIC, 0x00, gpubuf_ioc_query),
             _IOWR(GPUBUF_IOC_MAGIC, 0x01, gpubuf_ioc_alloc),
             _IOW(GPUBUF_IOC_MAGIC, 0x02, uint32_t),
             _IOW(GPUBUF_IOC_MAGIC, 0x03, gpubuf_ioc_info),
         }) {
        assert_int_equal(try_ioctl(call.file, command, call.argument.data()), ENOTTY);
    }
}

TEST(refuses_bad_pointers) {
    const Mapping pages{2 * page};
    assert_return_code(mprotect(&pages[page], page, PROT_NONE), errno);
    const std::array<void *, 4> bad{nullptr, &pages[page], &pages[page - 8],
                                    reinterpret_cast<void *>(-page)};
    for (void *pointer : bad) {
        for (const auto command : struct_commands) {
            assert_int_equal(try_ioctl(ValidCall{command}.file, command, pointer), EFAULT);
        }
        gpubuf_ioc_info argument{};
        argument.capacity = 1;
        argument.segments = reinterpret_cast<uintptr_t>(pointer);
        assert_int_equal(try_ioctl(allocate(page), GPUBUF_IOC_INFO, &argument), EFAULT);
    }
}

TEST(refuses_to_answer_into_read_only_memory) {
    for (const unsigned long command : {GPUBUF_IOC_QUERY, GPUBUF_IOC_INFO}) {
        const ValidCall call{command};
        assert_return_code(mprotect(call.argument.data(), page, PROT_READ), errno);
        assert_int_equal(call.with_size(call.size), EFAULT);
    }
}

TEST(refuses_a_second_buffer_in_one_file) {
    const Fd file = allocate(page);
    assert_int_equal(try_alloc(file, request(2 * page)), EBUSY);
    assert_int_equal(info(file).segment_size, page);
}

TEST(refuses_calls_that_need_a_buffer) {
    const Fd file = open_device();
    gpubuf_ioc_info argument{};
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_INFO, &argument), ENXIO);
    assert_int_equal(try_free(file), ENXIO);
    assert_int_equal(try_map(file, page, page), ENXIO);

    assert_int_equal(try_alloc(file, request(page)), 0);
    assert_int_equal(try_free(file), 0);
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_INFO, &argument), ENXIO);
    assert_int_equal(try_free(file), ENXIO);
    assert_int_equal(try_map(file, page), ENXIO);
}

TEST(refuses_to_change_a_read_only_file) {
    const Fd file = open_device(O_RDONLY);
    assert_int_equal(try_alloc(file, request(page)), EBADF);
    assert_int_equal(try_free(file), EBADF);
    assert_int_equal(try_map(file, page), ENXIO);
}

TEST(refuses_private_and_empty_mappings) {
    const Usage usage;
    const Fd file = open_device();
    assert_int_equal(try_map(file, page, 0, MAP_PRIVATE), EINVAL);
    assert_int_equal(try_map(file, 0), EINVAL);
    assert_int_equal(usage.bytes(), 0);
    assert_int_equal(try_map(allocate(page), page, 0, MAP_PRIVATE), EINVAL);
}

TEST(refuses_mappings_past_the_end) {
    const Fd file = allocate(2 * page, 2);
    assert_int_equal(try_map(file, 4 * page + 1), EINVAL);
    assert_int_equal(try_map(file, 2 * page, 3 * page), EINVAL);
    assert_int_equal(try_map(file, page, 4 * page), EINVAL);
    assert_int_equal(try_map(file, page, off_t{1} << 62), EINVAL);
    assert_int_equal(try_map(file, vast_mapping), EINVAL);
    assert_int_equal(try_map(file, page, 3 * page), 0);
}

// SPDX-License-Identifier: MIT
// O_DIRECT: an emulated NVMe disk moves data to and from a buffer by DMA.
#include "machine.hpp"

using namespace test;

namespace {

constexpr size_t segment_count = 2;
const size_t transfer_size = segment_count * huge_size;

Fd open_scratch_disk(int flags) {
    modprobe("nvme");
    assert_true(eventually([] { return access("/dev/nvme0n1", F_OK) == 0; }));
    assert_contains(read_file("/sys/block/nvme0n1/device/serial"), "gpubuf-scratch");
    return {"/dev/nvme0n1", O_RDWR | flags};
}

} // namespace

TEST(direct_io_writes_a_buffer_to_disk) {
    const Usage usage;
    {
        const Mapping memory{allocate(huge_size, segment_count), transfer_size},
            copy{transfer_size};
        fill(memory, 1);
        assert_int_equal(write(open_scratch_disk(O_DIRECT), memory.data(), transfer_size),
                         transfer_size);
        assert_int_equal(read(open_scratch_disk(0), copy.data(), transfer_size), transfer_size);
        assert_true(is_filled(copy, 1));
    }
    assert_true(usage.returns_to_zero());
}

TEST(direct_io_reads_from_disk_into_a_buffer) {
    const Usage usage;
    {
        const Mapping memory{allocate(huge_size, segment_count), transfer_size},
            original{transfer_size};
        fill(original, 2);
        assert_int_equal(write(open_scratch_disk(O_SYNC), original.data(), transfer_size),
                         transfer_size);
        assert_int_equal(read(open_scratch_disk(O_DIRECT), memory.data(), transfer_size),
                         transfer_size);
        assert_true(is_filled(memory, 2));
    }
    assert_true(usage.returns_to_zero());
}

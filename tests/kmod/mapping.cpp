// SPDX-License-Identifier: MIT
// A mapping behaves like any shared one.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "device.hpp"

using namespace test;

TEST(mapping_alone_allocates) {
    for (const size_t size : {buddy_size, huge_size}) {
        const Usage usage;
        const Fd file = open_device();
        const Mapping memory{file, size};
        assert_true(is_all_present(memory));
        assert_true(is_zero(memory));
        assert_int_equal(info(file).segment_size, size);
        assert_int_equal(info(file).segment_count, 1);

        fill(memory, 1);
        assert_true(is_filled(Mapping{file, size}, 1));
        assert_int_equal(usage.bytes(), size);
    }
}

TEST(mapping_alone_is_contiguous) {
    assert_true(is_one_run(frames(Mapping{open_device(), huge_size})));
}

TEST(mapping_at_an_offset_shows_that_part) {
    const Fd file = allocate(3 * page, 3);
    const Mapping whole{file, 9 * page};
    fill(whole, 1);
    for (size_t offset = 0; offset < whole.size(); offset += page) {
        const Mapping rest{file, whole.size() - offset, static_cast<off_t>(offset), PROT_READ};
        assert_memory_equal(rest.data(), &whole[offset], rest.size());
    }
}

TEST(mapping_faults_its_pages_back_in) {
    const Fd file = allocate(3 * page, 3);
    const Mapping memory{file, 7 * page, static_cast<off_t>(2 * page)};
    fill(memory, 1);
    assert_return_code(madvise(memory.data(), memory.size(), MADV_DONTNEED), errno);
    assert_false(is_all_present(memory));
    assert_true(is_filled(memory, 1));

    assert_return_code(madvise(memory.data(), memory.size(), MADV_DONTNEED), errno);
    fill(memory, 2);
    assert_true(is_filled(Mapping{file, 7 * page, static_cast<off_t>(2 * page)}, 2));
}

TEST(mapping_faults_in_its_own_buffer_after_the_file_took_another) {
    const Usage usage;
    {
        const Fd file = allocate(buddy_size);
        const Mapping memory{file, buddy_size};
        fill(memory, 1);
        assert_int_equal(try_free(file), 0);
        assert_int_equal(try_alloc(file, request(buddy_size)), 0);
        assert_return_code(madvise(memory.data(), memory.size(), MADV_DONTNEED), errno);
        assert_true(is_filled(memory, 1));
    }
    assert_int_equal(usage.bytes(), 0);
}

TEST(mapping_split_in_pieces_holds_the_buffer_until_the_last) {
    const Usage usage;
    const Mapping memory{open_device(), 5 * page};
    const Bytes first = memory.first(page), last = memory.last(page);
    fill(first, 1);
    fill(last, 2);

    assert_return_code(mprotect(last.data(), page, PROT_READ), errno);
    assert_return_code(munmap(&memory[page], 3 * page), errno);
    assert_true(is_filled(first, 1));
    assert_return_code(munmap(first.data(), page), errno);
    assert_int_equal(usage.bytes(), 5 * page);
    assert_int_equal(usage.lingering(), 0);

    assert_return_code(madvise(last.data(), page, MADV_DONTNEED), errno);
    assert_true(is_filled(last, 2));
    assert_return_code(munmap(last.data(), page), errno);
    assert_int_equal(usage.bytes(), 0);
}

TEST(mapping_can_move) {
    const Usage usage;
    const Mapping memory{open_device(), buddy_size};
    Mapping target{buddy_size};
    fill(memory, 1);
    assert_ptr_equal(
        mremap(memory.data(), buddy_size, buddy_size, MREMAP_MAYMOVE | MREMAP_FIXED, target.data()),
        target.data());
    assert_true(is_filled(target, 1));
    assert_int_equal(usage.bytes(), buddy_size);
    target.unmap();
    assert_int_equal(usage.bytes(), 0);
}

TEST(mapping_cannot_grow) {
    const Mapping memory{allocate(2 * page), page};
    assert_ptr_equal(mremap(memory.data(), page, 2 * page, MREMAP_MAYMOVE), MAP_FAILED);
    assert_int_equal(errno, EFAULT);
}

TEST(mapping_can_be_protected) {
    const Mapping memory{open_device(), page};
    const Fd zeros{"/dev/zero", O_RDONLY};
    fill(memory, 1);
    assert_return_code(mprotect(memory.data(), page, PROT_READ), errno);
    assert_int_equal(read(zeros, memory.data(), page), -1);
    assert_true(is_filled(memory, 1));
    assert_return_code(mprotect(memory.data(), page, PROT_READ | PROT_WRITE), errno);
    assert_int_equal(read(zeros, memory.data(), page), page);
    assert_true(is_zero(memory));
}

TEST(mapping_has_ordinary_pages_and_stays_out_of_core_dumps) {
    const Mapping memory{open_device(), page};
    const std::string smaps = read_file("/proc/self/smaps");
    const size_t start = smaps.find("VmFlags:", smaps.find(GPUBUF_DEVICE_PATH));
    const std::string flags = smaps.substr(start, smaps.find('\n', start) - start);
    assert_contains(flags, " dd ");
    assert_int_equal(flags.find(" pf "), std::string::npos);
    assert_int_equal(flags.find(" io "), std::string::npos);
}

// The kernel finds a shared futex by its page's file, and these pages have none.
TEST(a_futex_in_a_buffer_must_be_private) {
    const Mapping memory{open_device(), page};
    assert_int_equal(syscall(SYS_futex, memory.data(), FUTEX_WAKE_PRIVATE, 1), 0);
    assert_int_equal(syscall(SYS_futex, memory.data(), FUTEX_WAKE, 1), -1);
    assert_int_equal(errno, EFAULT);
}

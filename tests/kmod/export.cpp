// SPDX-License-Identifier: MIT
// EXPORT, as a process sees it.
#include <linux/dma-buf.h>
#include <sys/uio.h>

#include "device.hpp"

using namespace test;

TEST(export_maps_exactly_its_range) {
    const Fd file = allocate(buddy_size, 3);
    const Mapping all{file, 3 * buddy_size};
    const size_t offset = buddy_size - page;
    const size_t size = buddy_size + 2 * page; // in all three segments
    const Fd dmabuf = export_range(file, offset, size);
    assert_int_equal(lseek(dmabuf, 0, SEEK_END), size);
    assert_int_equal(fcntl(dmabuf, F_GETFD), FD_CLOEXEC);

    const Mapping part{dmabuf, size};
    for (uint64_t flags : {DMA_BUF_SYNC_START, DMA_BUF_SYNC_END}) {
        flags |= DMA_BUF_SYNC_RW;
        assert_int_equal(try_ioctl(dmabuf, DMA_BUF_IOCTL_SYNC, &flags), 0);
    }
    fill(part, 1);
    assert_true(is_filled(all.subspan(offset, size), 1));
    assert_true(is_zero(all.first(offset)) && is_zero(all.subspan(offset + size)));

    const Mapping last{dmabuf, page, static_cast<off_t>(size - page)};
    assert_return_code(madvise(last.data(), page, MADV_DONTNEED), errno);
    fill(last, 2);
    assert_true(is_filled(part.last(page), 2));
    assert_int_equal(try_map(dmabuf, size + page), EINVAL);
    assert_int_equal(try_map(dmabuf, page, 0, MAP_PRIVATE), EINVAL);
    assert_true(mremap(last.data(), page, 2 * page, MREMAP_MAYMOVE) == MAP_FAILED);
}

TEST(export_and_its_mapping_each_hold_the_buffer) {
    const Usage usage;
    Fd dmabuf = export_range(allocate(huge_size), page, page);
    assert_int_equal(usage.bytes(), huge_size);
    Mapping mapping{dmabuf, page};
    dmabuf.close();
    fill(mapping, 1);
    assert_int_equal(usage.bytes(), huge_size);
    assert_int_equal(usage.lingering(), 0);
    mapping.unmap();
    assert_true(usage.returns_to_zero());
}

TEST(export_refuses_bad_ranges) {
    const Fd file = allocate(4 * page);
    for (const gpubuf_ioc_export bad : std::initializer_list<gpubuf_ioc_export>{
             {0, 0, 0, 0},
             {0, 0, 1, page},
             {0, 0, 0, page + 1},
             {0, 0, 0, 5 * page},
             {0, 0, 4 * page, page},
             {0, 0, -uint64_t{page}, 2 * page},
             {0, 0, page, -uint64_t{page}},
             {2, 0, 0, page},
             {0, 1, 0, page},
         }) {
        assert_int_equal(try_export(file, bad), EINVAL);
    }
    assert_int_equal(try_export(open_device(), {0, 0, 0, page}), ENXIO);
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_EXPORT, nullptr), EFAULT);
}

TEST(a_read_only_export_cannot_be_written_by_a_process) {
    const Fd file = allocate(page);
    const Mapping original{file, page};
    fill(original, 1);
    const Fd dmabuf = export_range(file, 0, page, GPUBUF_EXPORT_READ_ONLY);
    const Mapping view{dmabuf, page, 0, PROT_READ};
    assert_true(is_filled(view, 1));

    char byte = 0;
    const iovec local{&byte, 1};
    const iovec remote{view.data(), 1};
    const auto address = static_cast<off_t>(reinterpret_cast<uintptr_t>(view.data()));
    assert_int_equal(try_map_writable(dmabuf, page), EACCES);
    assert_int_equal(mprotect(view.data(), page, PROT_READ | PROT_WRITE), -1);
    assert_int_equal(write(dmabuf, &byte, 1), -1);
    assert_int_equal(open(("/proc/self/fd/" + std::to_string(dmabuf)).c_str(), O_RDWR), -1);
    assert_int_equal(pwrite(Fd{"/proc/self/mem", O_RDWR}, &byte, 1, address), -1);
    assert_int_equal(process_vm_writev(getpid(), &local, 1, &remote, 1, 0), -1);
    assert_int_equal(read(Fd{"/dev/zero", O_RDONLY}, view.data(), 1), -1);
    assert_int_equal(try_export(dmabuf, {0, 0, 0, page}), ENOTTY);
    fcntl(dmabuf, F_SETFL, O_RDWR);
    assert_int_equal(try_map_writable(dmabuf, page), EACCES);
    assert_true(is_filled(original, 1));
}

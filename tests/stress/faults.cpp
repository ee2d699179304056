// SPDX-License-Identifier: MIT
// Each allocation and each user copy on each path fails in turn: first alone, and then with every
// allocation after it, which defeats the kernel's second tries.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "../kmod/importer/importer.h"
#include "injector.hpp"

using namespace test;

namespace {

// Pages that are neither free nor in any of the kernel's counts. kmemleak does not follow pages.
int64_t unexplained_bytes() {
    write_file("/proc/sys/vm/stat_refresh", "1");
    const std::string counts = "\n" + read_file("/proc/meminfo");
    const std::string zones = read_file("/proc/zoneinfo"), on_a_cpu = " count:";
    uint64_t bytes = number_after(counts, "MemTotal:") * KiB;
    for (const char *key : {"MemFree", "Active", "Inactive", "Unevictable", "Slab", "PageTables",
                            "KernelStack", "VmallocUsed"}) {
        bytes -= number_after(counts, std::string{"\n"} + key + ":") * KiB;
    }
    for (size_t at = 0; (at = zones.find(on_a_cpu, at + 1)) != std::string::npos;) {
        bytes -= number_after(zones, on_a_cpu, at) * page;
    }
    return static_cast<int64_t>(bytes);
}

int lowest_free_fd() {
    return Fd{"/dev/null", O_RDONLY};
}

// `attempt` sets its scene, makes one call through the injector, and checks what that has left.
void fail_in_turn(const char *name, std::initializer_list<int> errors,
                  const std::function<void(Injector &)> &attempt) {
    const int free_fd = lowest_free_fd();
    unsigned struck = 0, refused = 0;
    for (const bool for_good : {false, true}) {
        for (unsigned nth = 1;; ++nth) {
            allow_seconds(120);
            Injector injector{nth, for_good};
            attempt(injector);
            assert_module_is_idle();
            assert_int_equal(lowest_free_fd(), free_fd);
            if (!injector.has_struck()) {
                assert_int_equal(injector.error(), 0);
                break;
            }
            ++struck;
            refused += injector.error() != 0;
            if (injector.error() != 0 && std::ranges::count(errors, injector.error()) == 0) {
                fail_msg("%s: errno %d after failure %u", name, injector.error(), nth);
            }
        }
    }
    std::printf("# %s: %u failures injected, %u of them refused the call\n", name, struck, refused);
    assert_int_not_equal(refused, 0);
}

template <typename Argument>
int inject_ioctl(Injector &injector, int fd, unsigned long command, Argument argument) {
    return static_cast<int>(injector.call([&] { return ioctl(fd, command, &argument); }));
}

void inject_mmap(Injector &injector, int fd, size_t size) {
    void *address = MAP_FAILED;
    injector.call([&] {
        address = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
        return address == MAP_FAILED ? -1 : 0;
    });
    if (address != MAP_FAILED) {
        assert_true(is_zero({static_cast<std::byte *>(address), size}));
        assert_return_code(munmap(address, size), errno);
    }
}

void close_if_open(int fd) {
    assert_true(fd == -1 || close(fd) == 0);
}

void fail_alloc_in_turn(const char *name, const gpubuf_ioc_alloc &wanted) {
    const uint64_t size = wanted.segment_size * wanted.segment_count;
    fail_in_turn(name, {ENOMEM, EFAULT}, [&](Injector &injector) {
        const Fd file = open_device();
        if (inject_ioctl(injector, file, GPUBUF_IOC_ALLOC, wanted) == 0) {
            const Mapping last{file, page, static_cast<off_t>(size - page)};
            assert_true(is_zero(last));
            fill(last, 1);
        } else {
            assert_int_equal(query().total_used, 0);
            assert_int_equal(try_free(file), ENXIO);
        }
    });
}

} // namespace

TEST(faults_in_open_and_in_the_calls_that_only_answer) {
    const Injecting injecting;
    fail_in_turn("open", {ENOMEM, EFAULT}, [](Injector &injector) {
        close_if_open(int(injector.call([] { return open(GPUBUF_DEVICE_PATH, O_RDWR); })));
    });
    fail_in_turn("QUERY", {EFAULT}, [](Injector &injector) {
        inject_ioctl(injector, open_device(), GPUBUF_IOC_QUERY, gpubuf_ioc_query{});
    });
    fail_in_turn("LIST", {EFAULT}, [](Injector &injector) {
        inject_ioctl(injector, allocate(page), GPUBUF_IOC_LIST, gpubuf_ioc_list{});
    });
    fail_in_turn("INFO", {EFAULT}, [](Injector &injector) {
        std::array<gpubuf_ioc_segment, 3> list{};
        gpubuf_ioc_info argument{};
        argument.capacity = list.size();
        argument.segments = reinterpret_cast<uintptr_t>(list.data());
        inject_ioctl(injector, allocate(page, list.size()), GPUBUF_IOC_INFO, argument);
    });
}

TEST(faults_in_alloc) {
    const Injecting injecting;
    // A slip in the way back would lose at least one large segment in each of the two passes.
    constexpr int64_t slack = 6 * MiB;
    const int64_t before = unexplained_bytes();
    fail_alloc_in_turn("ALLOC, buddy", request(4 * MiB, 3));
    fail_alloc_in_turn("ALLOC, huge", request(huge_size, 2));
    auto low = request(page, 2);
    low.max_phys_addr = 16 * MiB - 1;
    fail_alloc_in_turn("ALLOC, below a limit", low);
    std::printf("# %d KiB more is unexplained\n", int((unexplained_bytes() - before) / 1024));
    assert_true(eventually([before] { return unexplained_bytes() - before < slack; }));

    const Reloaded module{"reserve=8M"};
    fail_alloc_in_turn("ALLOC, reserve", request(huge_size));
    fail_alloc_in_turn("ALLOC, buddy and then reserve", request(page, 2));
}

// The list of segments is then too long for a slab, and falls back on vmalloc.
TEST(faults_in_alloc_of_many_segments) {
    const Injecting injecting{"__kvmalloc_node_noprof"};
    fail_alloc_in_turn("ALLOC, 300 segments", request(page, 300));
}

TEST(faults_in_mappings) {
    const Injecting injecting;
    constexpr size_t size = 4 * MiB; // several page tables
    fail_in_turn("mmap that allocates", {ENOMEM}, [](Injector &injector) {
        const Fd file = open_device();
        inject_mmap(injector, file, size);
        assert_int_equal(try_free(file), injector.error() == 0 ? 0 : ENXIO);
    });
    fail_in_turn("mmap", {ENOMEM},
                 [](Injector &injector) { inject_mmap(injector, allocate(size), size); });
    fail_in_turn("mmap of a dma-buf", {ENOMEM}, [](Injector &injector) {
        inject_mmap(injector, export_range(allocate(size), 0, size), size);
    });
    fail_in_turn("munmap of the middle", {ENOMEM}, [](Injector &injector) {
        const Mapping memory{open_device(), 3 * page};
        fill(memory.last(page), 1);
        injector.call([&] { return munmap(memory.data() + page, page); });
        assert_true(is_filled(memory.last(page), 1));
    });
}

TEST(faults_in_export_and_import) {
    open_importer();
    const Injecting injecting;
    fail_in_turn("EXPORT", {ENOMEM, EFAULT}, [](Injector &injector) {
        close_if_open(inject_ioctl(injector, allocate(page), GPUBUF_IOC_EXPORT,
                                   gpubuf_ioc_export{0, 0, 0, page}));
    });

    // An importer's vmap is left out: the dma-buf core warns whenever one fails.
    fail_in_turn("an importer's map", {ENOMEM, EFAULT}, [](Injector &injector) {
        constexpr uint32_t count = 130; // more than one page of a scatterlist
        const Fd importer = open_importer();
        const Fd dmabuf = export_range(allocate(page, count), 0, count * page);
        assert_return_code(ioctl(importer, IMPORTER_IOC_HOLD, int{dmabuf}), errno);
        inject_ioctl(injector, importer, IMPORTER_IOC_MAP,
                     importer_map{IMPORTER_BIDIRECTIONAL, 64, 0, 0});
    });
}

TEST(faults_in_attachments) {
    bind_driver(wide_card);
    const Injecting injecting;
    fail_in_turn("ATTACH", {ENOMEM, ENOSPC, EFAULT}, [](Injector &injector) {
        close_if_open(inject_ioctl(injector, allocate(MiB, 3), GPUBUF_IOC_ATTACH, to_wide_card));
    });

    fail_in_turn("ATTACH_DMABUF", {ENOMEM, EXDEV, EFAULT}, [](Injector &injector) {
        const Fd dmabuf = export_range(allocate(page, 3), 0, 3 * page);
        close_if_open(inject_ioctl(injector, open_device(), GPUBUF_IOC_ATTACH_DMABUF,
                                   gpubuf_ioc_attach_dmabuf{dmabuf, 0, to_wide_card}));
    });

    const auto attach = [] { return Fd{ioctl(allocate(page), GPUBUF_IOC_ATTACH, &to_wide_card)}; };
    fail_in_turn("BUS_ADDRS", {EFAULT}, [&](Injector &injector) {
        uint64_t address = 0;
        inject_ioctl(injector, attach(), GPUBUF_IOC_BUS_ADDRS,
                     gpubuf_ioc_bus_addrs{0, 1, reinterpret_cast<uintptr_t>(&address), 0, 0, 0});
    });
    fail_in_turn("BUS_RANGES", {EFAULT}, [&](Injector &injector) {
        gpubuf_ioc_bus_range range{};
        inject_ioctl(injector, attach(), GPUBUF_IOC_BUS_RANGES,
                     gpubuf_ioc_bus_ranges{0, 1, reinterpret_cast<uintptr_t>(&range), 0, 0, 0});
    });
    fail_in_turn("SYNC", {EFAULT}, [&](Injector &injector) {
        inject_ioctl(injector, attach(), GPUBUF_IOC_SYNC,
                     gpubuf_ioc_sync{GPUBUF_SYNC_FOR_CPU, 0, 0, page});
    });
}

// Only the module's own start fails. The kernel's loader has thousands of allocations besides.
TEST(faults_in_loading) {
    const Reloaded restore{""};
    const Fd image{std::getenv("GUEST_MODULES") + std::string{"/kmod/gpubuf.ko"}, O_RDONLY};
    const Injecting injecting{"do_one_initcall"};
    fail_in_turn("loading", {ENOMEM}, [&](Injector &injector) {
        assert_int_equal(try_rmmod(), 0);
        if (injector.call([&] { return syscall(SYS_finit_module, int{image}, "reserve=2M", 0); }) !=
            0) {
            assert_int_equal(access(GPUBUF_DEVICE_PATH, F_OK), -1);
            assert_int_equal(access("/proc/driver/gpubuf", F_OK), -1);
            assert_int_equal(try_insmod("kmod/gpubuf.ko"), 0);
        }
    });
}

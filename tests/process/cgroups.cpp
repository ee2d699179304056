// SPDX-License-Identifier: MIT
// Under a cgroup's limits, an allocation succeeds or names the limit, and nobody is killed.
#include <barrier>

#include "cycle.hpp"
#include "kernel.hpp"
#include "seccomp.hpp"

using namespace gpubuf;
using namespace test;

namespace {

constexpr size_t cgroup_mib = 64;

/// Moves this process into a new cgroup with one limit, and returns the limit's file.
std::string enter_cgroup(const std::string &limit, const std::string &value) {
    require_guest();
    const std::string group = "/sys/fs/cgroup/limits-" + std::to_string(getpid());
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+" + limit.substr(0, limit.find('.')));
    std::filesystem::create_directory(group);
    write_file(group + "/" + limit, value);
    write_file(group + "/cgroup.procs", "0");
    return group + "/" + limit;
}

/// Empty after a refusal, which must name `file`.
std::optional<Buffer> try_allocate(size_t size, Backend backend, const std::string &file) {
    try {
        return Buffer{size, {.backend = backend, .segment_size = 64 * KiB}};
    } catch (const Error &error) {
        assert_int_equal(error.code(), GPUBUF_ERROR_NO_MEMORY);
        assert_contains(error.what(), file);
        return std::nullopt;
    }
}

} // namespace

TEST(cgroup_memory_can_be_filled_up_to_the_limit) {
    for (const char *limit : {"memory.max", "memory.high"}) {
        const std::string file = enter_cgroup(limit, std::to_string(cgroup_mib * MiB));
        for (const auto backend : {Backend::module, Backend::automatic, Backend::pages}) {
            size_t size = (cgroup_mib + 1) * MiB;
            while (!try_allocate(size, backend, file)) {
                size -= 64 * KiB;
            }
            assert_in_range(size / MiB, cgroup_mib - 8, cgroup_mib - 1);
        }
        write_file(file, "max");
    }
}

TEST(cgroup_room_is_not_promised_to_two_threads) {
    require_cgroup_charges();
    const std::string file = enter_cgroup("memory.max", std::to_string(cgroup_mib * MiB));
    for (const auto backend : {Backend::module, Backend::pages}) {
        for (const size_t mib : {cgroup_mib * 3 / 5, cgroup_mib * 2 / 5}) {
            std::array<std::optional<Buffer>, 2> buffers;
            std::barrier together{2};
            const auto allocate_into = [&](size_t index) {
                together.arrive_and_wait();
                buffers.at(index) = try_allocate(mib * MiB, backend, file);
            };
            std::thread other{allocate_into, 0};
            allocate_into(1);
            other.join();
            assert_int_equal(buffers[0].has_value() + buffers[1].has_value(), cgroup_mib / mib);
        }
    }
}

TEST(cgroup_room_that_another_process_takes_meanwhile_is_noticed) {
    const std::string file = enter_cgroup("memory.max", std::to_string(4 * cgroup_mib * MiB));
    const SharedCount started, ended;
    const auto compete = [&] {
        ++*started;
        started.wait_for(2);
        const auto buffer = try_allocate(3 * cgroup_mib * MiB, Backend::pages, file);
        ++*ended;
        ended.wait_for(2);
    };
    const Child other{compete};
    compete();
    other.assert_succeeds();
}

TEST(cgroup_room_for_page_tables_is_checked_by_the_module) {
    require_cgroup_charges();
    enter_cgroup("memory.max", std::to_string(cgroup_mib * MiB));
    const Fd file = open_device();
    uint32_t count = cgroup_mib * MiB / (16 * KiB);
    for (int error = 0; (error = try_alloc(file, request(16 * KiB, count))) != 0; count -= 4) {
        assert_int_equal(error, ENOMEM);
    }
    const Mapping mapping{file, count * 16 * KiB};
    assert_in_range(count * 16 * KiB / MiB, cgroup_mib - 4, cgroup_mib);
}

TEST(cgroup_limit_on_huge_pages_is_named) {
    const std::string file = enter_cgroup("hugetlb.2MB.max", "4M");
    const Setting huge_pages{"/proc/sys/vm/nr_hugepages", "8"};
    deny(SYS_madvise, EINVAL, MADV_POPULATE_WRITE); // as before Linux 5.14
    assert_false(try_allocate(8 * MiB, Backend::hugetlb, file).has_value());
    assert_true(try_allocate(4 * MiB, Backend::hugetlb, file).has_value());
}

TEST(cgroup_limit_on_threads_is_named) {
    enter_cgroup("pids.max", "1");
    const SocketPath path;
    const Ring ring{raw_format(8 * MiB), 2, {.backend = Backend::pages}};
    assert_error(GPUBUF_ERROR_SYSTEM, "pids.max", [&] { ring.share(path); });
}

// SPDX-License-Identifier: MIT
// Who may have how much, and what happens when memory runs out.
#include <array>

#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "kernel.hpp"
#include "machine.hpp"

using namespace test;

namespace {

constexpr uid_t alice = 1000, bob = 1001;

uint64_t percent_of_ram(unsigned percent) {
    return uint64_t{page} * (sysconf(_SC_PHYS_PAGES) * percent / 100);
}

// Takes exactly `size` bytes, from both sources, and sees that not one page more is given.
void assert_stops_at(uint64_t size) {
    const Fd most = allocate(size - page);
    const Fd last = allocate(page);
    assert_int_equal(try_alloc(open_device(), request(1)), EDQUOT);
    assert_int_equal(try_map(open_device(), page), EDQUOT);
    assert_int_equal(try_free(last), 0);
    assert_int_equal(try_alloc(last, request(page)), 0);
}

std::string enter_cgroup_of_32_mib() {
    std::string group = "/sys/fs/cgroup/limited";
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
    assert_true(mkdir(group.c_str(), 0755) == 0 || errno == EEXIST);
    write_file(group + "/memory.max", "32M");
    write_file(group + "/cgroup.procs", "0");
    return group;
}

} // namespace

TEST(caps_default_to_a_half_and_a_quarter) {
    assert_int_equal(query().total_limit, percent_of_ram(50));
    assert_int_equal(query().user_limit, percent_of_ram(50));
    as_user(alice, [] {
        assert_int_equal(query().user_limit, percent_of_ram(25));
        assert_int_equal(try_alloc(open_device(), request(percent_of_ram(25) + 1)), EDQUOT);
    });
}

TEST(caps_stop_an_ordinary_user) {
    const Parameter cap{"user_max_percent", 1};
    as_user(alice, [] { assert_stops_at(percent_of_ram(1)); });
}

TEST(caps_on_users_are_separate_and_exempt_root) {
    const Parameter cap{"user_max_percent", 1};
    const Fd alices = open_device();
    as_user(alice, [&] { assert_int_equal(try_alloc(alices, request(percent_of_ram(1))), 0); });
    as_user(bob, [] { assert_stops_at(percent_of_ram(1)); });
    assert_int_equal(try_alloc(open_device(), request(percent_of_ram(2))), 0);
}

TEST(caps_on_the_total_stop_everyone) {
    const Parameter cap{"max_percent", 1};
    assert_stops_at(percent_of_ram(1));
    const Fd roots = allocate(huge_size);
    as_user(alice, [] { assert_stops_at(percent_of_ram(1) - huge_size); });
}

TEST(caps_charge_whoever_allocated_wherever_the_fd_goes) {
    const Fd file = open_device();
    as_user(alice, [&] { assert_int_equal(try_alloc(file, request(buddy_size)), 0); });
    assert_int_equal(info(file).owner_uid, alice);
    assert_int_equal(query().user_used, 0);
    as_user(alice, [] { assert_int_equal(query().user_used, buddy_size); });
    as_user(bob, [&] { assert_int_equal(try_free(file), 0); });
    as_user(alice, [] { assert_int_equal(query().user_used, 0); });
}

TEST(caps_count_lingering_buffers_until_the_moment_the_pin_ends) {
    const Parameter cap{"user_max_percent", 1};
    as_user(alice, [] {
        Fd pipe = splice_first_page(Mapping{open_device(), percent_of_ram(1)});
        assert_int_equal(try_alloc(open_device(), request(page)), EDQUOT);
        pipe.close();
        assert_int_equal(try_alloc(open_device(), request(page)), 0);
    });
}

// One page of each buffer is pinned, through each way to map it, and then every holder lets go.
TEST(caps_cannot_be_passed_by_pinning_and_closing) {
    const Parameter cap{"user_max_percent", 1};
    const uint64_t quarter = percent_of_ram(1) / 4 / page * page;
    std::array pins{open_pin_device(), open_pin_device(), open_pin_device(), open_pin_device()};
    as_user(alice, [&] {
        assert_int_equal(try_pin(pins[0], Mapping{open_device(), quarter}.last(page)), 0);
        assert_int_equal(try_pin(pins[1], Mapping{allocate(quarter), page}), 0);
        assert_int_equal(try_pin(pins[2], Mapping{export_range(allocate(quarter), 0, page), page}),
                         0);
        const Fd file = allocate(quarter);
        assert_int_equal(try_pin(pins[3], Mapping{file, page}), 0);
        assert_int_equal(try_free(file), 0);
        assert_int_equal(try_alloc(file, request(quarter)), EDQUOT);
    });
    // Her process has gone, and the pins have not.
    as_user(alice, [&] {
        assert_int_equal(query().user_used, 4 * quarter);
        assert_int_equal(query().lingering, 4 * quarter);
        assert_int_equal(try_alloc(open_device(), request(quarter)), EDQUOT);
    });
    for (Fd &pinned : pins) {
        pinned.close();
    }
    assert_true(eventually([] { return query().total_used == 0; }));
}

TEST(caps_count_the_gaps_that_a_users_alignment_leaves) {
    auto sparse = request(page, 4096);
    sparse.alignment = 4 * MiB; // a page in every block of 16 GiB
    as_user(alice, [&] {
        assert_int_equal(try_alloc(open_device(), sparse), EDQUOT);
        sparse.segment_count = 3;
        const Fd file = allocate(sparse);
        assert_int_equal(query().user_used, 3 * sparse.alignment);
        assert_int_equal(query().total_used, 3 * page);
        assert_int_equal(try_free(file), 0);
        assert_int_equal(query().user_used, 0);
    });
    sparse.segment_count = 3;
    const Fd roots = allocate(sparse);
    assert_int_equal(query().user_used, 3 * page);
}

// The page allocator cannot keep to such a limit, and the search starts each segment at 2 MiB.
TEST(caps_count_the_gaps_that_a_users_address_limit_leaves) {
    const Parameter cap{"user_max_percent", 1};
    assert_return_code(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), errno); // CAP_SYS_RAWIO
    as_user(alice, [] {
        auto low = request(page, 100);
        low.max_phys_addr = 16 * MiB - 1;
        assert_int_equal(try_alloc(open_device(), low), EDQUOT);
        low.segment_count = 3;
        const Fd file = allocate(low);
        assert_int_equal(segments(file).back().source, GPUBUF_SOURCE_HUGE);
        assert_int_equal(query().user_used, 3 * 2 * MiB);
    });
}

TEST(caps_take_nothing_back_when_lowered) {
    const Mapping memory{open_device(), buddy_size};
    fill(memory, 1);
    const Parameter cap{"max_percent", 0};
    assert_int_equal(try_alloc(open_device(), request(page)), EDQUOT);
    assert_int_equal(query().total_used, buddy_size);
    assert_true(is_filled(memory, 1));
}

TEST(caps_take_only_percentages) {
    for (const char *name : {"max_percent", "user_max_percent"}) {
        const std::string path = parameter_path(name), before = read_file(path);
        for (const char *value : {"101", "-1", "half"}) {
            assert_int_not_equal(try_write_file(path, value), 0);
        }
        assert_true(read_file(path) == before);
    }
}

TEST(the_node_is_closed_to_others) {
    struct stat node {};
    assert_return_code(stat(GPUBUF_DEVICE_PATH, &node), errno);
    assert_int_equal(node.st_mode, S_IFCHR | 0660);
}

// Had the OOM killer run, the kernel log would fail the guest.
TEST(more_than_is_available_is_refused_without_killing) {
    const Parameter cap{"max_percent", 100};
    const uint64_t all = query().total_limit;
    assert_int_equal(try_alloc(open_device(), request(all)), ENOMEM);
    assert_int_equal(try_alloc(open_device(), request(4 * MiB, uint32_t(all / (4 * MiB)))), ENOMEM);
    assert_int_equal(query().total_used, 0);
}

TEST(a_process_in_a_cgroup_can_map_its_buffers) {
    enter_cgroup_of_32_mib();
    for (const size_t size : {page, buddy_size, huge_size}) {
        const Fd file = allocate(size);
        fill(Mapping{file, size}, size);
        assert_true(is_filled(Mapping{export_range(file, 0, size), size}, size));
    }
}

TEST(more_than_the_cgroup_allows_is_refused_without_killing) {
    require_cgroup_charges();
    const std::string group = enter_cgroup_of_32_mib();
    assert_int_equal(try_alloc(open_device(), request(MiB, 64)), ENOMEM);
    assert_int_equal(query().total_used, 0);
    const Fd file = allocate(MiB, 16);
    assert_true(std::stoull(read_file(group + "/memory.current")) >= 16 * MiB);
}

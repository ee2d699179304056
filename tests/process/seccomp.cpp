// SPDX-License-Identifier: MIT
// A system call that is denied gives success or an error that says so.
#include "seccomp.hpp"
#include "cycle.hpp"

using namespace gpubuf;
using namespace test;

TEST(seccomp_denying_any_one_call_gives_success_or_its_name) {
    const SocketPath path;
    const SharedCount refusals;
    for (const unsigned number :
         {SYS_memfd_create, SYS_ftruncate,         SYS_madvise,       SYS_pwrite64,   SYS_mbind,
          SYS_move_pages,   SYS_sched_getaffinity, SYS_socket,        SYS_socketpair, SYS_bind,
          SYS_listen,       SYS_connect,           SYS_sendmsg,       SYS_recvmsg,    SYS_shutdown,
          SYS_ppoll,        SYS_eventfd2,          SYS_epoll_create1, SYS_epoll_ctl,  SYS_flock,
          SYS_fchmod,       SYS_fchownat,          SYS_clone3,        SYS_lseek}) {
        in_child([&] {
            allow_seconds(30);
            const Resources before;
            deny(number, EPERM);
            try {
                Cycle{path}.run_to();
            } catch (const Error &error) {
                assert_contains(error.what(), "seccomp");
                ++*refusals;
            }
            before.assert_unchanged();
        });
    }
    assert_in_range(*refusals, 10, 20);
}

TEST(seccomp_that_denies_polling_does_not_hang_a_reader_of_an_ended_ring) {
    allow_seconds(30);
    deny(SYS_ppoll, EPERM);
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    Reader reader{path};
    ring.end(); // leaves a byte unread on the reader's socket
    assert_false(reader.next().has_value());
}

TEST(seccomp_that_denies_numa_calls_is_named) {
    if (access("/sys/devices/system/node/node1", F_OK) != 0) {
        skip_because("needs two NUMA nodes");
    }
    for (const unsigned number : {SYS_mbind, SYS_move_pages}) {
        in_child([number] {
            run_on_cpu(0); // which is on node 0
            deny(number, EPERM);
            assert_error(GPUBUF_ERROR_PERMISSION, "seccomp",
                         [] { Buffer(MiB, {.node = 1, .backend = Backend::pages}); });
            assert_int_equal(Buffer(MiB, {.backend = Backend::pages}).size(), MiB);
        });
    }
}

TEST(pages_are_filled_without_madv_populate_write) {
    deny(SYS_madvise, EINVAL, MADV_POPULATE_WRITE); // as before Linux 5.14
    const Buffer buffer{9 * MiB, {.backend = Backend::pages}};
    assert_true(is_all_present(buffer.host()) && is_zero(buffer.host()));
}

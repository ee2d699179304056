// SPDX-License-Identifier: MIT
// What the application may do around the library: close its standard streams, crash, cancel
// threads and fork.
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cycle.hpp"

using namespace gpubuf;
using namespace test;

// As glibc before 2.32 has it.
extern "C" int fchmodat(int folder, const char *path, mode_t mode, int flags) noexcept {
    errno = ENOTSUP;
    return flags != 0 ? -1 : static_cast<int>(syscall(SYS_fchmodat, folder, path, mode));
}

TEST(no_fd_takes_the_place_of_a_closed_standard_stream) {
    const SocketPath path;
    const Child child{[&] {
        for (const int fd : {0, 1, 2}) {
            close(fd);
        }
        Cycle cycle{path};
        for (size_t step = 1; step <= Cycle::step_count; ++step) {
            cycle.run_to(step);
            assert_true(eventually([] {
                return fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0;
            }));
        }
    }};
    child.assert_succeeds();
}

TEST(frames_are_left_out_of_core_dumps) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    const Reader reader{path};
    const std::string smaps = read_file("/proc/self/smaps");
    for (const BufferView buffer : {ring.buffer(), reader.buffer()}) {
        std::array<char, 32> start{};
        std::snprintf(start.data(), start.size(), "\n%zx-",
                      reinterpret_cast<size_t>(buffer.host().data()));
        const size_t flags = smaps.find("VmFlags:", smaps.find(start.data()));
        assert_contains(smaps.substr(flags, smaps.find('\n', flags) - flags), " dd");
    }
}

TEST(no_call_acts_on_a_pending_cancellation) {
    const SocketPath path;
    const Resources before;
    static std::atomic<bool> finished;
    const auto body = [](void *argument) -> void * {
        pthread_cancel(pthread_self());
        {
            Ring ring{raw_format(8 * MiB), 2};
            ring.share(*static_cast<const std::string *>(argument));
            Reader reader{*static_cast<const std::string *>(argument)};
            (void)reader.fd();
            publish(ring, 2);
            (void)ring.try_acquire(std::chrono::milliseconds{1});
            expect(reader, 0);
            expect(reader, 1);
            (void)reader.try_next(std::chrono::milliseconds{1});
            reader.stop();
            ring.end();
            (void)Pool{KiB, 1}.acquire();
            (void)gpu_count();
            if (ring.buffer().info().backend == Backend::module) {
                const DmaBuf exported{ring.buffer()};
            }
        }
        finished = true;
        pthread_testcancel();
        return nullptr;
    };
    pthread_t thread{};
    void *result = nullptr;
    std::string argument = path;
    assert_int_equal(pthread_create(&thread, nullptr, body, &argument), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_true(finished && result == PTHREAD_CANCELED);
    before.assert_unchanged();
}

TEST(a_forked_child_can_let_go_of_all_that_it_inherits) {
    setenv("GPUBUF_PROCESS_MAX_SIZE", "16M", 1);
    const SocketPath path;
    const Resources before;
    std::optional<Cycle> cycle{std::in_place, path};
    cycle->run_to(7);
    const size_t fds = entries_in("/proc/self/fd");
    in_child([&] {
        cycle.reset();
        before.assert_unchanged();
        assert_int_equal(Buffer(16 * MiB, {.backend = Backend::pages}).size(), 16 * MiB);
    });
    assert_int_equal(entries_in("/proc/self/fd"), fds);
    assert_int_equal(Reader{path}.stats().published, 0);
    cycle->run_to();
}

TEST(a_child_that_has_reused_the_fds_numbers_keeps_its_files) {
    const SocketPath path;
    std::optional<Cycle> cycle{std::in_place, path};
    cycle->run_to(7);
    in_child([&] {
        constexpr int end = 64;
        for (int fd = 3; fd < end; ++fd) {
            assert_int_equal(dup2(STDERR_FILENO, fd), fd);
        }
        cycle.reset();
        for (int fd = 3; fd < end; ++fd) {
            assert_return_code(fcntl(fd, F_GETFD), errno);
        }
    });
}

TEST(a_group_is_admitted_without_fchmodats_flags) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path, std::to_string(getegid()));
    struct stat file {};
    assert_return_code(lstat(path.c_str(), &file), errno);
    assert_int_equal(file.st_mode & 0777, 0660);
}

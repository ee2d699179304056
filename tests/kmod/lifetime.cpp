// SPDX-License-Identifier: MIT
// A buffer lives exactly as long as a file, a mapping or a pin holds it.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include <sys/socket.h>
#include <sys/wait.h>

#include "device.hpp"

using namespace test;

namespace {

enum class Step { close, free, unmap };

// FREE goes through a second descriptor, so that it can follow close(), and takes that one along.
void release_in_order(const std::array<Step, 3> &order, size_t size) {
    const Usage usage;
    Fd file = allocate(size);
    Fd twin{dup(file)};
    Mapping memory{file, size};
    fill(memory, 1);

    for (const Step step : order) {
        if (step == Step::close) {
            file.close();
        } else if (step == Step::free) {
            assert_int_equal(try_free(twin), 0);
            twin.close();
        } else {
            memory.unmap();
        }
        const bool held = twin >= 0 || !memory.empty();
        assert_int_equal(usage.bytes(), held ? size : 0);
        assert_int_equal(usage.lingering(), 0);
        assert_true(is_filled(memory, 1));
    }
}

struct FdMessage {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

void send_fd(int socket, int fd) {
    FdMessage message;
    cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(sizeof(fd));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    assert_int_equal(sendmsg(socket, &message.header, 0), 1);
}

Fd receive_fd(int socket) {
    FdMessage message;
    assert_int_equal(recvmsg(socket, &message.header, 0), 1);
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof(fd));
    return Fd{fd};
}

// Runs `body` in a child, and returns once that has stopped itself with SIGSTOP.
pid_t start_until_stopped(const std::function<void()> &body) {
    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        body();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    return child;
}

int signal_and_wait(pid_t child, int signal) {
    int status = 0;
    assert_return_code(kill(child, signal), errno);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

} // namespace

TEST(lifetime_in_every_order_of_close_free_and_munmap) {
    std::array order{Step::close, Step::free, Step::unmap};
    do {
        release_in_order(order, buddy_size);
        release_in_order(order, huge_size);
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST(lifetime_in_both_orders_of_close_and_munmap) {
    const Usage usage;
    for (const bool close_first : {true, false}) {
        Fd file = allocate(buddy_size);
        Mapping memory{file, buddy_size};
        fill(memory, 1);
        close_first ? file.close() : memory.unmap();
        assert_int_equal(usage.bytes(), buddy_size);
        assert_true(close_first ? is_filled(memory, 1) : is_filled(Mapping{file, buddy_size}, 1));
        close_first ? memory.unmap() : file.close();
        assert_int_equal(usage.bytes(), 0);
    }
}

TEST(lifetime_of_an_old_mapping_is_apart_from_the_next_buffer) {
    const Usage usage;
    const Fd file = allocate(buddy_size);
    Mapping old{file, buddy_size};
    fill(old, 1);
    assert_int_equal(try_free(file), 0);
    assert_int_equal(try_alloc(file, request(page)), 0);
    fill(Mapping{file, page}, 2);
    assert_true(is_filled(old, 1));
    assert_int_equal(usage.bytes(), buddy_size + page);
    old.unmap();
    assert_int_equal(usage.bytes(), page);
}

TEST(lifetime_ends_at_exit) {
    const Usage usage;
    in_child([&usage] {
        const Fd file = open_device();
        const Mapping memory{file, huge_size};
        assert_int_equal(usage.bytes(), huge_size);
        _exit(0);
    });
    assert_true(usage.returns_to_zero());
}

TEST(lifetime_ends_at_kill_9) {
    const Usage usage;
    const pid_t child = start_until_stopped([] {
        const Fd file = open_device();
        const Mapping memory{file, huge_size};
        raise(SIGSTOP);
    });
    assert_int_equal(usage.bytes(), huge_size);
    assert_true(WIFSIGNALED(signal_and_wait(child, SIGKILL)));
    assert_true(usage.returns_to_zero());
}

TEST(lifetime_is_shared_with_a_forked_child) {
    const Usage usage;
    Mapping memory{open_device(), buddy_size};
    in_child([&memory] { fill(memory, 1); });
    assert_true(is_filled(memory, 1));

    const pid_t child = start_until_stopped([&memory] {
        raise(SIGSTOP);
        assert_true(is_filled(memory, 1));
    });
    memory.unmap();
    assert_int_equal(usage.bytes(), buddy_size);
    assert_int_equal(usage.lingering(), 0);
    assert_int_equal(signal_and_wait(child, SIGCONT), 0);
    assert_true(usage.returns_to_zero());
}

TEST(lifetime_passes_with_the_fd_after_its_sender_is_gone) {
    const Usage usage;
    std::array<int, 2> ends{};
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), errno);
    in_child([&ends] {
        const Fd file = allocate(buddy_size);
        fill(Mapping{file, buddy_size}, 1);
        send_fd(ends[0], file);
    });
    assert_int_equal(usage.bytes(), buddy_size);

    Fd file = receive_fd(ends[1]);
    assert_true(is_filled(Mapping{file, buddy_size}, 1));
    file.close();
    assert_true(usage.returns_to_zero());
}

TEST(lifetime_outlasts_every_holder_while_a_pipe_has_a_page) {
    for (const size_t size : {buddy_size, huge_size}) {
        const Usage usage;
        Mapping memory{open_device(), size};
        fill(memory.last(page), 1);
        const Fd pipe = splice_first_page(memory.last(page));
        memory.unmap();
        assert_int_equal(usage.bytes(), size);
        assert_int_equal(usage.lingering(), size);

        for (int i = 0; i < 8; ++i) {
            fill(Mapping{open_device(), size}, 2);
        }
        assert_int_equal(usage.lingering(), size);
        const Mapping copy{page};
        assert_int_equal(read(pipe, copy.data(), page), page);
        assert_true(is_filled(copy, 1));
        assert_true(usage.returns_to_zero());
    }
}

TEST(lifetime_survives_threads_that_race_on_one_file) {
    const Usage usage;
    {
        const Fd file = allocate(2 * page);
        const auto race = [&file] {
            for (int i = 0; i < 500; ++i) {
                const int allocated = try_alloc(file, request(2 * page));
                const int mapped = try_map(file, 2 * page);
                const int freed = try_free(file);
                assert_true(allocated == 0 || allocated == EBUSY);
                assert_true(mapped == 0 || mapped == ENXIO);
                assert_true(freed == 0 || freed == ENXIO);
            }
        };
        const std::jthread first{race}, second{race}, third{race};
    }
    assert_true(usage.returns_to_zero());
}

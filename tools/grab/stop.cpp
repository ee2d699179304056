// SPDX-License-Identifier: MIT
#include "stop.hpp"

#include "system.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace grab::stop {
namespace {

struct State {
    std::atomic<bool> requested{false};
    std::atomic<bool> failed{false};
    std::atomic<int> signal{0};
    // A signal may land on any thread, so EINTR cannot be relied on to wake the reader.
    // Never closed: the handler can run until the process ends.
    std::atomic<int> wake_fd{-1};
};

State &state() noexcept {
    static constinit State instance;
    return instance;
}

void on_signal(int signal) {
    const int saved_errno = errno;
    state().signal = signal;
    request();
    errno = saved_errno;
}

} // namespace

void catch_signals() {
    state().wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (state().wake_fd < 0) {
        fail_errno("create", "an eventfd");
    }
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

void request() noexcept {
    state().requested = true;
    eventfd_write(state().wake_fd, 1);
}

bool requested() noexcept {
    return state().requested;
}

void request_after_failure() noexcept {
    state().failed = true;
    request();
}

bool failed() noexcept {
    return state().failed;
}

void wait() noexcept {
    for (pollfd wake{state().wake_fd, POLLIN, 0}; !requested();) {
        poll(&wake, 1, -1);
    }
}

int caught_signal() noexcept {
    return state().signal;
}

bool wait_readable(int fd) {
    std::array<pollfd, 2> fds{{{fd, POLLIN, 0}, {state().wake_fd, POLLIN, 0}}};
    while (poll(fds.data(), fds.size(), -1) < 0) {
        if (errno != EINTR) {
            fail_errno("wait for", "input");
        }
    }
    return !requested();
}

} // namespace grab::stop

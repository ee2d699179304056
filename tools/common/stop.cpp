// SPDX-License-Identifier: MIT
#include "common/stop.hpp"

#include "common/system.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>

namespace stop {
namespace {

struct State {
    std::atomic<bool> requested{false};
    std::atomic<bool> failed{false};
    std::atomic<int> signal{0};
    std::atomic<int64_t> first_signal_ms{0};
    // A signal may land on any thread, so EINTR cannot be relied on to wake the reader.
    // Never closed: the handler can run until the process ends.
    std::atomic<int> wake_fd{-1};
};

State &state() noexcept {
    static constinit State instance;
    return instance;
}

// The same clock is in <chrono>, which is not promised to be safe in a handler.
int64_t now_ms() noexcept {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

// A second signal kills, for when the output is blocked. But timeout(1) sends its one signal twice,
// to the process and then to its group, so one that comes so soon is the same request.
void on_signal(int signal) {
    constexpr int64_t same_request_ms = 1000;
    const int saved_errno = errno;
    if (int64_t first = 0; state().first_signal_ms.compare_exchange_strong(first, now_ms())) {
        state().signal = signal;
        request();
    } else if (now_ms() - first > same_request_ms) {
        static_cast<void>(std::signal(signal, SIG_DFL));
        static_cast<void>(std::raise(signal));
    }
    errno = saved_errno;
}

} // namespace

void catch_signals() {
    state().wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (state().wake_fd < 0) {
        posix::fail_errno("create", "an eventfd");
    }
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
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

int fd() noexcept {
    return state().wake_fd;
}

int caught_signal() noexcept {
    return state().signal;
}

bool wait_readable(int fd) {
    std::array<pollfd, 2> fds{{{fd, POLLIN, 0}, {state().wake_fd, POLLIN, 0}}};
    while (poll(fds.data(), fds.size(), -1) < 0) {
        if (errno != EINTR) {
            posix::fail_errno("wait for", "input");
        }
    }
    return !requested();
}

} // namespace stop

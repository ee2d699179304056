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

std::atomic<bool> is_requested;
std::atomic<bool> has_failed;
std::atomic<int> first_signal;
std::atomic<int64_t> first_signal_ms;
// A signal may land on any thread, so EINTR cannot be relied on to wake the reader.
// Never closed: the handler can run until the process ends.
std::atomic<int> wake_fd{-1};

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
    if (int64_t first = 0; first_signal_ms.compare_exchange_strong(first, now_ms())) {
        first_signal = signal;
        request();
    } else if ((signal == SIGINT || signal == SIGTERM || signal == SIGQUIT) &&
               now_ms() - first > same_request_ms) {
        static_cast<void>(std::signal(signal, SIG_DFL));
        static_cast<void>(std::raise(signal));
    }
    errno = saved_errno;
}

} // namespace

void catch_signals() {
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        posix::fail_errno("create", "an eventfd");
    }
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    for (const int other : {SIGHUP, SIGQUIT, SIGXCPU, SIGPWR}) {
        if (struct sigaction old{}; sigaction(other, nullptr, &old) == 0 &&
                                    (other != SIGHUP || old.sa_handler != SIG_IGN)) {
            sigaction(other, &action, nullptr); // unless nohup has been here
        }
    }
}

void request() noexcept {
    is_requested = true;
    eventfd_write(wake_fd, 1);
}

bool requested() noexcept {
    return is_requested;
}

void request_after_failure() noexcept {
    has_failed = true;
    request();
}

bool failed() noexcept {
    return has_failed;
}

void wait() noexcept {
    for (pollfd wake{wake_fd, POLLIN, 0}; !requested();) {
        poll(&wake, 1, -1);
    }
}

int fd() noexcept {
    return wake_fd;
}

int caught_signal() noexcept {
    return first_signal;
}

bool wait_readable(int fd) {
    std::array<pollfd, 2> fds{{{fd, POLLIN, 0}, {wake_fd, POLLIN, 0}}};
    while (poll(fds.data(), fds.size(), -1) < 0) {
        if (errno != EINTR) {
            posix::fail_errno("wait for", "input");
        }
    }
    return !requested();
}

} // namespace stop

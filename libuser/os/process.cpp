// SPDX-License-Identifier: MIT
#include "os/process.hpp"

#include "os/error.hpp"

#include <csignal>

#include <pthread.h>
#include <sched.h>

namespace gpubuf::impl {
namespace {

class BlockedSignals {
public:
    BlockedSignals() noexcept {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous_);
    }

    BlockedSignals(const BlockedSignals &) = delete;
    BlockedSignals &operator=(const BlockedSignals &) = delete;
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

} // namespace

unsigned Origin::watch() noexcept {
    // pthread_once, unlike a static's guard, survives a fork in the middle.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { ++generation; }); });
    return generation;
}

void Origin::fail_forked(const char *what) {
    fail(GPUBUF_ERROR_FORKED, "cannot use ", what,
         " after fork(): it belongs to the parent process; fork first, or exec in the child");
}

std::thread start_thread(const char *name, std::function<void()> body) {
    const BlockedSignals inherited;
    return std::thread{[name, body = std::move(body)] {
        pthread_setname_np(pthread_self(), name);
        body();
    }};
}

unsigned usable_cpus() noexcept {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        return std::max(std::thread::hardware_concurrency(), 1U);
    }
    return static_cast<unsigned>(CPU_COUNT(&cpus));
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "os/thread.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <csignal>
#include <memory>
#include <thread>

#include <sched.h>

namespace gpubuf::impl {
namespace {

struct Start {
    const char *name;
    std::function<void()> body;
};

void *run_thread(void *argument) noexcept {
    const std::unique_ptr<Start> start{static_cast<Start *>(argument)};
    pthread_setname_np(pthread_self(), start->name);
    start->body();
    return nullptr;
}

} // namespace

Thread::Thread(const char *name, std::function<void()> body) {
    constexpr size_t least_stack = 1 << 20;
    auto start = std::make_unique<Start>(Start{name, std::move(body)});

    pthread_attr_t attributes;
    size_t stack = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    stack = std::max(stack, least_stack);
    pthread_attr_setstacksize(&attributes, stack);

    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); // the new thread inherits this
    pthread_t id{};
    const int error = pthread_create(&id, &attributes, run_thread, start.get());
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    pthread_attr_destroy(&attributes);
    if (error == EAGAIN) { // glibc's answer to a failed mmap of the stack too
        fail(GPUBUF_ERROR_SYSTEM, "cannot start a thread: either there are too many, by ulimit -u ",
             "(RLIMIT_NPROC) or the cgroup's pids.max, or there is no room for a stack of ",
             size_text(stack), ", which is ulimit -s (RLIMIT_STACK)", memory_limit_advice());
    }
    if (error != 0) {
        fail_system(error, "cannot start a thread");
    }
    (void)start.release();
    id_ = id;
}

void Thread::join() noexcept {
    if (const auto id = std::exchange(id_, std::nullopt)) {
        pthread_join(*id, nullptr);
    }
}

void Thread::detach() noexcept {
    if (const auto id = std::exchange(id_, std::nullopt)) {
        pthread_detach(*id);
    }
}

unsigned usable_cpus() noexcept {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        return std::max(std::thread::hardware_concurrency(), 1U);
    }
    return static_cast<unsigned>(CPU_COUNT(&cpus));
}

} // namespace gpubuf::impl

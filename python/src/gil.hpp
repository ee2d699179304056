// SPDX-License-Identifier: MIT
// Letting other Python threads, and Ctrl-C, in while the library works or waits.
#pragma once

#include "arguments.hpp"

#include <functional>

#include <unistd.h>

namespace gpubuf::python {

/// Releases the GIL for a scope.
class Unlocked {
public:
    Unlocked() noexcept : state_{PyEval_SaveThread()} {}
    Unlocked(const Unlocked &) = delete;
    Unlocked &operator=(const Unlocked &) = delete;

    // Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its
    // stack. Through a destructor that would abort the process, so the thread rests here instead.
    ~Unlocked() {
        try {
            PyEval_RestoreThread(state_);
        } catch (...) {
            for (;;) {
                pause();
            }
        }
    }

private:
    PyThreadState *state_;
};

template <class Work> auto without_gil(Work work) {
    const Unlocked unlocked;
    return work();
}

/// The library's waits go on through a signal, so this is how late Ctrl-C can be.
inline constexpr std::chrono::nanoseconds longest_slice = std::chrono::milliseconds{25};

void check_signals();

/// For a call that blocks and has no timeout. The main thread has another one run it, and after
/// Ctrl-C leaves that to finish alone. So `work` must own what it uses, and no Python object.
void run_interruptibly(const std::function<void()> &work);

/// The same in a destructor. Ctrl-C is raised after it has returned.
void destroy_interruptibly(const std::function<void()> &work) noexcept;

template <class T> std::shared_ptr<T> own_blocking(T *made) {
    return {made, [](T *object) { destroy_interruptibly([object] { delete object; }); }};
}

/// Owns what `make` returns. Both making and destroying it can block: see run_interruptibly().
template <class Make> auto make_blocking(Make make) {
    using T = decltype(make());
    const auto made = std::make_shared<std::unique_ptr<T>>();
    run_interruptibly([made, make] { made->reset(new T(make())); });
    return own_blocking(made->release());
}

/// Returns whether CuPy may be keeping arrays, and so whether to call this again soon.
bool let_cupy_release_arrays();

/// Calls attempt(time to wait) until `done` accepts its result. `done` is called with the GIL,
/// `attempt` perhaps without it. Throws the last attempt's GPUBUF_ERROR_TIMEOUT.
template <class Attempt, class Done>
int wait_for(std::optional<double> timeout, Attempt attempt, Done done) {
    using Clock = std::chrono::steady_clock;
    const auto patience = timeout ? duration_of(*timeout, "timeout") : longest_duration;
    check_signals(); // list(reader) runs no bytecode, and may never have to wait
    // Kept at once, since `done` may make other calls.
    std::string cause;
    const auto attempt_for = [&](Clock::duration time) {
        const int result = attempt(time);
        if (result == GPUBUF_ERROR_TIMEOUT) {
            cause = gpubuf_last_error();
        }
        return result;
    };
    int result = attempt_for(Clock::duration{0});
    if (done(result)) {
        return result;
    }

    Clock::duration slice = std::chrono::microseconds{500};
    const auto deadline = Clock::now() + patience;
    for (bool cupy = let_cupy_release_arrays(); Clock::now() < deadline;
         cupy = let_cupy_release_arrays()) {
        slice = cupy ? std::min(slice + slice / 2, longest_slice) : longest_slice;
        result = without_gil([&] { return attempt_for(std::min(slice, deadline - Clock::now())); });
        if (done(result)) {
            return result;
        }
        check_signals();
    }
    throw Error{GPUBUF_ERROR_TIMEOUT, cause};
}

} // namespace gpubuf::python

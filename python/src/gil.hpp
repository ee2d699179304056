// SPDX-License-Identifier: MIT
// Letting other Python threads, and Ctrl-C, in while the library works or waits.
#pragma once

#include "arguments.hpp"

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

/// Owns what `make` returns. Both making and destroying it can block, so neither holds the GIL.
template <class Make> auto make_blocking(Make make) {
    using T = decltype(make());
    return std::shared_ptr<T>{without_gil([&] { return new T(make()); }),
                              [](T *object) { without_gil([object] { delete object; }); }};
}

/// Calls attempt(time to wait) until `done` accepts its result. `done` is called with the GIL,
/// `attempt` perhaps without it. Throws GPUBUF_ERROR_TIMEOUT, naming the `missing` thing.
template <class Attempt, class Done>
auto wait_for(const char *missing, std::optional<double> timeout, Attempt attempt, Done done) {
    using Clock = std::chrono::steady_clock;
    // The library's waits go on through a signal, so this is how late Ctrl-C can be.
    constexpr Clock::duration slice = std::chrono::milliseconds{50};

    const auto patience = timeout ? duration_of(*timeout, "timeout") : longest_duration;
    auto result = attempt(Clock::duration{0});
    if (done(result)) {
        return result;
    }
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
        result = without_gil([&] { return attempt(std::min(slice, deadline - Clock::now())); });
        if (done(result)) {
            return result;
        }
        if (PyErr_CheckSignals() != 0) {
            throw nb::python_error{};
        }
    }
    throw Error{GPUBUF_ERROR_TIMEOUT, std::string{"no "} + missing + " came in time"};
}

} // namespace gpubuf::python

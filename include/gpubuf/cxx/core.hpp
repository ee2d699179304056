// SPDX-License-Identifier: MIT
// Errors, and the few things that every C++ type shares. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/gpubuf.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace gpubuf {

class Error : public std::runtime_error {
public:
    Error(gpubuf_status code, const std::string &message)
        : std::runtime_error{message}, code_{code} {}

    [[nodiscard]] gpubuf_status code() const noexcept { return code_; }

private:
    gpubuf_status code_;
};

using Stream = gpubuf_stream;

inline constexpr int no_gpu = GPUBUF_NO_GPU;
inline constexpr int any_node = GPUBUF_ANY_NODE;

/// Any duration, in nanoseconds. One that is too long for those, such as seconds::max(), is for
/// ever.
struct Duration : std::chrono::nanoseconds {
    constexpr Duration() noexcept : duration{0} {}

    template <class Rep, class Period>
    constexpr Duration(std::chrono::duration<Rep, Period> time) noexcept : duration{max()} {
        constexpr double most_seconds = 9e9;
        if (const double seconds = std::chrono::duration<double>{time}.count();
            seconds < -most_seconds) {
            duration::operator=(min());
        } else if (seconds < most_seconds) {
            duration::operator=(std::chrono::ceil<duration>(time));
        }
    }
};

namespace detail {

inline void check(int status) {
    if (status < 0) {
        throw Error{static_cast<gpubuf_status>(status), gpubuf_last_error()};
    }
}

// Like check(), but returns false for a timeout.
inline bool in_time(int status) {
    if (status != GPUBUF_ERROR_TIMEOUT) {
        check(status);
    }
    return status == GPUBUF_OK;
}

// A deadline that has already passed must not turn into GPUBUF_FOREVER.
inline int64_t timeout_ns(Duration timeout) noexcept {
    return std::max<int64_t>(timeout.count(), 0);
}

template <auto Destroy> struct Deleter {
    template <class T> void operator()(T *handle) const noexcept { Destroy(handle); }
};

template <class T, auto Destroy> using Handle = std::unique_ptr<T, Deleter<Destroy>>;

template <class T> const T *itself(const T *handle) noexcept {
    return handle;
}

// A View that owns its handle. `Viewed` converts the owned handle to the one that View wraps.
template <class View, class T, auto Destroy, auto Viewed = itself<T>> class Owning : public View {
public:
    Owning(Owning &&other) noexcept : Owning{other.release()} {}

    Owning &operator=(Owning &&other) noexcept {
        owner_.reset(other.release());
        View::operator=(View{Viewed(owner_.get())});
        return *this;
    }

protected:
    explicit Owning(T *handle) noexcept : View{Viewed(handle)}, owner_{handle} {}
    ~Owning() = default;

    [[nodiscard]] T *handle() const noexcept { return owner_.get(); }

private:
    T *release() noexcept {
        View::operator=(View{nullptr});
        return owner_.release();
    }

    Handle<T, Destroy> owner_;
};

// Calls a C function whose last parameter receives a T.
template <class T, class Function, class... Args> T get(Function function, Args... args) {
    T result{};
    if constexpr (requires { result.struct_size; }) {
        result.struct_size = sizeof result;
    }
    check(function(args..., &result));
    return result;
}

} // namespace detail

/// Returns 0 if there is no CUDA driver or no GPU; gpubuf_last_error() then says which.
inline int gpu_count() {
    int count = 0;
    if (const int status = gpubuf_gpu_count(&count); status != GPUBUF_ERROR_NO_GPU) {
        detail::check(status);
    }
    return count;
}

inline uint64_t parse_size(const std::string &text) {
    return detail::get<uint64_t>(gpubuf_parse_size, text.c_str());
}

} // namespace gpubuf

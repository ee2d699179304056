// SPDX-License-Identifier: MIT
// What every C entry point shares: argument checks, and exceptions as codes.
#pragma once

#include "base/error.hpp"
#include "os/thread.hpp"

#include <cstring>
#include <new>

namespace gpubuf::impl {

/// Sets this thread's message, without allocating, and returns `code`.
int report(gpubuf_status code, const char *message, const char *advice = "") noexcept;

/// Runs `body`, which returns a status or nothing. This form is for calls that take nanoseconds,
/// where a NoCancel would show: `body` must have its own around any cancellation point.
template <class Body> int guarded_briefly(Body body) {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return GPUBUF_OK;
        } else {
            return body();
        }
    } catch (const Error &failure) {
        return report(failure.code(), failure.what());
    } catch (const std::bad_alloc &) {
        return report(GPUBUF_ERROR_NO_MEMORY, "the library is out of heap memory",
                      memory_limit_advice());
    } catch (const std::exception &error) {
        return report(GPUBUF_ERROR_SYSTEM, error.what());
    }
}

template <class Body> int guarded(Body body) {
    const NoCancel no_cancel;
    return guarded_briefly(body);
}

template <class T> T &required(T *pointer, const char *name) {
    if (pointer == nullptr) {
        fail(GPUBUF_ERROR_INVALID, "the argument `", name, "` is NULL");
    }
    return *pointer;
}

/// Stores what `make` returns in `*out`, which is NULL or 0 if it throws.
template <class T, class Make> int produce(T *out, const char *name, Make make) {
    return guarded([&] {
        required(out, name) = {};
        *out = make();
    });
}

/// The status of a wait.
inline int or_timeout(bool in_time, const char *message) noexcept {
    return in_time ? GPUBUF_OK : report(GPUBUF_ERROR_TIMEOUT, message);
}

/// The object behind an opaque handle. Each handle's file names its type with a specialization.
template <class Handle> struct HandleTraits;

template <class Handle> auto *from_c(Handle *handle) noexcept {
    using Object = typename HandleTraits<std::remove_const_t<Handle>>::type;
    return reinterpret_cast<std::conditional_t<std::is_const_v<Handle>, const Object, Object> *>(
        handle);
}

template <class Handle> auto &object(Handle *handle) {
    return required(from_c(handle), HandleTraits<std::remove_const_t<Handle>>::name);
}

/// For a handle whose object is a ParentOnly.
template <class Handle> auto &owned(Handle *handle) {
    auto &wrapper = object(handle);
    wrapper.origin().require(HandleTraits<std::remove_const_t<Handle>>::phrase);
    return *wrapper;
}

#define GPUBUF_HANDLE(handle, object_type)                                                         \
    template <> struct gpubuf::impl::HandleTraits<gpubuf_##handle> {                               \
        using type = object_type;                                                                  \
        static constexpr const char *phrase = "this " #handle;                                     \
        static constexpr const char *name = #handle;                                               \
    }

/// produce(), for a new object.
template <class Handle, class Make> int create(Handle **out, Make make) {
    return produce(out, HandleTraits<Handle>::name, [&] {
        typename HandleTraits<Handle>::type *made = make();
        return reinterpret_cast<Handle *>(made);
    });
}

template <class Handle> void destroy(Handle *handle) noexcept {
    const NoCancel no_cancel;
    delete from_c(handle);
}

[[noreturn]] void fail_struct_size(uint32_t given, size_t size);

/// The caller's struct, which must have this library's layout.
template <class T> T &sized(T *given, const char *name) {
    if (required(given, name).struct_size != sizeof(T)) {
        fail_struct_size(given->struct_size, sizeof(T));
    }
    return *given;
}

template <class T> T read_struct(const T *given, const T &defaults) {
    return given != nullptr ? sized(given, "options") : defaults;
}

template <class T> void write_struct(T *out, const char *name, T value) {
    value.struct_size = sizeof(T);
    sized(out, name) = value;
}

inline gpubuf_memory_options read_memory_options(const gpubuf_memory_options *options) {
    return read_struct(options, GPUBUF_MEMORY_OPTIONS_INIT);
}

class Buffer;

inline const gpubuf_buffer *to_c(const Buffer &buffer) noexcept {
    return reinterpret_cast<const gpubuf_buffer *>(&buffer);
}

} // namespace gpubuf::impl

GPUBUF_HANDLE(buffer, Buffer);

// SPDX-License-Identifier: MIT
// Loading another project's library, which then stays loaded: its threads and types outlive its
// use.
#pragma once

#include "error.hpp"

#include <csignal>

#include <dlfcn.h>

namespace gpubuf::impl {

class Library {
public:
    /// `failure` starts each error.
    Library(const std::string &file, std::string failure)
        : failure_{std::move(failure)}, handle_{dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)} {
        if (handle_ == nullptr) {
            fail(GPUBUF_ERROR_UNSUPPORTED, failure_, ": ", printable(dlerror()));
        }
    }

    /// Also from the libraries that it needs.
    template <class Function> void find_if_present(Function *&function, const char *name) const {
        function = reinterpret_cast<Function *>(dlsym(handle_, name));
    }

    template <class Function> void find(Function *&function, const char *name) const {
        find_if_present(function, name);
        if (function == nullptr) {
            fail(GPUBUF_ERROR_UNSUPPORTED, failure_, ": it has no ", name);
        }
    }

private:
    std::string failure_;
    void *handle_;
};

/// The threads that a library starts meanwhile inherit this, and so take none of the application's
/// signals.
class NoSignals {
public:
    NoSignals() noexcept {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &previous_);
    }
    NoSignals(const NoSignals &) = delete;
    NoSignals &operator=(const NoSignals &) = delete;
    ~NoSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

inline std::string text_or_empty(const char *text) {
    return text != nullptr ? text : "";
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "process.hpp"

#include "error.hpp"

#include <pthread.h>

namespace gpubuf::impl {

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

} // namespace gpubuf::impl

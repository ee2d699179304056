// SPDX-License-Identifier: MIT
// The calls that belong to no handle.
#include "abi/guard.hpp"
#include "cuda/driver.hpp"
#include "size.hpp"

#include <array>

using namespace gpubuf::impl;

namespace {

thread_local std::array<char, 1024> last_error;

} // namespace

int gpubuf::impl::report(gpubuf_status code, const char *message, const char *advice) noexcept {
    size_t length = 0;
    for (const std::string_view part : {message, advice}) {
        length += part.copy(last_error.data() + length, last_error.size() - 1 - length);
    }
    last_error[length] = '\0';
    return code;
}

void gpubuf::impl::fail_struct_size(uint32_t given, size_t size) {
    fail(GPUBUF_ERROR_INVALID, "a struct_size of ", given, " is wrong, and should be ", size,
         ": set it to the struct's sizeof or use its _INIT macro, and build with the headers of "
         "gpubuf " GPUBUF_VERSION);
}

const char *gpubuf_last_error(void) {
    return last_error.data();
}

int gpubuf_fail(int status, const char *message) {
    if (message != last_error.data()) {
        report(GPUBUF_OK, message != nullptr ? message : "");
    }
    return status;
}

const char *gpubuf_version(void) {
    return GPUBUF_VERSION;
}

int gpubuf_gpu_count(int *count) {
    return produce(count, "count", cuda::gpu_count);
}

int gpubuf_parse_size(const char *text, uint64_t *bytes) {
    return produce(bytes, "bytes", [&] { return parse_size(&required(text, "text")); });
}

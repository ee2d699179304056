// SPDX-License-Identifier: MIT
// For the wheel, and for a build that lacks the libraries.
#include "recording/commands.hpp"

#include <gpubuf/gpubuf.hpp>

namespace recording {
namespace {

[[noreturn]] void fail_absent() {
    throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED,
                        "this gpubuf was built without record and replay; install gpubuf-tools, or "
                        "run make with liburing, zstd, lz4 and zlib installed"};
}

} // namespace

Summary record(const RecordOptions & /*options*/) {
    fail_absent();
}

Summary replay(const ReplayOptions & /*options*/) {
    fail_absent();
}

} // namespace recording

// SPDX-License-Identifier: MIT
// An owned file descriptor, and errors from system calls.
#pragma once

#include <fd.hpp>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

namespace posix {

using gpubuf::impl::Fd;

/// Throws "cannot VERB OBJECT: " and the text of errno.
[[noreturn]] inline void fail_errno(std::string_view verb, std::string_view object) {
    const int error = errno;
    throw std::system_error{error, std::generic_category(),
                            "cannot " + std::string{verb} + " " + std::string{object}};
}

} // namespace posix

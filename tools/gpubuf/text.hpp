// SPDX-License-Identifier: MIT
// Numbers and outside text, made fit for a terminal.
#pragma once

#include "common/formatting.hpp"

#include <size_text.hpp>

namespace tool {

using gpubuf::impl::size_text;
using text::printable;
using text::quote;

/// To standard error. Its terminal may have gone, which is no reason to stop.
inline void say(const std::string &message) {
    static_cast<void>(std::fprintf(stderr, "gpubuf: %s\n", printable(message).c_str()));
}

} // namespace tool

// SPDX-License-Identifier: MIT
// Numbers and outside text, made fit for a terminal.
#pragma once

#include "common/formatting.hpp"

#include <size_text.hpp>

#include <string>
#include <string_view>

namespace tool {

using gpubuf::impl::size_text;
using text::quote;

/// The escapes of quote(), for a whole message, whose own quotes stay as they are.
std::string printable(std::string_view text);

} // namespace tool

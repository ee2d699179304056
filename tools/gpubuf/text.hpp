// SPDX-License-Identifier: MIT
// Numbers and outside text, made fit for a terminal.
#pragma once

#include "common/formatting.hpp"

#include <size_text.hpp>

namespace tool {

using gpubuf::impl::size_text;
using text::printable;
using text::quote;

} // namespace tool

// SPDX-License-Identifier: MIT
// Two things about exceptions that Python has no call for, and that its instructions show. Wherever
// those are not as expected, the answer is false.
#pragma once

#include "binding.hpp"

namespace gpubuf::python {

void learn_opcodes();

/// Whether an `except` block is ending, and so destroying the variables of the functions that its
/// exception has left. That is also how a Thread or a Process that raises ends.
bool is_dropping_a_traceback();

/// Whether the exception that is being handled will go on, as it does after a `finally` block.
bool will_be_raised_again(nb::handle exception);

} // namespace gpubuf::python

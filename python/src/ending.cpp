// SPDX-License-Identifier: MIT
#include "ending.hpp"

#include <cstdlib>

namespace gpubuf::python {
namespace {

struct Opcodes {
    int pop_except, delete_fast, delete_name, delete_global, delete_deref;
};

Opcodes opcodes;
std::array<char, 128> uncaught_name; // of the exception that is ending the interpreter

void end_with(const gpubuf_ring *ring, const std::string &cause) {
    const std::string message = "the ring's writer " + cause;
    gpubuf_ring_end(const_cast<gpubuf_ring *>(ring), GPUBUF_ERROR_SYSTEM, message.c_str());
}

bool is_failure(nb::handle exception) {
    if (PyErr_GivenExceptionMatches(exception.ptr(), PyExc_SystemExit) != 0) {
        const nb::object code = exception.attr("code");
        return !code.is_none() && !code.equal(nb::int_{0});
    }
    return !exception.is_none();
}

// A function that raises keeps its variables in the traceback, so they are destroyed where the
// `except` block ends. That is also how a Thread or a Process that raises ends. Python has no call
// that says so, but the instruction does: POP_EXCEPT, or for `except ... as name` the store of None
// two instructions later, which a deletion follows. multiprocessing catches sys.exit() in that
// second way, and it may have been no failure.
bool is_dropping_a_traceback() {
    const nb::handle frame{reinterpret_cast<PyObject *>(PyEval_GetFrame())};
    if (!frame) {
        return false;
    }
    const nb::bytes code{frame.attr("f_code").attr("co_code")};
    const auto opcode_at = [&code, now = nb::cast<int64_t>(frame.attr("f_lasti"))](int distance) {
        const auto offset = static_cast<size_t>(now + int64_t{2} * distance);
        return offset < code.size() ? static_cast<uint8_t>(code.c_str()[offset]) : -1;
    };
    const int next = opcode_at(1);
    const bool deletes = next == opcodes.delete_fast || next == opcodes.delete_name ||
                         next == opcodes.delete_global || next == opcodes.delete_deref;
    return opcode_at(0) == opcodes.pop_except ||
           (opcode_at(-2) == opcodes.pop_except && deletes &&
            !nb::cast<bool>(
                frame.attr("f_code").attr("co_names").attr("__contains__")("SystemExit")));
}

struct AtExit {
    const gpubuf_ring *ring;
    std::function<void()> destroy;

    static void run(int status, void *argument) {
        const std::unique_ptr<AtExit> self{static_cast<AtExit *>(argument)};
        if (status != 0) {
            end_with(self->ring, "exited with status " + std::to_string(status));
        }
        self->destroy();
    }
};

} // namespace

void watch_for_failure_at_exit() {
    const nb::object numbers = nb::module_::import_("opcode").attr("opmap");
    const auto number = [&](const char *name) {
        return nb::cast<int>(numbers.attr("get")(name, -2));
    };
    opcodes = {number("POP_EXCEPT"), number("DELETE_FAST"), number("DELETE_NAME"),
               number("DELETE_GLOBAL"), number("DELETE_DEREF")};

    // sys.last_value is cleared before the program's variables are. At a prompt it is an old error.
    nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
        const nb::handle exception{PySys_GetObject("last_value")};
        if (exception && !exception.is_none() && PySys_GetObject("ps1") == nullptr) {
            std::string_view{nb::inst_name(exception).c_str()}.copy(uncaught_name.data(),
                                                                    uncaught_name.size() - 1);
        }
    }));
}

void end_if_raised(const gpubuf_ring *ring, nb::handle exception) {
    if (is_failure(exception)) {
        end_with(ring, std::string{"raised "} + nb::inst_name(exception).c_str());
    }
}

bool end_if_dropped_by_failure(const gpubuf_ring *ring, std::function<void()> destroy) noexcept
    try {
    const nb::error_scope being_raised;
    if (uncaught_name[0] != '\0') {
        end_with(ring, std::string{"raised "} + uncaught_name.data());
    } else if (Py_IsInitialized() == 0) { // only the C library learns sys.exit()'s status
        return on_exit(AtExit::run, new AtExit{ring, std::move(destroy)}) == 0;
    } else if (is_dropping_a_traceback()) {
        end_with(ring, "raised an exception");
    }
    return false;
} catch (const std::exception &) {
    return false; // out of memory
}

} // namespace gpubuf::python

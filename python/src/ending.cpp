// SPDX-License-Identifier: MIT
#include "ending.hpp"

#include "bytecode.hpp"

#include <cstdlib>

namespace gpubuf::python {
namespace {

bool is_standalone;                  // the process exits when the interpreter has ended
std::array<char, 128> uncaught_name; // of the last exception that was printed, perhaps long ago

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

struct AtExit {
    const gpubuf_ring *ring;
    std::function<void()> destroy;

    static void run(int status, void *argument) {
        const std::unique_ptr<AtExit> self{static_cast<AtExit *>(argument)};
        if (status != 0) {
            end_with(self->ring, uncaught_name[0] != '\0'
                                     ? std::string{"raised "} + uncaught_name.data()
                                     : "exited with status " + std::to_string(status));
        }
        self->destroy();
    }
};

} // namespace

void watch_for_failure_at_exit() {
    learn_opcodes();
    const nb::object command_line = nb::module_::import_("sys").attr("orig_argv");
    is_standalone = nb::len(command_line) != 0;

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

void end_if_raising(const gpubuf_ring *ring) {
    PyObject *value = nullptr, *type = nullptr, *traceback = nullptr;
    PyErr_GetExcInfo(&type, &value, &traceback);
    const std::array owned{nb::steal(value), nb::steal(type), nb::steal(traceback)};
    const nb::handle exception = owned[0];
    if (exception && !exception.is_none() &&
        PyErr_GivenExceptionMatches(exception.ptr(), PyExc_GeneratorExit) == 0 &&
        will_be_raised_again(exception)) {
        end_if_raised(ring, exception);
    }
}

bool end_if_dropped_by_failure(const gpubuf_ring *ring, std::function<void()> destroy) noexcept
    try {
    const nb::error_scope being_raised;
    if (std::string_view{uncaught_name.data()} == "KeyboardInterrupt") { // no exit() follows
        end_with(ring, "raised KeyboardInterrupt");
    } else if (Py_IsInitialized() == 0) { // only the C library learns the exit status
        return is_standalone && on_exit(AtExit::run, new AtExit{ring, std::move(destroy)}) == 0;
    } else if (is_dropping_a_traceback()) {
        end_with(ring, "raised an exception");
    }
    return false;
} catch (const std::exception &) {
    return false; // out of memory
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
#include "gil.hpp"

#include "cuda/context.hpp"
#include "os/thread.hpp"

#include <future>

namespace gpubuf::python {
namespace {

thread_local bool is_helper; // a thread of run_interruptibly(), which never has the GIL

// Python runs its signal handlers on the main thread alone.
bool can_be_interrupted() noexcept {
    return Py_IsInitialized() != 0 && gettid() == getpid();
}

// Runs at the interpreter's next instruction.
int raise_saved(void *saved) noexcept {
    const std::unique_ptr<nb::python_error> error{static_cast<nb::python_error *>(saved)};
    error->restore();
    return -1;
}

} // namespace

void check_signals() {
    if (PyErr_CheckSignals() != 0) {
        throw nb::python_error{};
    }
}

void run_interruptibly(const std::function<void()> &work) {
    if (!can_be_interrupted()) {
        return without_gil(work);
    }
    std::future<void> result;
    impl::Thread thread;
    try {
        const auto task = std::make_shared<std::packaged_task<void()>>(work);
        result = task->get_future();
        const auto callers = cuda::is_started() ? cuda::Context::current() : std::nullopt;
        thread = {"gpubuf-python", [task, callers] {
                      is_helper = true;
                      std::optional<cuda::Current> current; // the library waits for that context
                      if (callers) {
                          current.emplace(*callers);
                      }
                      (*task)();
                  }};
    } catch (const std::exception &) {
        return without_gil(work); // the process may have no more threads
    }

    try {
        while (without_gil([&] { return result.wait_for(longest_slice); }) !=
               std::future_status::ready) {
            check_signals();
        }
    } catch (const nb::python_error &) {
        thread.detach();
        throw;
    }
    result.get();
}

void destroy_interruptibly(const std::function<void()> &work) noexcept {
    if (is_helper) {
        return work(); // its abandoned call had the last reference
    }
    const nb::error_scope being_raised;
    try {
        run_interruptibly(work);
    } catch (const nb::python_error &error) {
        Py_AddPendingCall(raise_saved, new (std::nothrow) nb::python_error{error});
    }
}

// CuPy keeps the source of a copy from pinned memory until the copy has ended, but looks only when
// it next allocates pinned memory. Meanwhile the source's slot is in use. Memory is pinned only if
// this library has started CUDA.
bool let_cupy_release_arrays() {
    PyObject *cupy = PyDict_GetItemString(PyImport_GetModuleDict(), "cupy.cuda");
    if (cupy == nullptr || !cuda::is_started()) {
        return false;
    }
    const nb::object allocate = nb::getattr(cupy, "alloc_pinned_memory", nb::none());
    if (allocate.is_none()) {
        return false; // it is still being imported
    }
    const cuda::OutsideCapture outside; // CuPy queries its events
    allocate(0);
    return true;
}

} // namespace gpubuf::python

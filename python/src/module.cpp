// SPDX-License-Identifier: MIT
#include "cuda/users.hpp"
#include "forking.hpp"
#include "gil.hpp"

#include <unwind.h>

NB_MODULE(_core, module) {
    using namespace gpubuf::python;

    // A daemon thread that waits for a frame at exit still has its objects, and that is no leak.
    nb::set_leak_warnings(false);

    // This module's private unwinder fills a table on its first use. Python ends a daemon thread
    // with the system's unwinder, which calls into ours, and that aborts if the table is still
    // empty.
    _Unwind_Backtrace(
        [](_Unwind_Context * /*frame*/, void * /*data*/) { return _URC_END_OF_STACK; }, nullptr);

    // Before the frameworks free their memory, which waits for kernels that may be waiting for
    // rows.
    nb::module_::import_("atexit").attr("register")(
        nb::cpp_function(cuda::Teardown::announce_exit));
    watch_for_forks();
    bind_errors(module);
    bind_views(module);
    bind_format(module);
    bind_buffer(module);
    bind_pool(module);
    bind_frame(module);
    bind_reader(module);
    bind_align(module);
    bind_reports(module);
    bind_ring(module);
    bind_camera(module);
    bind_converter(module);
    bind_recording(module);

    module.def("version", gpubuf_version);
    module.def(
        "gpu_count", [] { return *make_blocking(gpubuf::gpu_count); },
        "Starts the CUDA driver and counts its GPUs. 0 where there is no driver.");
}

// SPDX-License-Identifier: MIT
#include "ending.hpp"
#include "gil.hpp"

NB_MODULE(_core, module) {
    using namespace gpubuf::python;

    // A daemon thread that waits for a frame at exit still has its objects, and that is no leak.
    nb::set_leak_warnings(false);

    watch_for_failure_at_exit();
    bind_errors(module);
    bind_views(module);
    bind_format(module);
    bind_buffer(module);
    bind_pool(module);
    bind_frame(module);
    bind_reader(module);
    bind_align(module);
    bind_ring(module);
    bind_camera(module);
    bind_converter(module);

    module.def("version", gpubuf_version);
    module.def(
        "gpu_count", [] { return *make_blocking(gpubuf::gpu_count); },
        "Starts the CUDA driver and counts its GPUs. 0 where there is no driver.");
}

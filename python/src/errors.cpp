// SPDX-License-Identifier: MIT
// The library's errors as Python's exceptions.
#include "binding.hpp"

namespace gpubuf::python {
namespace {

// This must run no bytecode, such as an __init__: at exit, Python could end a daemon thread there
// by unwinding it, which aborts the process.
void translate(const std::exception_ptr &thrown, void * /*payload*/) try {
    std::rethrow_exception(thrown);
} catch (const Error &error) {
    const nb::object kind = nb::module_::import_("gpubuf._errors")
                                .attr(error.code() == GPUBUF_ERROR_TIMEOUT ? "Timeout" : "Error");
    const nb::object exception = kind(decode(error.what()));
    exception.attr("code") = error.code();
    PyErr_SetObject(kind.ptr(), exception.ptr());
}

} // namespace

nb::str decode(std::string_view text) {
    return nb::steal<nb::str>(
        nb::bytes{text.data(), text.size()}.attr("decode")("utf-8", "backslashreplace").release());
}

void bind_errors(nb::module_ &module) {
    nb::enum_<gpubuf_status>{module, "Status", "The kind of an Error, as in its `code`."}
        .value("INVALID", GPUBUF_ERROR_INVALID, "A bad argument, or a call out of order.")
        .value("NO_MEMORY", GPUBUF_ERROR_NO_MEMORY, "Too little, or no run that is long enough.")
        .value("LIMIT", GPUBUF_ERROR_LIMIT, "Past a cap.")
        .value("PERMISSION", GPUBUF_ERROR_PERMISSION)
        .value("UNSUPPORTED", GPUBUF_ERROR_UNSUPPORTED, "Not on this machine, device or backend.")
        .value("BUSY", GPUBUF_ERROR_BUSY)
        .value("TIMEOUT", GPUBUF_ERROR_TIMEOUT)
        .value("SYSTEM", GPUBUF_ERROR_SYSTEM, "Any other failure.")
        .value("NO_GPU", GPUBUF_ERROR_NO_GPU, "No CUDA driver, or no such GPU.")
        .value("GPU", GPUBUF_ERROR_GPU, "A CUDA call failed.")
        .value("GPU_RESET", GPUBUF_ERROR_GPU_RESET)
        .value("FORKED", GPUBUF_ERROR_FORKED, "The object belongs to the parent process.")
        .value("NO_DEVICE", GPUBUF_ERROR_NO_DEVICE, "No such camera, or it has gone.")
        .value("UNREACHABLE", GPUBUF_ERROR_UNREACHABLE, "The device cannot address this memory.")
        .value("NO_WRITER", GPUBUF_ERROR_NO_WRITER, "No ring is there, or its writer has died.")
        .value("PROTOCOL", GPUBUF_ERROR_PROTOCOL, "Another version of the ring, or a corrupt one.")
        .value("END", GPUBUF_END, "The ring has ended.")
        .value("INCOMPLETE", GPUBUF_ERROR_INCOMPLETE, "The rest of a frame will never come.");
    nb::register_exception_translator(translate);
}

} // namespace gpubuf::python

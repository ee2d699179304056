// SPDX-License-Identifier: MIT
// What a ring and a camera have in common.
#pragma once

#include "base/process.hpp"
#include "reader.hpp"

#include <nanobind/stl/vector.h>

namespace gpubuf::python {

/// The exception that is in flight or being handled, or None.
inline nb::object current_exception() {
    return nb::module_::import_("sys").attr("exc_info")()[1];
}

/// What close() and `with` do first. A ring that is dropped without either has failed.
template <class T> void leave_source(T &self, nb::handle from_with) {
    const nb::object exception = from_with ? nb::borrow(from_with) : current_exception();
    if (self.closed() || self.origin.forked()) {
        return;
    }
    if (exception.is_none()) {
        return self.get()->end();
    }
    self.get()->end({GPUBUF_ERROR_SYSTEM, std::string{"the ring's writer raised "} +
                                              nb::inst_name(exception).c_str() +
                                              "; if it had finished, it should call end()"});
}

/// None is no timeout. To the library that is 0, which in Python would mean not to wait.
inline std::chrono::nanoseconds stall_timeout_of(std::optional<double> seconds) {
    if (seconds && !(*seconds > 0)) {
        fail("stall_timeout must be a number of seconds above 0, or None");
    }
    return duration_of(seconds.value_or(0), "stall_timeout");
}

/// T::get() gives a shared Ring or Camera, and T::gpu the GPU that it was made for.
template <class T> void def_source(nb::class_<T> &type) {
    type.def(
            "reader",
            [](const T &self, const Choice<ReadMode> &mode, std::optional<int64_t> gpu, double spin,
               bool early, const std::optional<std::string> &name, bool keep_damaged,
               const std::optional<std::string> &group) {
                const ReaderRequest options =
                    reader_request(mode, gpu, spin, early, name, keep_damaged, group);
                const auto source = self.get();
                return ReaderObject{
                    make_blocking([source, options] { return source->reader(options.named()); }),
                    gpu ? options.gpu : self.gpu};
            },
            nb::kw_only(), "mode"_a = "every", "gpu"_a = nb::none(), "spin"_a = 0.0,
            "early"_a = false, "name"_a = nb::none(), "keep_damaged"_a = false,
            "group"_a = nb::none(), "A reader in this process. The keywords are those of Reader.")
        .def(
            "share",
            [](const T &self, const std::filesystem::path &path,
               const std::optional<std::string> &group) {
                const auto source = self.get();
                const std::string members = text_of(group.value_or(""), "group");
                run_interruptibly([source, path, members] { source->share(path, members); });
            },
            "path"_a, nb::kw_only(), "group"_a = nb::none(),
            "Lets other processes read through a Unix socket: this user's, root's and the group's.")
        .def(
            "readers", [](const T &self) { return self.get()->readers(); },
            "Who reads the ring now, in any process.")
        .def(
            "report", [](const T &self) { return self.get()->report(); },
            "The writer's counts, with its readers.")
        .def(
            "wait_for_readers",
            [](const T &self, int64_t count, std::optional<double> timeout) {
                const auto source = self.get();
                const auto wanted = natural<uint32_t>(count, "count");
                wait_for(
                    timeout,
                    [&](std::chrono::nanoseconds time) {
                        return source->wait_for_readers(wanted, time) ? GPUBUF_OK
                                                                      : GPUBUF_ERROR_TIMEOUT;
                    },
                    [&self](int status) {
                        self.require_open();
                        return status == GPUBUF_OK;
                    });
                return std::max(source->stats().readers, wanted);
            },
            "count"_a = 1, "timeout"_a = nb::none(),
            "Waits for at least `count` readers, and returns how many there are.\n\n"
            "Raises Timeout after `timeout` seconds.")
        .def(
            "end",
            [](const T &self, const std::optional<std::string> &error) {
                error ? self.get()->end({GPUBUF_ERROR_SYSTEM, text_of(*error, "error")})
                      : self.get()->end();
            },
            "error"_a = nb::none(),
            "Ends the stream. After their pending frames, readers stop, or raise `error`.")
        .def_prop_ro(
            "format", [](const T &self) { return self.get()->format(); }, nb::rv_policy::move)
        .def(
            "stats", [](const T &self) { return self.get()->stats(); }, "The counts so far.")
        .def(
            "info", [](const T &self) { return self.get()->buffer().info(); },
            "What kind of memory was given.");
}

} // namespace gpubuf::python

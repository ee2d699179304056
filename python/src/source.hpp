// SPDX-License-Identifier: MIT
// What a ring and a camera have in common.
#pragma once

#include "ending.hpp"
#include "reader.hpp"

namespace gpubuf::python {

/// What close() and `with` do first. T::ring() gives the ring's handle.
template <class T> void leave_source(T &self, nb::handle exception) {
    if (!self.closed()) {
        exception ? end_if_raised(self.ring(), exception) : end_if_raising(self.ring());
    }
}

/// T::get() gives a shared RingView, and T::gpu the GPU that it was made for.
template <class T> void def_source(nb::class_<T> &type) {
    type.def(
            "reader",
            [](const T &self, const Choice<ReadMode> &mode, std::optional<int64_t> gpu, double spin,
               bool early) {
                const ReaderOptions options = reader_options(mode, gpu, spin, early);
                const auto source = self.get();
                return ReaderObject{
                    make_blocking([source, options] { return source->reader(options); }),
                    gpu ? options.gpu : self.gpu};
            },
            nb::kw_only(), "mode"_a = "every", "gpu"_a = nb::none(), "spin"_a = 0.0,
            "early"_a = false, "A reader in this process. The keywords are those of Reader.")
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
        .def_prop_ro(
            "format", [](const T &self) { return self.get()->format(); }, nb::rv_policy::move)
        .def(
            "stats", [](const T &self) { return self.get()->stats(); }, "The counts so far.")
        .def(
            "info", [](const T &self) { return self.get()->buffer().info(); },
            "What kind of memory was given.");
}

} // namespace gpubuf::python

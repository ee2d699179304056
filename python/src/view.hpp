// SPDX-License-Identifier: MIT
// Leased memory as the array protocols want it.
#pragma once

#include "forking.hpp"
#include "layout.hpp"

namespace gpubuf::python {

struct View {
    /// Of the whole region, which is at `base` for whoever uses the view.
    View(std::shared_ptr<Lease> held, const void *base);

    [[nodiscard]] void *data() const noexcept { return start + layout.offset; }

    std::shared_ptr<Lease> lease;
    Region region;
    std::byte *start;
    Layout layout;
};

struct HostView : View {
    explicit HostView(const std::shared_ptr<Lease> &held) : View{held, held->region().host} {
        detail::host_address(start, region.on_device);
        copy_at_forks(held);
    }
};

struct DeviceView : View {
    DeviceView(const std::shared_ptr<GpuLease> &held, const ForeignStream &stream, int ordinal)
        : View{held, held->tie(stream, ordinal)}, tied{stream}, gpu{ordinal} {}

    ForeignStream tied;
    int gpu;
};

/// A caller's stream, with its `gpu` settled: the argument, the stream's own, or `usual`.
ForeignStream stream_on(nb::handle stream, std::optional<int64_t> gpu, int usual);

DeviceView view_on(const std::shared_ptr<GpuLease> &lease, nb::handle stream,
                   std::optional<int64_t> gpu);

/// Gives a Closable lease its `host`.
template <class T> void def_host(nb::class_<T> &type, const char *doc) {
    type.def_prop_ro(
        "host", [](const T &self) { return HostView{self.get()}; }, nb::rv_policy::move, doc);
}

/// And its on().
template <class T> void def_on(nb::class_<T> &type, const char *doc) {
    type.def(
        "on",
        [](const T &self, nb::handle stream, std::optional<int64_t> gpu) {
            return view_on(self.get(), stream, gpu);
        },
        "stream"_a.none(), nb::kw_only(), "gpu"_a = nb::none(), doc);
}

} // namespace gpubuf::python

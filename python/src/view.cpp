// SPDX-License-Identifier: MIT
#include "view.hpp"

#include "arguments.hpp"
#include "copy.hpp"
#include "dlpack.hpp"

#include <bit>

namespace gpubuf::python {
namespace {

constexpr const char *only_by_dlpack =
    "only DLPack can describe bfloat16; use torch.from_dlpack(), or the view of the whole frame";

using Pair = std::optional<std::pair<int, int>>;

template <class T> T plane_of(T view, int64_t index) {
    const auto planes = view.region.planes;
    if (index < 0 || static_cast<size_t>(index) >= planes.size()) {
        throw nb::index_error(("there is no plane " + std::to_string(index) + ": this view has " +
                               std::to_string(planes.size()))
                                  .c_str());
    }
    view.layout = layout_of(planes[index], *view.region.format);
    view.region.planes = {};
    return view;
}

Py_ssize_t byte_count(const Layout &layout) noexcept {
    Py_ssize_t count = layout.type->size;
    for (int i = 0; i < layout.dimensions; ++i) {
        count *= layout.shape[i];
    }
    return count;
}

// The order that a consumer of the buffer protocol insists on, or 0.
char order_required(int flags) noexcept {
    const auto has = [flags](int flag) { return (flags & flag) == flag; };
    if (!has(PyBUF_STRIDES) || has(PyBUF_C_CONTIGUOUS)) {
        return 'C';
    }
    return has(PyBUF_F_CONTIGUOUS) ? 'F' : has(PyBUF_ANY_CONTIGUOUS) ? 'A' : 0;
}

int get_buffer(PyObject *self, Py_buffer *out, int flags) noexcept {
    out->obj = nullptr;
    if (!nb::inst_ready(self)) {
        PyErr_SetString(PyExc_BufferError, "this view was never initialized");
        return -1;
    }
    HostView &view = *nb::inst_ptr<HostView>(self);
    Layout &layout = view.layout;
    if (layout.type->buffer_format == nullptr) {
        PyErr_SetString(PyExc_BufferError, only_by_dlpack);
        return -1;
    }
    if (PyBuffer_FillInfo(out, self, view.data(), byte_count(layout), view.region.read_only,
                          flags) != 0) {
        return -1;
    }
    const Py_buffer flat = *out;
    out->ndim = layout.dimensions;
    out->itemsize = layout.type->size;
    out->shape = layout.shape.data();
    out->strides = layout.strides.data();
    if (const char order = order_required(flags);
        order != 0 && !PyBuffer_IsContiguous(out, order)) {
        Py_CLEAR(out->obj);
        PyErr_SetString(PyExc_BufferError, "this plane is not contiguous in the order asked for");
        return -1;
    }
    if (flat.shape == nullptr) {
        *out = flat;
    } else if (flat.format != nullptr) {
        out->format = const_cast<char *>(layout.type->buffer_format);
    }
    out->strides = flat.strides != nullptr ? out->strides : nullptr;
    return 0;
}

// An array of nanobind's that keeps `owner`, and speaks DLPack.
template <class... Access>
nb::object array_of(const View &view, nb::handle owner, std::pair<int, int> device) {
    const Layout &layout = view.layout;
    std::array<size_t, GPUBUF_MAX_DIMENSIONS> shape{};
    std::array<int64_t, GPUBUF_MAX_DIMENSIONS> strides{};
    for (int i = 0; i < layout.dimensions; ++i) {
        if (layout.strides[i] % layout.type->size != 0) {
            throw nb::buffer_error("DLPack cannot express a pitch that splits a number");
        }
        shape[i] = layout.shape[i];
        strides[i] = layout.strides[i] / layout.type->size;
    }
    const nb::dlpack::dtype type{static_cast<uint8_t>(layout.type->dlpack),
                                 static_cast<uint8_t>(layout.type->size * 8), 1};
    return nb::cast(nb::ndarray<nb::array_api, Access...>{
        view.data(), static_cast<size_t>(layout.dimensions), shape.data(), owner, strides.data(),
        type, device.first, device.second});
}

std::pair<int, int> device_of(const HostView & /*view*/) {
    return {nb::device::cpu::value, 0};
}

std::pair<int, int> device_of(const DeviceView &view) {
    return {nb::device::cuda::value, view.gpu};
}

void follow(const DeviceView &view, ForeignStream consumer) {
    if (consumer.handle != view.tied.handle) {
        consumer.gpu = view.gpu;
        static_cast<GpuLease &>(*view.lease).follow(view.tied, consumer);
    }
}

void follow_consumer(const HostView & /*view*/, std::optional<intptr_t> /*number*/) {}

void follow_consumer(const DeviceView &view, std::optional<intptr_t> number) {
    if (number && reinterpret_cast<Stream>(*number) == view.tied.handle) {
        return;
    }
    if (const auto stream = consumer_stream_of(number)) {
        follow(view, *stream);
    }
}

template <class T>
nb::object to_dlpack(nb::handle_t<T> self, std::optional<intptr_t> stream, Pair max_version,
                     Pair dl_device, std::optional<bool> copy) {
    const T &view = nb::cast<const T &>(self);
    if (copy.value_or(false)) {
        const nb::object fresh = nb::cast(copy_of(view));
        nb::object capsule = to_dlpack<T>(fresh, stream, max_version, dl_device, false);
        mark_as_copy(capsule);
        return capsule;
    }
    const nb::object array = view.region.read_only ? array_of<nb::ro>(view, self, device_of(view))
                                                   : array_of<>(view, self, device_of(view));
    nb::object capsule = array.attr("__dlpack__")("max_version"_a = max_version,
                                                  "dl_device"_a = dl_device, "copy"_a = copy);
    follow_consumer(view, stream);
    return capsule;
}

// It names no stream: that would make CuPy block the thread, and PyTorch ignores it. Instead the
// libraries' current streams are ordered here, as DLPack's consumer's is.
nb::typed<nb::dict, nb::str, nb::any> cuda_array_interface(const DeviceView &view) {
    const Layout &layout = view.layout;
    if (layout.type->kind == 0) {
        throw nb::attribute_error(only_by_dlpack);
    }
    for (const ForeignStream &stream : current_streams(view.gpu)) {
        follow(view, stream);
    }
    nb::dict interface;
    interface["version"] = 3;
    interface["shape"] = layout.tuple_of(layout.shape);
    interface["strides"] = layout.tuple_of(layout.strides);
    const char order = layout.type->size == 1                       ? '|'
                       : std::endian::native == std::endian::little ? '<'
                                                                    : '>';
    interface["typestr"] =
        std::string{order, layout.type->kind} + std::to_string(layout.type->size);
    interface["data"] =
        nb::make_tuple(reinterpret_cast<uintptr_t>(view.data()), view.region.read_only);
    interface["stream"] = nb::none();
    return interface;
}

template <class T> void def_view(nb::class_<T> &type) {
    type.def_prop_ro(
            "shape", [](const T &self) { return self.layout.tuple_of(self.layout.shape); },
            "(bytes,); for a plane, (height, width), (height, width, channels) or a tensor's.")
        .def_prop_ro(
            "dtype", [](const T &self) { return self.layout.type->name(); },
            "NumPy's name for the numbers, such as 'uint8'.")
        .def_prop_ro(
            "pitch", [](const T &self) { return self.layout.pitch; },
            "Bytes from one row of a plane to the next.")
        .def_prop_ro("readonly", [](const T &self) { return self.region.read_only; })
        .def_prop_ro(
            "address", [](const T &self) { return reinterpret_cast<uintptr_t>(self.data()); },
            "Of the first byte. It is valid only while the view lives.")
        .def_prop_ro("plane_count", [](const T &self) { return self.region.planes.size(); })
        .def("plane", plane_of<T>, "index"_a,
             "A view of one plane of the picture, or of the tensor.")
        .def("__dlpack_device__", [](const T &self) { return device_of(self); })
        .def("__dlpack__", to_dlpack<T>, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             nb::sig("def __dlpack__(self, *, stream: int | None = None, "
                     "max_version: tuple[int, int] | None = None, "
                     "dl_device: tuple[int, int] | None = None, copy: bool | None = None)"
                     " -> typing.Any"));
    def_repr(type, {"shape", "dtype", "pitch", "readonly"});
}

} // namespace

View::View(std::shared_ptr<Lease> held, const void *base)
    : lease{std::move(held)}, region{lease->region()}, start{static_cast<std::byte *>(
                                                           const_cast<void *>(base))},
      layout{.shape = {static_cast<Py_ssize_t>(region.size)}, .strides = {1}} {}

ForeignStream stream_on(nb::handle stream, std::optional<int64_t> gpu, int usual) {
    ForeignStream foreign = stream_of(stream);
    const int chosen = ordinal(gpu, foreign.gpu != no_gpu ? foreign.gpu : usual, "gpu");
    if (foreign.gpu != no_gpu && chosen != foreign.gpu) {
        fail("gpu is " + std::to_string(chosen) + ", but the stream is on GPU " +
             std::to_string(foreign.gpu));
    }
    foreign.gpu = chosen;
    return foreign;
}

DeviceView view_on(const std::shared_ptr<GpuLease> &lease, nb::handle stream,
                   std::optional<int64_t> gpu) {
    const ForeignStream foreign = stream_on(stream, gpu, lease->default_gpu());
    return {lease, foreign, foreign.gpu};
}

void bind_views(nb::module_ &module) {
    static PyType_Slot buffer_protocol[] = {{Py_bf_getbuffer, reinterpret_cast<void *>(get_buffer)},
                                            {0, nullptr}};
    nb::class_<HostView> host{module, "HostView", nb::type_slots{buffer_protocol},
                              "Memory for the CPU: give it to numpy.asarray() or memoryview().\n\n"
                              "It and every array made from it keep the memory and its slot."};
    def_view(host);
    // NumPy calls this only if the buffer protocol fails. Without it, NumPy would hide that error
    // and make an array of one object.
    host.def(
        "__array__",
        [](nb::handle_t<HostView> self, const nb::args &rest, const nb::kwargs &options) {
            const nb::object bytes = nb::module_::import_("builtins").attr("memoryview")(self);
            return nb::module_::import_("numpy").attr("asarray")(bytes, *rest, **options);
        },
        nb::sig("def __array__(self, *args: object, **kwargs: object) -> object"));

    nb::class_<DeviceView> device{
        module, "DeviceView",
        "Memory for kernels: give it to torch.from_dlpack() or cupy.asarray().\n\n"
        "The stream that is current then waits for the view's own. When the view and every array\n"
        "made from it are gone, the slot waits for the work queued on both."};
    def_view(device);
    device.def_ro("gpu", &DeviceView::gpu)
        .def_prop_ro("__cuda_array_interface__", cuda_array_interface);
}

} // namespace gpubuf::python

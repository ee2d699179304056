// SPDX-License-Identifier: MIT
#include "dlpack.hpp"
#include "frame.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>

namespace gpubuf::python {
namespace {

using Triple = std::array<float, 3>;
using Size = std::pair<int64_t, int64_t>;
using Crop = std::optional<std::array<int64_t, 4>>;

Rect rect_of(const Crop &crop) {
    if (!crop) {
        return {};
    }
    const auto [x, y, width, height] = *crop;
    if (width == 0 || height == 0) {
        fail("the crop is empty");
    }
    return {natural<uint32_t>(x, "the crop's x"), natural<uint32_t>(y, "the crop's y"),
            natural<uint32_t>(width, "the crop's width"),
            natural<uint32_t>(height, "the crop's height")};
}

Array array_of(const nb::ndarray<> &out) {
    const NumberType *type = number_type(out.dtype());
    if (type == nullptr || out.ndim() > GPUBUF_MAX_DIMENSIONS) {
        fail(type == nullptr ? "`out` has the wrong dtype" : "`out` has the wrong shape");
    }
    Array array{
        {static_cast<int32_t>(type->dtype), static_cast<uint32_t>(out.ndim()), {}}, {}, out.data()};
    for (size_t i = 0; i < out.ndim(); ++i) {
        array.tensor.shape[i] = out.shape(i);
        // CuPy divides a negative stride in bytes as if it were unsigned. Multiplying wraps it
        // back.
        array.strides[i] =
            static_cast<int64_t>(static_cast<uint64_t>(out.stride(i)) * type->size) / type->size;
        if (out.stride(i) == 0 && out.shape(i) > 1) {
            fail("`out` has a stride of 0");
        }
    }
    return array;
}

nb::ndarray<> import_array(nb::handle source) {
    nb::ndarray<> array;
    if (!nb::try_cast(source, array, false)) {
        fail("`out` is read-only, or DLPack cannot describe it");
    }
    return array;
}

// The GPU that an array is on, or no_gpu.
int gpu_of(nb::handle out) {
    const nb::object ask = nb::getattr(out, "__dlpack_device__", nb::none());
    if (ask.is_none()) {
        throw nb::type_error("out must be an array that has DLPack, such as NumPy's, PyTorch's or "
                             "CuPy's, or the plane of a slot's view");
    }
    const nb::object device = ask();
    const int type = nb::cast<int>(nb::int_{device[0]});
    if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
        return nb::cast<int>(device[1]);
    }
    if (type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
        fail("`out` is on a device that is neither the CPU nor a CUDA GPU");
    }
    return no_gpu;
}

nb::object call(const Converter &converter, FrameObject &frame, nb::handle out, nb::handle stream) {
    const int gpu = gpu_of(out);
    if (gpu == no_gpu) {
        const auto array = import_array(out);
        frame.convert(converter, array_of(array), std::nullopt);
        return nb::borrow(out);
    }

    ForeignStream foreign = !stream.is_none() ? stream_of(stream)
                            : nb::isinstance<DeviceView>(out)
                                ? nb::cast<const DeviceView &>(out).tied
                                : current_stream_for(out, gpu);
    if (foreign.gpu != no_gpu && foreign.gpu != gpu) {
        fail("`out` is on GPU " + std::to_string(gpu) + ", but the stream is on GPU " +
             std::to_string(foreign.gpu));
    }
    foreign.gpu = gpu;
    const auto array = import_array(capsule_for(out, foreign));
    frame.convert(converter, array_of(array), foreign);
    return nb::borrow(out);
}

} // namespace

void bind_converter(nb::module_ &module) {
    nb::class_<Converter> type{
        module, "Converter",
        "Turns a frame into a model's input in one pass, on a GPU or the CPU."};
    type.def(
            "__init__",
            [](Converter *self, const Format &format, Size size, nb::handle dtype, Triple mean,
               Triple deviation, bool bgr, bool interleaved, bool letterbox, Triple fill,
               const Crop &crop, std::optional<int64_t> gpu) {
                const ConverterOptions options{dtype_of(dtype),
                                               mean,
                                               deviation,
                                               bgr,
                                               interleaved,
                                               letterbox,
                                               fill,
                                               rect_of(crop),
                                               ordinal(gpu, no_gpu, "gpu")};
                const auto width = natural<uint32_t>(size.first, "the width");
                const auto height = natural<uint32_t>(size.second, "the height");
                new (self) Converter{std::move(*make_blocking([=] {
                    return Converter{format, width, height, options};
                }))};
            },
            "format"_a, "size"_a, nb::kw_only(), "dtype"_a = "float32",
            "mean"_a = nb::make_tuple(0, 0, 0), "std"_a = nb::make_tuple(1, 1, 1), "bgr"_a = false,
            "interleaved"_a = false, "letterbox"_a = false, "fill"_a = nb::make_tuple(0, 0, 0),
            "crop"_a = nb::none(), "gpu"_a = nb::none(),
            "For frames of `format`, and an output whose `size` is (width, height).\n\n"
            "dtype: 'float32' or 'float16' for (colour - mean) / std, with colours from 0 to 1;\n"
            "    or 'uint8' for 255 * colour.\n"
            "bgr: the order of the channels, and so of mean, std and fill, instead of RGB.\n"
            "interleaved: the shape is (height, width, 3), instead of (3, height, width).\n"
            "letterbox: keep the picture's shape, centred between bars of the colour `fill`.\n"
            "crop: the part of the frame to use, as (x, y, width, height).\n"
            "gpu: load the kernel on this GPU now, and not in the first call.")
        .def("__call__", call, "frame"_a, "out"_a, "stream"_a = nb::none(),
             nb::sig("def __call__(self, frame: Frame, out: _Array, stream: object | None = None) "
                     "-> _Array"),
             "Fills `out`, which is any array that has DLPack, and returns it.\n\n"
             "If `out` is on a GPU, this queues one kernel on `stream` and ties the frame to it.\n"
             "With no `stream`, that is the current one of the library that `out` belongs to.\n"
             "If it is in host memory, the CPU does the work before this returns.")
        .def_prop_ro(
            "format", [](const Converter &self) { return self.format(); }, nb::rv_policy::move,
            "The output's, for a ring that carries it.")
        .def_prop_ro(
            "shape",
            [](const Converter &self) {
                const auto shape = tensor_of(self.format()).value().shape;
                return std::tuple{shape[0], shape[1], shape[2]};
            },
            "The output's.")
        .def_prop_ro(
            "scale",
            [](const Converter &self) {
                return std::pair{self.mapping().scale_x, self.mapping().scale_y};
            },
            "For x and y. A point of the output is at point * scale + offset in the frame.")
        .def_prop_ro("offset", [](const Converter &self) {
            return std::pair{self.mapping().offset_x, self.mapping().offset_y};
        });
    def_repr(type, {"format", "scale", "offset"});
}

} // namespace gpubuf::python

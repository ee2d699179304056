// SPDX-License-Identifier: MIT
#include "foreign_array.hpp"
#include "frame.hpp"

#include <gpubuf/recording.hpp>

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

namespace gpubuf::python {
namespace {

using Triple = std::array<float, 3>;
using Numbers = std::variant<float, std::vector<float>>;
using Gamma = std::variant<float, std::string>;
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

PerChannel per_channel(const Numbers &given, uint32_t channels, const char *name) {
    const auto *list = std::get_if<std::vector<float>>(&given);
    if (list == nullptr || list->size() == 1) {
        return list != nullptr ? list->front() : std::get<float>(given);
    }
    if (list->size() != 3 || (channels == 1 && std::ranges::count(*list, list->front()) != 3)) {
        fail(std::string{name} + " must be one number, or one for each of the output's channels");
    }
    return {(*list)[0], (*list)[1], (*list)[2]};
}

float gamma_of(const Gamma &gamma) {
    if (gamma == Gamma{"srgb"}) {
        return srgb_gamma;
    }
    const auto *number = std::get_if<float>(&gamma);
    if (number == nullptr || *number <= 0) {
        fail("gamma must be a number above 0, or 'srgb'");
    }
    return *number;
}

// Empty if `out` is in host memory.
std::optional<ForeignStream> stream_for(nb::handle out, nb::handle stream) {
    const int gpu = gpu_of(out, "`out`");
    if (gpu == no_gpu) {
        return std::nullopt;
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
    return foreign;
}

class Boxes {
public:
    Boxes(nb::handle boxes, const std::optional<ForeignStream> &stream) {
        if (boxes.is_none()) {
            return;
        }
        if (nb::hasattr(boxes, "__dlpack_device__")) {
            array_ = foreign_.emplace(boxes, "`boxes`", ForeignArray::Use::read, stream).get();
            if (array_->tensor.dimensions == 1 && array_->tensor.shape[0] == 0) {
                array_->tensor = {GPUBUF_DTYPE_FLOAT64, 2, {0, 4}};
            }
        } else if (nb::try_cast(boxes, listed_)) {
            array_ = {{GPUBUF_DTYPE_FLOAT64, 2, {listed_.size(), 4}}, {}, listed_.data()};
        } else {
            throw nb::type_error("`boxes` must be an array that has DLPack, or a list of "
                                 "(x, y, width, height) of plain numbers");
        }
    }

    [[nodiscard]] const Array *get() const noexcept { return array_ ? &*array_ : nullptr; }

private:
    std::optional<ForeignArray> foreign_;
    std::vector<std::array<double, 4>> listed_;
    std::optional<Array> array_;
};

// It keeps its arguments, so that it can be pickled for a DataLoader's workers.
struct ConverterObject : Converter {
    struct Settings {
        uint32_t width;
        uint32_t height;
        ConverterOptions options;
    };
    using State = std::pair<Format, nb::bytes>;

    ConverterObject(const Format &format, const Settings &given)
        : Converter{std::move(*make_blocking([=] {
              return Converter{format, given.width, given.height, given.options};
          }))},
          input{format}, settings{given} {
        settings.options.gpu = no_gpu; // a worker may not be able to use CUDA
    }

    [[nodiscard]] State state() const { return {input, nb::bytes{&settings, sizeof settings}}; }

    static void restore(ConverterObject *self, const State &state) {
        Settings settings{};
        if (state.second.size() != sizeof settings) {
            fail("this is not a pickled Converter");
        }
        std::memcpy(&settings, state.second.data(), sizeof settings);
        new (self) ConverterObject{state.first, settings};
    }

    Format input;
    Settings settings;
};

nb::object call(const ConverterObject &converter, nb::handle source, nb::handle out,
                nb::handle given_stream, nb::handle given_boxes) {
    const auto stream = stream_for(out, given_stream);
    const ForeignArray target{out, "`out`", ForeignArray::Use::write, stream};
    const Boxes boxes{given_boxes, stream};
    if (nb::isinstance<FrameObject>(source)) {
        nb::cast<FrameObject &>(source).convert(converter, target.get(), boxes.get(), stream);
        return nb::borrow(out);
    }
    std::optional<ForeignArray> foreign;
    const Array &picture =
        nb::isinstance<RecordedFrame>(source)
            ? nb::cast<const RecordedFrame &>(source).array()
            : foreign
                  .emplace(source, "an input that is not a Frame", ForeignArray::Use::read, stream)
                  .get();
    const gpubuf_converter_input input{nullptr, nullptr, &picture, boxes.get(), 0};
    without_gil([&] {
        detail::check(stream ? gpubuf_convert_from_on(converter.handle(), &input, &target.get(),
                                                      stream->handle, stream->gpu)
                             : gpubuf_convert_from(converter.handle(), &input, &target.get()));
    });
    return nb::borrow(out);
}

void make_converter(ConverterObject *self, const Format &format, Size size, nb::handle dtype,
                    const Numbers &mean, const Numbers &deviation, bool bgr, bool interleaved,
                    bool letterbox, const Numbers &fill, const Crop &crop,
                    std::optional<int64_t> gpu, bool antialias,
                    const Choice<Interpolation> &interpolation, int64_t channel_count,
                    float black_level, Triple white_balance, const Gamma &gamma) {
    const auto channels = natural<uint32_t>(channel_count, "channels");
    const ConverterOptions options{.dtype = dtype_of(dtype),
                                   .mean = per_channel(mean, channels, "mean"),
                                   .std = per_channel(deviation, channels, "std"),
                                   .bgr = bgr,
                                   .interleaved = interleaved,
                                   .letterbox = letterbox,
                                   .fill = per_channel(fill, channels, "fill"),
                                   .crop = rect_of(crop),
                                   .gpu = ordinal(gpu, no_gpu, "gpu"),
                                   .antialias = antialias,
                                   .interpolation = interpolation.get("interpolation"),
                                   .channels = channels,
                                   .black_level = black_level,
                                   .white_balance = white_balance,
                                   .gamma = gamma_of(gamma)};
    new (self) ConverterObject{format,
                               {natural<uint32_t>(size.first, "the width"),
                                natural<uint32_t>(size.second, "the height"), options}};
}

} // namespace

void bind_converter(nb::module_ &module) {
    nb::class_<ConverterObject> type{
        module, "Converter",
        "Turns a frame into a model's input in one pass, on a GPU or the CPU."};
    type.def("__init__", make_converter, "format"_a, "size"_a, nb::kw_only(), "dtype"_a = "float32",
             "mean"_a = 0, "std"_a = 1, "bgr"_a = false, "interleaved"_a = false,
             "letterbox"_a = false, "fill"_a = 0, "crop"_a = nb::none(), "gpu"_a = nb::none(),
             "antialias"_a = true, "interpolation"_a = "bilinear", "channels"_a = 3,
             "black_level"_a = 0, "white_balance"_a = nb::make_tuple(1, 1, 1), "gamma"_a = 1.0,
             "For frames of `format`, and an output whose `size` is (width, height).\n\n"
             "dtype: 'float32' or 'float16' for (colour - mean) / std, with colours from 0 to 1;\n"
             "    or 'uint8' for 255 * colour.\n"
             "bgr: the order of the channels, and so of mean, std and fill, instead of RGB.\n"
             "interleaved: the shape is (height, width, channels), not (channels, height, width).\n"
             "letterbox: keep the picture's shape, centred between bars of the colour `fill`.\n"
             "crop: the part of the frame to use, as (x, y, width, height).\n"
             "gpu: load the kernels on this GPU now, and not in the first call.\n"
             "antialias: resize as Pillow and torchvision do; or if False, as OpenCV does.\n"
             "channels: 3, or 1 for the luma.\n"
             "black_level, white_balance, gamma: before the resize, a raw sample becomes\n"
             "    ((sample - black_level) / (full scale - black_level) * gain) ** (1 / gamma).\n"
             "    gamma may be 'srgb'.")
        .def("__call__", call, "frame"_a, "out"_a, "stream"_a = nb::none(), nb::kw_only(),
             "boxes"_a = nb::none(),
             nb::sig(
                 "def __call__(self, frame: object, out: _Array, stream: object | None = None, *, "
                 "boxes: object | None = None) -> _Array"),
             "Fills `out`, which is any array that has DLPack, and returns it.\n\n"
             "`frame` is a Frame, or an array with the format's bytes.\n"
             "If `out` is on a GPU, this queues the work on `stream` and ties the frame to it.\n"
             "With no `stream`, that is the current one of the library that `out` belongs to.\n"
             "If it is in host memory, the CPU does the work before this returns.\n"
             "boxes: (N, 4) of x, y, width and height. `out` then has an entry for each.")
        .def_prop_ro(
            "format", [](const ConverterObject &self) { return self.format(); },
            nb::rv_policy::move, "The output's, for a ring that carries it.")
        .def_prop_ro(
            "shape",
            [](const ConverterObject &self) {
                const auto shape = tensor_of(self.format()).value().shape;
                return std::tuple{shape[0], shape[1], shape[2]};
            },
            "The output's.")
        .def_prop_ro(
            "scale",
            [](const ConverterObject &self) {
                return std::pair{self.mapping().scale_x, self.mapping().scale_y};
            },
            "For x and y. A point of the output is at point * scale + offset in the frame.")
        .def_prop_ro("offset", [](const ConverterObject &self) {
            return std::pair{self.mapping().offset_x, self.mapping().offset_y};
        });
    type.def("__getstate__", &ConverterObject::state).def("__setstate__", ConverterObject::restore);
    def_repr(type, {"format", "scale", "offset"});
}

} // namespace gpubuf::python

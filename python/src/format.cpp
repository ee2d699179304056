// SPDX-License-Identifier: MIT
#include "arguments.hpp"
#include "base/pixel_formats.hpp"
#include "layout.hpp"

#include <nanobind/stl/vector.h>

#include <cstring>

namespace gpubuf::python {
namespace {

Format described(Format format, const FrameRate &rate, const std::string &metadata) {
    format.frame_rate = fraction_of(rate);
    if (metadata.size() >= sizeof format.metadata) {
        fail("metadata has " + std::to_string(metadata.size()) + " bytes, and the most is " +
             std::to_string(sizeof format.metadata - 1));
    }
    text_of(metadata, "metadata").copy(format.metadata, metadata.size());
    return format;
}

nb::str letters_of(const Format &format) {
    return decode(impl::fourcc_name(format.fourcc));
}

std::optional<std::pair<uint32_t, uint32_t>> rate_of(const Format &format) {
    const auto [numerator, denominator] = format.frame_rate;
    return denominator != 0 ? std::optional{std::pair{numerator, denominator}} : std::nullopt;
}

Format make_tensor(const std::vector<int64_t> &shape, nb::handle dtype) {
    std::vector<uint64_t> lengths;
    for (const int64_t length : shape) {
        lengths.push_back(natural(length, "a length in the shape"));
    }
    return tensor_format(lengths, dtype_of(dtype));
}

// All that a format says, for comparing, hashing and pickling. Pickles are stored, so this layout
// must stay.
struct State {
    std::array<std::byte, offsetof(Format, tensor)> picture;
    int32_t dtype;
    uint32_t dimensions;
    std::array<uint32_t, GPUBUF_MAX_DIMENSIONS> shape;
    gpubuf_video video;
    std::array<uint32_t, 7> zeros;
};
static_assert(sizeof(State) == 448);

// A C writer may leave anything after the metadata's end and in the planes that it does not use.
nb::bytes state_of(Format format) {
    std::fill(format.metadata + std::strlen(format.metadata), std::end(format.metadata), '\0');
    std::fill(format.planes + format.plane_count, std::end(format.planes), gpubuf_plane{});
    State state{{}, format.tensor.dtype, format.tensor.dimensions, {}, format.video, {}};
    std::memcpy(&state.picture, &format, sizeof state.picture);
    std::copy_n(format.tensor.shape, state.dimensions, state.shape.begin());
    return nb::bytes{&state, sizeof state};
}

Format format_from(const nb::bytes &bytes) {
    State state{};
    Format format{};
    std::memcpy(&state, bytes.data(), std::min(bytes.size(), sizeof state));
    std::memcpy(&format, &state.picture, sizeof state.picture);
    if (bytes.size() != sizeof state || format.plane_count > GPUBUF_MAX_PLANES ||
        std::ranges::count(format.metadata, '\0') == 0) {
        fail("this is not a pickled Format");
    }
    if (state.dimensions != 0) {
        const auto shape = std::span{state.shape}.first(std::min<size_t>(state.dimensions, 4));
        format.tensor = tensor_format({shape.begin(), shape.end()}, DType{state.dtype}).tensor;
    }
    format.video = state.video;
    return format;
}

struct PlaneObject : gpubuf_plane {
    Layout layout;
};

auto planes_of(const Format &format) {
    nb::list planes;
    for (const gpubuf_plane &plane : std::span{format.planes, format.plane_count}) {
        planes.append(PlaneObject{plane, layout_of(plane, format)});
    }
    return nb::typed<nb::tuple, PlaneObject, nb::ellipsis>{nb::tuple{planes}};
}

void bind_plane(nb::module_ &module) {
    nb::class_<PlaneObject> type{module, "Plane", "Where one plane is in a frame."};
    type.def_ro("offset", &PlaneObject::offset, "Bytes from the start of the frame.")
        .def_ro("width", &PlaneObject::width)
        .def_ro("height", &PlaneObject::height, "For a tensor, all dimensions but the last.")
        .def_ro("pitch", &PlaneObject::pitch, "Bytes from one row to the next.")
        .def_ro("channels", &PlaneObject::channels)
        .def_prop_ro(
            "shape",
            [](const PlaneObject &self) { return self.layout.tuple_of(self.layout.shape); },
            "Of a view of the plane.")
        .def_prop_ro("dtype", [](const PlaneObject &self) { return self.layout.type->name(); })
        .def(
            "__eq__",
            [](const PlaneObject &self, const PlaneObject &other) {
                return std::memcmp(static_cast<const gpubuf_plane *>(&self),
                                   static_cast<const gpubuf_plane *>(&other),
                                   sizeof(gpubuf_plane)) == 0 &&
                       self.layout == other.layout;
            },
            nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
        .def("__hash__", [](const PlaneObject &self) { return self.offset + self.pitch; });
    def_repr(type, {"offset", "pitch", "shape", "dtype"});
}

void def_value(nb::class_<Format> &type) {
    type.def(
            "__eq__",
            [](const Format &self, const Format &other) {
                return state_of(self).equal(state_of(other));
            },
            nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
        .def("__hash__", [](const Format &self) { return nb::hash(state_of(self)); })
        .def("__getstate__", state_of)
        .def("__setstate__",
             [](Format *self, const nb::bytes &state) { new (self) Format{format_from(state)}; });
}

} // namespace

void bind_format(nb::module_ &module) {
    bind_plane(module);

    nb::class_<Format> type{module, "Format", "What the bytes of a ring's frames mean."};
    type.def(
            "__init__",
            [](Format *self, const std::string &code, int64_t width, int64_t height, int64_t pitch,
               const FrameRate &rate, const std::string &metadata, const Choice<Encoding> &encoding,
               const Choice<Range> &range, const Choice<FieldOrder> &field_order) {
                const Format format = make_format(
                    fourcc_of(code), natural<uint32_t>(width, "width"),
                    natural<uint32_t>(height, "height"), natural<uint32_t>(pitch, "pitch"));
                new (self) Format{with_video(described(format, rate, metadata),
                                             {encoding.get("encoding"), range.get("range"),
                                              field_order.get("field_order")})};
            },
            "fourcc"_a, "width"_a, "height"_a, nb::kw_only(), "pitch"_a = 0,
            "frame_rate"_a = nb::none(), "metadata"_a = "", "encoding"_a = "unknown",
            "range"_a = "unknown", "field_order"_a = "unknown",
            "A picture in a pixel format such as V4L2's 'GREY' or 'NV12', or GenICam's "
            "'BayerRG8'.\n\n"
            "`pitch` is the first plane's, or 0 for no padding.")
        .def_static(
            "raw",
            [](int64_t frame_size, const FrameRate &rate, const std::string &metadata) {
                return described(raw_format(natural(frame_size, "frame_size")), rate, metadata);
            },
            "frame_size"_a, nb::kw_only(), "frame_rate"_a = nb::none(), "metadata"_a = "",
            "For frames of up to `frame_size` bytes that are no picture.")
        .def_static(
            "tensor",
            [](const std::vector<int64_t> &shape, nb::handle dtype, const FrameRate &rate,
               const std::string &metadata) {
                return described(make_tensor(shape, dtype), rate, metadata);
            },
            "shape"_a, "dtype"_a, nb::kw_only(), "frame_rate"_a = nb::none(), "metadata"_a = "",
            "An array of 1 to 4 dimensions, which is each view's plane(0).\n\n"
            "`dtype` is an integer type, float16, bfloat16, float32, float64 or complex64: its "
            "name,\n"
            "or NumPy's or PyTorch's object for it.")
        .def_prop_ro("planes", planes_of)
        .def_prop_ro("fourcc", letters_of, "Empty for a raw format or a tensor.")
        .def_prop_ro(
            "encoding", [](const Format &self) { return word_for(video_of(self).encoding); },
            "The YUV matrix: 'bt601', 'bt709', 'bt2020', 'smpte240m' or 'unknown'.")
        .def_prop_ro(
            "range", [](const Format &self) { return word_for(video_of(self).range); },
            "'limited' if 8-bit black is 16 and white 235, 'full', or 'unknown'.")
        .def_prop_ro(
            "field_order", [](const Format &self) { return word_for(video_of(self).field_order); },
            "'progressive', 'unknown', or how the fields of interlaced video are stored.")
        .def_ro("width", &Format::width)
        .def_ro("height", &Format::height)
        .def_ro("frame_size", &Format::frame_size, "The most bytes that a frame takes.")
        .def_ro("plane_count", &Format::plane_count)
        .def_prop_ro("frame_rate", rate_of,
                     "Frames a second as (numerator, denominator), if known.")
        .def_prop_ro(
            "metadata", [](const Format &self) { return decode(self.metadata); },
            "The writer's own text for its readers, of up to 255 bytes.");
    def_value(type);
    type.def("__str__", to_string);
    type.def("__repr__", [](const Format &self) {
        if (tensor_of(self)) {
            const Layout layout = layout_of(self.planes[0], self);
            return nb::str("gpubuf.Format.tensor({}, {!r})")
                .format(layout.tuple_of(layout.shape), layout.type->name());
        }
        return nb::str("gpubuf.Format(fourcc={!r}, width={}, height={}, frame_size={})")
            .format(letters_of(self), self.width, self.height, self.frame_size);
    });
}

} // namespace gpubuf::python

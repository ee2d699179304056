// SPDX-License-Identifier: MIT
#include "arguments.hpp"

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
    std::string letters;
    for (uint32_t rest = format.fourcc; rest != 0; rest >>= 8) {
        letters += static_cast<char>(rest);
    }
    return decode(letters.substr(0, letters.find_last_not_of(' ') + 1));
}

std::optional<std::pair<uint32_t, uint32_t>> rate_of(const Format &format) {
    const auto [numerator, denominator] = format.frame_rate;
    return denominator != 0 ? std::optional{std::pair{numerator, denominator}} : std::nullopt;
}

} // namespace

void bind_format(nb::module_ &module) {
    nb::class_<Format> type{module, "Format", "What the bytes of a ring's frames mean."};
    type.def(
            "__init__",
            [](Format *self, const std::string &code, int64_t width, int64_t height, int64_t pitch,
               const FrameRate &rate, const std::string &metadata) {
                const Format format = make_format(
                    fourcc_of(code), natural<uint32_t>(width, "width"),
                    natural<uint32_t>(height, "height"), natural<uint32_t>(pitch, "pitch"));
                new (self) Format{described(format, rate, metadata)};
            },
            "fourcc"_a, "width"_a, "height"_a, nb::kw_only(), "pitch"_a = 0,
            "frame_rate"_a = nb::none(), "metadata"_a = "",
            "A picture in a V4L2 pixel format, such as 'GREY', 'Y16', 'RGB3', 'YUYV' or 'NV12'.\n\n"
            "`pitch` is the first plane's, or 0 for no padding.")
        .def_static(
            "raw",
            [](int64_t frame_size, const FrameRate &rate, const std::string &metadata) {
                return described(raw_format(natural(frame_size, "frame_size")), rate, metadata);
            },
            "frame_size"_a, nb::kw_only(), "frame_rate"_a = nb::none(), "metadata"_a = "",
            "For frames of up to `frame_size` bytes that are no picture.")
        .def_prop_ro("fourcc", letters_of, "Empty for a raw format.")
        .def_ro("width", &Format::width)
        .def_ro("height", &Format::height)
        .def_ro("frame_size", &Format::frame_size, "The most bytes that a frame takes.")
        .def_ro("plane_count", &Format::plane_count)
        .def_prop_ro("frame_rate", rate_of,
                     "Frames a second as (numerator, denominator), if known.")
        .def_prop_ro(
            "metadata", [](const Format &self) { return decode(self.metadata); },
            "The writer's own text for its readers, of up to 255 bytes.");
    def_repr(type, {"fourcc", "width", "height", "frame_size"});
}

} // namespace gpubuf::python

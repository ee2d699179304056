// SPDX-License-Identifier: MIT
#include "format/format.hpp"

#include "abi/guard.hpp"

using namespace gpubuf::impl;

int gpubuf_format_init(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t pitch,
                       gpubuf_format *format) {
    return guarded([&] {
        const auto known = lay_out(fourcc, width, height, pitch);
        if (!known) {
            fail(GPUBUF_ERROR_UNSUPPORTED, "the layout of pixel format ", fourcc_text(fourcc),
                 " is not known; fill in the format's planes yourself");
        }
        required(format, "format") = *known;
    });
}

const char *gpubuf_dtype_name(int dtype) {
    return dtype_name(dtype);
}

int gpubuf_format_init_tensor(int dtype, size_t dimensions, const uint64_t *shape,
                              gpubuf_format *format) {
    return guarded([&] {
        const uint64_t *lengths = dimensions != 0 ? &required(shape, "shape") : nullptr;
        required(format, "format") = lay_out_tensor(dtype, {lengths, dimensions});
    });
}

int gpubuf_format_get_tensor(const gpubuf_format *format, gpubuf_tensor *tensor) {
    return guarded([&] { required(tensor, "tensor") = required(format, "format").tensor; });
}

int gpubuf_format_get_video(const gpubuf_format *format, gpubuf_video *video) {
    return guarded([&] { required(video, "video") = required(format, "format").video; });
}

int gpubuf_format_set_video(gpubuf_format *format, const gpubuf_video *video) {
    return guarded([&] {
        check_video(required(video, "video"), required(format, "format").tensor);
        format->video = *video;
    });
}

int gpubuf_format_get_text(const gpubuf_format *format, char text[GPUBUF_FORMAT_TEXT_SIZE]) {
    return guarded([&] {
        const std::string whole = format_text(required(format, "format"));
        text[whole.copy(&required(text, "text"), GPUBUF_FORMAT_TEXT_SIZE - 1)] = '\0';
    });
}

const gpubuf_pixel_format *gpubuf_pixel_formats(size_t *count) {
    if (count != nullptr) {
        *count = all_pixel_formats().size();
    }
    return all_pixel_formats().data();
}

int gpubuf_parse_fourcc(const char *name, uint32_t *fourcc) {
    return guarded([&] {
        const auto *known =
            gpubuf::find_pixel_format(&gpubuf_pixel_format::genicam, &required(name, "name"));
        const auto code = known != nullptr ? known->fourcc : pack_fourcc(name);
        if (!code) {
            fail(GPUBUF_ERROR_INVALID, "there is no pixel format ", quote(name),
                 ": a fourcc is V4L2's code of up to four ASCII characters, such as GREY, NV12 or "
                 "Y16-BE, or a GenICam name such as BayerRG8");
        }
        required(fourcc, "fourcc") = *code;
    });
}

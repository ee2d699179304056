// SPDX-License-Identifier: MIT
#include "format/format.hpp"

#include "abi/guard.hpp"
#include "format/tensor.hpp"
#include "format/video.hpp"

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
    return guarded([&] {
        required(tensor, "tensor") =
            tensor_of(required(format, "format")).value_or(gpubuf_tensor{});
    });
}

int gpubuf_format_get_video(const gpubuf_format *format, gpubuf_video *video) {
    return guarded([&] { required(video, "video") = video_of(required(format, "format")); });
}

int gpubuf_format_set_video(gpubuf_format *format, const gpubuf_video *video) {
    return guarded([&] {
        gpubuf_format changed{};
        set_video(changed, required(video, "video"));
        if (!has_only_video_words(changed)) {
            fail(GPUBUF_ERROR_INVALID, "one of encoding ", video->encoding, ", range ",
                 video->range, " and field order ", video->field_order, " does not exist");
        }
        if (tensor_of(required(format, "format"))) {
            fail(GPUBUF_ERROR_INVALID, "a tensor has no encoding, range or field order");
        }
        set_video(*format, *video);
    });
}

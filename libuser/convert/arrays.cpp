// SPDX-License-Identifier: MIT
#include "convert/arrays.hpp"

#include "base/error.hpp"
#include "format/format.hpp"

#include <numeric>

namespace gpubuf::impl::convert {
namespace {

using Strides = std::array<int64_t, GPUBUF_MAX_DIMENSIONS>;

// In bytes, of an array whose dtype and number of dimensions have been checked.
Strides strides_of(const gpubuf_array &array, int64_t element_size, const char *name) {
    const auto &[dtype, dimensions, shape] = array.tensor;
    const bool is_empty = std::count(shape, shape + dimensions, 0) != 0;
    if (!is_empty &&
        (array.data == nullptr || reinterpret_cast<uintptr_t>(array.data) % element_size != 0)) {
        fail(GPUBUF_ERROR_INVALID, name, " is NULL, or not aligned for its dtype");
    }
    const bool dense =
        std::cmp_equal(std::count(array.strides, array.strides + dimensions, 0), dimensions);
    Strides strides{};
    int64_t size = element_size;
    for (size_t i = dimensions; i-- != 0;) {
        strides[i] = size;
        if (__builtin_mul_overflow(size, shape[i], &size) ||
            (!dense && __builtin_mul_overflow(array.strides[i], element_size, &strides[i]))) {
            fail(GPUBUF_ERROR_INVALID, name, " has a size or a stride that overflows");
        }
    }
    return strides;
}

// The bytes in the dimensions from `first` on, or 0 unless those follow each other with no gap.
uint64_t dense_size(const gpubuf_tensor &tensor, const Strides &strides, size_t first,
                    uint64_t size) {
    for (size_t i = tensor.dimensions; i-- > first; size *= tensor.shape[i]) {
        if (tensor.shape[i] != 1 && std::cmp_not_equal(strides[i], size)) {
            return 0;
        }
    }
    return size;
}

} // namespace

void set_memory(Output &output, const gpubuf_array &out, gpubuf_tensor tensor,
                std::optional<int> batch, uint32_t flags) {
    if (batch) {
        tensor = {
            tensor.dtype, 4, {uint64_t(*batch), tensor.shape[0], tensor.shape[1], tensor.shape[2]}};
    }
    if (out.tensor.dtype != tensor.dtype || out.tensor.dimensions != tensor.dimensions ||
        !std::equal(tensor.shape, tensor.shape + tensor.dimensions, out.tensor.shape)) {
        fail(GPUBUF_ERROR_INVALID, "`out` has the wrong ",
             out.tensor.dtype != tensor.dtype ? "dtype" : "shape", ": it is ",
             tensor_text(out.tensor), ", and the converter makes ", tensor_text(tensor));
    }
    const Strides all = strides_of(out, output.element_size, "`out`");
    for (size_t i = 0; i < tensor.dimensions && batch != 0; ++i) {
        if (all[i] == 0 && tensor.shape[i] > 1) {
            fail(GPUBUF_ERROR_INVALID, "`out` has a stride of 0");
        }
    }
    const auto strides = std::span{all}.subspan(batch ? 1 : 0);
    const bool interleaved = (flags & GPUBUF_CONVERT_INTERLEAVED) != 0;
    output.data = static_cast<uint8_t *>(out.data);
    output.box_stride = all[0];
    output.channel_stride = strides[interleaved ? 2 : 0];
    output.y_stride = strides[interleaved ? 0 : 1];
    output.x_stride = strides[interleaved ? 1 : 2];
    if ((flags & GPUBUF_CONVERT_BGR) != 0 && batch != 0) {
        output.data += (output.channels - 1) * output.channel_stride;
        output.channel_stride = -output.channel_stride;
    }
}

Boxes boxes_in(const gpubuf_array &boxes) {
    const auto &[dtype, dimensions, shape] = boxes.tensor;
    const int size = dtype == GPUBUF_DTYPE_FLOAT16                                  ? 2
                     : dtype == GPUBUF_DTYPE_FLOAT32 || dtype == GPUBUF_DTYPE_INT32 ? 4
                     : dtype == GPUBUF_DTYPE_FLOAT64 || dtype == GPUBUF_DTYPE_INT64 ? 8
                                                                                    : 0;
    if (size == 0 || dimensions != 2 || shape[1] != 4) {
        fail(GPUBUF_ERROR_INVALID, "`boxes` is ", tensor_text(boxes.tensor),
             "; it must be (N, 4) of float16, float32, float64, int32 or int64");
    }
    if (shape[0] > GPUBUF_MAX_BOXES) {
        fail(GPUBUF_ERROR_INVALID, "there are ", shape[0], " boxes, and one call takes at most ",
             GPUBUF_MAX_BOXES);
    }
    const Strides strides = strides_of(boxes, size, "`boxes`");
    return {static_cast<const uint8_t *>(boxes.data), static_cast<int>(shape[0]), dtype, strides[0],
            strides[1]};
}

// The shape of an array with several dimensions must fit too, so that a picture which is
// transposed, or has its channels first, is not misread.
void set_source(Job &job, const gpubuf_array &array, const PixelLayout &pixels,
                const gpubuf_format &format) {
    const auto &[dtype, dimensions, shape] = array.tensor;
    const bool words = pixels.samples.group_samples() == 1 && pixels.samples.bits > 8;
    const bool is_word = dtype == GPUBUF_DTYPE_UINT16 || dtype == GPUBUF_DTYPE_INT16;
    const auto refuse = [&](const auto &...cause) {
        fail(GPUBUF_ERROR_INVALID, "cannot read an array of ", tensor_text(array.tensor), " as ",
             format_text(format), ": ", cause...);
    };
    const auto refuse_shape = [&] {
        refuse("it has the wrong shape; give ", format.height, " rows of ",
               row_size_of(format.planes[0]), " bytes, with the channels last");
    };
    if (dimensions == 0 || dimensions > GPUBUF_MAX_DIMENSIONS) {
        refuse_shape();
    }
    if (dtype != GPUBUF_DTYPE_UINT8 && !(words && is_word)) {
        refuse(words ? "it must be uint8 or uint16" : "it must be uint8");
    }
    const int element_size = is_word ? 2 : 1;
    const Strides strides = strides_of(array, element_size, "the array");

    const size_t down =
        std::ranges::find_if(shape, shape + dimensions - 1,
                             [&](uint64_t side) { return side != 1 || side == format.height; }) -
        shape;
    std::array planes = std::to_array(format.planes);
    const auto is_row = [&](uint64_t bytes) {
        return bytes == row_size_of(planes[0]) || bytes == planes[0].pitch;
    };
    uint64_t size = dense_size(array.tensor, strides, 0, element_size);
    if (down + 1 < dimensions && pixels.plane_count() == 1) {
        const uint64_t row = dense_size(array.tensor, strides, down + 1, element_size);
        const int64_t pitch = shape[down] == 1 ? static_cast<int64_t>(row) : strides[down];
        if (shape[down] != format.height ||
            !is_row(std::accumulate(shape + down + 1, shape + dimensions, uint64_t(element_size),
                                    std::multiplies{}))) {
            refuse_shape();
        }
        if (row == 0 || std::cmp_less(pitch, row) || !std::in_range<uint32_t>(pitch)) {
            refuse("its rows are not contiguous and in order; copy it first, as contiguous() does");
        }
        planes[0].offset = 0;
        planes[0].pitch = static_cast<uint32_t>(pitch);
        size = (shape[down] - 1) * pitch + row;
    } else if (down + 1 < dimensions && !is_row(shape[dimensions - 1] * element_size)) {
        refuse_shape();
    } else if (size == 0 && std::count(shape, shape + dimensions, 0) == 0) {
        refuse("it is not contiguous; copy it first, as contiguous() does");
    } else if (size > format.frame_size ||
               !std::all_of(format.planes, format.planes + pixels.plane_count(),
                            [&](const gpubuf_plane &plane) { return fits(plane, size); })) {
        refuse("it has the wrong size");
    }
    job.source = source_of(pixels, format, planes, size, format.video.field_order);
    job.source.bytes = static_cast<const uint8_t *>(array.data);
    job.progress.limit = size;
}

} // namespace gpubuf::impl::convert

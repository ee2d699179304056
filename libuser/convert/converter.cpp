// SPDX-License-Identifier: MIT
#include "convert/converter.hpp"

#include "base/error.hpp"
#include "convert/run.hpp"
#include "format/format.hpp"

namespace gpubuf::impl {
namespace {

PixelLayout convertible(const gpubuf_format &format) {
    check_format(format);
    if (format.fourcc == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "cannot convert a tensor or raw bytes, only pictures");
    }
    const auto pixels = pixel_layout_of(format.fourcc);
    if (!pixels) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "cannot convert ", fourcc_text(format.fourcc),
             format.plane_count == 0 ? ", which is compressed" : ", which gpubuf does not know",
             "; ask the camera for a grey, Bayer, YUV or RGB format");
    }
    return *pixels;
}

template <class T> std::optional<T> pointer_attribute(const void *pointer, int attribute) {
    T value{};
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    return cuda::api.cuPointerGetAttribute(&value, attribute, address) == cuda::success
               ? std::optional{value}
               : std::nullopt;
}

bool is_only_on_device(const void *pointer) {
    return cuda::is_started() &&
           pointer_attribute<int>(pointer, cuda::memory_type) == cuda::memory_type_device &&
           pointer_attribute<int>(pointer, cuda::is_managed).value_or(0) == 0;
}

} // namespace

Converter::Converter(const gpubuf_format &format, uint32_t width, uint32_t height,
                     const gpubuf_converter_options &options)
    : input_{format}, pixels_{convertible(format)}, interleaved_{(options.flags &
                                                                  GPUBUF_CONVERT_INTERLEAVED) != 0},
      job_{convert::plan(pixels_, format, width, height, options)} {
    constexpr uint32_t flags =
        GPUBUF_CONVERT_BGR | GPUBUF_CONVERT_INTERLEAVED | GPUBUF_CONVERT_LETTERBOX;
    if ((options.flags & ~flags) != 0) {
        fail(GPUBUF_ERROR_INVALID, "there is no converter flag ", hex_text(options.flags));
    }
    const auto shape = interleaved_ ? std::array<uint64_t, 3>{height, width, 3}
                                    : std::array<uint64_t, 3>{3, height, width};
    output_ = lay_out_tensor(options.dtype, shape);
    output_.frame_rate = format.frame_rate;
    if (options.dtype != GPUBUF_DTYPE_UINT8 && options.dtype != GPUBUF_DTYPE_FLOAT16 &&
        options.dtype != GPUBUF_DTYPE_FLOAT32) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the output's dtype is uint8, float16 or float32, not ",
             dtype_name(options.dtype));
    }
    job_.element_size = output_.planes[0].channel_size;
    convert::set_planes(job_, pixels_, format, format.planes, nullptr);
    if (options.gpu != GPUBUF_NO_GPU) {
        convert::prepare(cuda::Context::primary(options.gpu));
    }
}

gpubuf_mapping Converter::mapping() const noexcept {
    const auto scale = [](const convert::Axis &axis) {
        return static_cast<double>(axis.crop_size) / axis.picture_size;
    };
    const auto offset = [&](const convert::Axis &axis) {
        return axis.crop_first - axis.picture_first * scale(axis);
    };
    return {scale(job_.x), scale(job_.y), offset(job_.x), offset(job_.y)};
}

// Where a ring says nothing of its colours, the converter's format decides.
void Converter::require_format(const gpubuf_format &format) const {
    if (format.fourcc != input_.fourcc || format.width != input_.width ||
        format.height != input_.height) {
        fail(GPUBUF_ERROR_INVALID, "the frame has another format than the converter: it is ",
             format_text(format), ", not ", format_text(input_));
    }
    const gpubuf_video ours = convert::settled_video(pixels_, input_.video);
    const gpubuf_video theirs = format.video;
    if ((theirs.range != GPUBUF_RANGE_UNKNOWN && theirs.range != ours.range) ||
        (theirs.encoding != GPUBUF_ENCODING_UNKNOWN && pixels_.model == GPUBUF_MODEL_YUV &&
         theirs.encoding != ours.encoding)) {
        fail(GPUBUF_ERROR_INVALID, "the frame's format has another colour encoding or range than "
                                   "the converter's; make the converter from the frame's format");
    }
}

convert::Job Converter::job_for(const gpubuf_array &out) const {
    if (out.tensor.dtype != output_.tensor.dtype || out.tensor.dimensions != 3 ||
        !std::equal(output_.tensor.shape, output_.tensor.shape + 3, out.tensor.shape)) {
        fail(GPUBUF_ERROR_INVALID, "`out` has the wrong ",
             out.tensor.dtype != output_.tensor.dtype ? "dtype" : "shape", ": it is ",
             tensor_text(out.tensor), ", and the converter makes ", tensor_text(output_.tensor));
    }
    convert::Job job = job_;
    if (out.data == nullptr || reinterpret_cast<uintptr_t>(out.data) % job.element_size != 0) {
        fail(GPUBUF_ERROR_INVALID, "`out` is NULL, or not aligned for its dtype");
    }

    const bool dense = std::count(out.strides, out.strides + 3, 0) == 3;
    std::array<int64_t, 3> strides{};
    for (int64_t i = 2, size = job.element_size; i >= 0; --i) {
        strides[i] = size;
        size *= static_cast<int64_t>(output_.tensor.shape[i]);
        if (!dense && (__builtin_mul_overflow(out.strides[i], job.element_size, &strides[i]) ||
                       (strides[i] == 0 && output_.tensor.shape[i] > 1))) {
            fail(GPUBUF_ERROR_INVALID, "`out` has a stride that is 0 or overflows");
        }
    }
    job.out = static_cast<uint8_t *>(out.data);
    job.channel_stride = strides[interleaved_ ? 2 : 0];
    job.y_stride = strides[interleaved_ ? 0 : 1];
    job.x_stride = strides[interleaved_ ? 1 : 2];
    return job;
}

void Converter::convert(Session &session, const gpubuf_frame &frame,
                        const gpubuf_array &out) const {
    require_format(session.format());
    convert::Job job = job_for(out);
    if (session.memory().buffer->on_device()) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "the frame is in device memory, so the CPU cannot convert it; give an `out` on that "
             "GPU, and a stream");
    }
    if (is_only_on_device(out.data)) {
        fail(GPUBUF_ERROR_INVALID, "`out` is in device memory, so the conversion needs a stream");
    }
    gpubuf_frame whole = frame;
    session.wait_published(whole, GPUBUF_FOREVER, Session::Losses::keep);
    job.arrived = whole.bytes_used;
    convert::set_planes(job, pixels_, session.format(), whole.planes, frame.host);
    convert::run_on_cpu(job);
}

void Converter::convert_on(Session &session, const gpubuf_frame &frame, const gpubuf_array &out,
                           cuda::Stream stream, int gpu) const {
    require_format(session.format());
    convert::Job job = job_for(out);
    const auto [tie, data] = session.holds().tie(frame, stream, gpu);
    const cuda::Context &context = tie.context.value();
    const cuda::Current current{context};
    const auto reachable = pointer_attribute<cuda::DevicePointer>(out.data, cuda::device_pointer);
    if (!reachable) {
        fail(GPUBUF_ERROR_INVALID, "the stream's GPU cannot reach `out`: it is on another device, "
                                   "or in host memory that is not registered");
    }
    job.out = static_cast<uint8_t *>(cuda::as_pointer(*reachable));
    convert::set_planes(job, pixels_, session.format(), frame.planes, data);
    job.arrived = frame.bytes_used;
    if (session.is_early()) {
        convert::prepare(context); // first, since loading it would wait for the waiting kernel
        const gpubuf_progress progress =
            session.holds().arrivals().wait_on(frame, tie, data, std::nullopt);
        job.arrived = progress.limit;
        job.cancel = progress.cancel;
    }
    convert::queue(job, context, stream);
}

} // namespace gpubuf::impl

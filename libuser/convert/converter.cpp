// SPDX-License-Identifier: MIT
#include "convert/converter.hpp"

#include "base/error.hpp"
#include "convert/arrays.hpp"
#include "convert/queueing.hpp"
#include "convert/run.hpp"
#include "cuda/pointers.hpp"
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
             "; ask the camera for a grey, Bayer, YUV or RGB format",
             format.plane_count == 0 ? concat(", or ", see_compressed_sources) : "");
    }
    return *pixels;
}

// Throws at the end unless the frame is published as a good one, or its reader keeps the others.
void follow_on_cpu(const convert::Job &job, const ConverterInput &input) {
    uint64_t known = 0;
    convert::run_on_cpu(job, [&known, &input](uint64_t bytes) {
        const auto count = bytes <= known ? known
                                          : input.session->holds().arrivals().wait_for_count(
                                                *input.frame, bytes, input.patience_ns);
        if (!count) {
            fail(GPUBUF_ERROR_TIMEOUT, "the frame's rows did not arrive in time");
        }
        known = *count;
        return bytes <= known;
    });
    gpubuf_frame whole = *input.frame;
    if (!input.session->wait_published(whole, input.patience_ns, Session::Losses::keep)) {
        fail(GPUBUF_ERROR_TIMEOUT, "the frame was not published in time");
    }
}

bool have_same_layout(const gpubuf_format &a, const gpubuf_format &b) {
    const auto same = [](const gpubuf_plane &one, const gpubuf_plane &other) {
        return one.height == other.height && row_size_of(one) == row_size_of(other);
    };
    return a.width == b.width && a.height == b.height &&
           (a.fourcc == b.fourcc || std::ranges::equal(std::span{a.planes, a.plane_count},
                                                       std::span{b.planes, b.plane_count}, same));
}

} // namespace

Converter::Converter(const gpubuf_format &format, uint32_t width, uint32_t height,
                     const gpubuf_converter_options &options)
    : input_{format}, pixels_{convertible(format)}, flags_{options.flags}, gpu_{options.gpu},
      job_{convert::plan(pixels_, format, width, height, options)} {
    constexpr uint32_t flags = GPUBUF_CONVERT_BGR | GPUBUF_CONVERT_INTERLEAVED |
                               GPUBUF_CONVERT_LETTERBOX | GPUBUF_CONVERT_NO_ANTIALIAS;
    if ((options.flags & ~flags) != 0) {
        fail(GPUBUF_ERROR_INVALID, "there is no converter flag ", hex_text(options.flags));
    }
    const auto shape = (flags_ & GPUBUF_CONVERT_INTERLEAVED) != 0
                           ? std::array<uint64_t, 3>{height, width, options.channels}
                           : std::array<uint64_t, 3>{options.channels, height, width};
    output_ = lay_out_tensor(options.dtype, shape);
    output_.frame_rate = format.frame_rate;
    if (options.dtype != GPUBUF_DTYPE_UINT8 && options.dtype != GPUBUF_DTYPE_FLOAT16 &&
        options.dtype != GPUBUF_DTYPE_FLOAT32) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the output's dtype is uint8, float16 or float32, not ",
             dtype_name(options.dtype));
    }
    job_.out.element_size = output_.planes[0].channel_size;
    job_.source = convert::source_of(pixels_, format, {format.planes, format.plane_count},
                                     format.frame_size, format.video.field_order);
    if (options.gpu != GPUBUF_NO_GPU) {
        convert::prepare(cuda::Context::primary(options.gpu));
    }
}

gpubuf_mapping Converter::mapping() const noexcept {
    const auto scale = [](const convert::Axis &axis) {
        return static_cast<double>(axis.crop.size()) / axis.picture.size();
    };
    const auto offset = [&](const convert::Axis &axis) {
        return axis.crop.first - axis.picture.first * scale(axis);
    };
    const auto &[x, y] = job_.axes;
    return {scale(x), scale(y), offset(x), offset(y)};
}

// What the converter's format says decides how the bytes are read. But it was not chosen for what
// it leaves unknown, or for another format that a reader has met by reconnecting.
void Converter::require_format(const gpubuf_format &format, const gpubuf_format &first) const {
    if (!have_same_layout(format, input_) ||
        (format.fourcc != input_.fourcc && format.fourcc != first.fourcc)) {
        fail(GPUBUF_ERROR_INVALID, "the frame has another format than the converter: it is ",
             format_text(format), ", not ", format_text(input_));
    }
    const gpubuf_video used = convert::settled_video(pixels_, input_.video);
    const auto conflicts = [&](int32_t gpubuf_video::*field) {
        const int32_t theirs = format.video.*field;
        return theirs != 0 && theirs != used.*field &&
               (input_.video.*field == 0 || theirs != first.video.*field);
    };
    if (conflicts(&gpubuf_video::range) ||
        (pixels_.model == GPUBUF_MODEL_YUV && conflicts(&gpubuf_video::encoding))) {
        fail(GPUBUF_ERROR_INVALID, "the frame's format has another colour encoding or range than "
                                   "the converter's; make the converter from the frame's format");
    }
}

convert::Job Converter::job_for(const ConverterInput &input, const gpubuf_array &out) const {
    convert::Job job = job_;
    if (input.array != nullptr) {
        convert::set_source(job, *input.array, pixels_, input_);
    } else {
        input.session->holds().require(*input.frame);
        const gpubuf_format &format = input.session->format();
        require_format(format, *input.first_format);
        const int32_t order = format.video.field_order;
        job.source = convert::source_of(
            pixels_, input_, {input.frame->planes, format.plane_count}, format.frame_size,
            order != GPUBUF_FIELDS_UNKNOWN ? order : input_.video.field_order);
        job.source.bytes = static_cast<const uint8_t *>(input.frame->host);
        job.progress.limit = std::min(input.frame->bytes_used, format.frame_size);
    }
    job.progress.arrived = job.progress.limit;
    if (input.boxes != nullptr) {
        job.boxes = convert::boxes_in(*input.boxes);
    }
    convert::set_memory(job.out, out, output_.tensor,
                        input.boxes != nullptr ? std::optional{job.boxes.count} : std::nullopt,
                        flags_);
    return job;
}

void Converter::convert(const ConverterInput &input, const gpubuf_array &out) const {
    const convert::Job job = job_for(input, out);
    if (input.session && input.session->memory().buffer->on_device()) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "the frame is in device memory, so the CPU cannot convert it; give an `out` on that "
             "GPU, and a stream");
    }
    if (cuda::place_of(out.data) == cuda::Place::device) {
        fail(GPUBUF_ERROR_INVALID, "`out` is in device memory, so the conversion needs a stream");
    }
    for (const gpubuf_array *array : {input.array, input.boxes}) {
        if (array != nullptr && cuda::place_of(array->data) == cuda::Place::device) {
            fail(GPUBUF_ERROR_INVALID, array == input.array ? "the array" : "`boxes`",
                 " is in device memory, so `out` must be on that GPU too");
        }
    }
    if (input.session && input.session->is_early()) {
        follow_on_cpu(job, input);
    } else {
        convert::run_on_cpu(job, [&job](uint64_t bytes) { return bytes <= job.progress.limit; });
    }
}

void Converter::convert_on(const ConverterInput &input, const gpubuf_array &out,
                           cuda::Stream stream, int gpu) const {
    convert::Job job = job_for(input, out);
    if (job.boxes.count == 0) {
        return;
    }
    Tie tie{stream};
    if (input.session) {
        const auto tied = input.session->holds().tie(*input.frame, stream, gpu);
        tie = tied.tie;
        job.source.bytes = reinterpret_cast<const uint8_t *>(tied.data);
    } else {
        cuda::start();
        tie.context = cuda::context_of(stream, std::max(gpu_, 0), gpu);
    }
    const cuda::Current current{tie.context.value()};
    job.out.data = cuda::reachable(job.out.data, "`out`");
    input.session ? convert::queue_frame(job, *input.session, *input.frame, tie)
                  : convert::queue_array(job, tie);
}

} // namespace gpubuf::impl

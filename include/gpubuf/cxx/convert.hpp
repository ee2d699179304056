// SPDX-License-Identifier: MIT
// From a frame's pixels to a model's input, in one pass. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/ring.hpp>

#include <array>

namespace gpubuf {

using Array = gpubuf_array;
using Rect = gpubuf_rect;

/// See gpubuf_converter_options.
struct ConverterOptions {
    DType dtype = DType::float32;
    std::array<float, 3> mean{0, 0, 0};
    std::array<float, 3> std{1, 1, 1};
    bool bgr = false;
    bool interleaved = false;
    bool letterbox = false;
    std::array<float, 3> fill{0, 0, 0};
    Rect crop{};
    int gpu = no_gpu;
};

/// See gpubuf_converter_create. A call with a stream runs on the GPU, and one without on the CPU.
class Converter {
public:
    Converter(const Format &format, uint32_t width, uint32_t height,
              const ConverterOptions &options = {}) {
        gpubuf_converter_options c = GPUBUF_CONVERTER_OPTIONS_INIT;
        c.flags = (options.bgr ? GPUBUF_CONVERT_BGR : 0) |
                  (options.interleaved ? GPUBUF_CONVERT_INTERLEAVED : 0) |
                  (options.letterbox ? GPUBUF_CONVERT_LETTERBOX : 0);
        c.dtype = static_cast<int32_t>(options.dtype);
        c.gpu = options.gpu;
        c.crop = options.crop;
        std::ranges::copy(options.mean, c.mean);
        std::ranges::copy(options.std, c.std);
        std::ranges::copy(options.fill, c.fill);
        handle_.reset(
            detail::get<gpubuf_converter *>(gpubuf_converter_create, &format, width, height, &c));
    }

    /// Of the output, for a ring that carries it.
    [[nodiscard]] const Format &format() const noexcept {
        return detail::format_or_none(gpubuf_converter_format(handle()));
    }

    [[nodiscard]] gpubuf_mapping mapping() const {
        return detail::get<gpubuf_mapping>(gpubuf_converter_get_mapping, handle());
    }

    /// Describes format().frame_size bytes at `data` as an output, such as one entry of a batch.
    [[nodiscard]] Array array(void *data) const { return {format().tensor, {}, data}; }

    void operator()(const Frame &frame, const Array &out) const {
        detail::check(gpubuf_convert(handle(), frame.holder(), &frame.frame_, &out));
    }

    void operator()(Frame &frame, const Array &out, Stream stream, int gpu = no_gpu) const {
        detail::check(
            gpubuf_convert_on(handle(), frame.holder(), &frame.frame_, &out, stream, gpu));
    }

    /// These fill a slot of a ring that has format().
    void operator()(const Frame &frame, RingSlot &out) const {
        (*this)(frame, Array{gpubuf_ring_format(out.owner())->tensor, {}, out.host().data()});
    }

    /// This also makes an early frame final, for publishing `like` it.
    void operator()(Frame &frame, RingSlot &out) const {
        frame.wait();
        (*this)(std::as_const(frame), out);
    }

    void operator()(Frame &frame, RingSlot &out, Stream stream, int gpu = no_gpu) const {
        void *data = out.on(stream, gpu).data();
        (*this)(frame, Array{out.format_->tensor, {}, data}, stream, gpu);
    }

    [[nodiscard]] gpubuf_converter *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_converter, gpubuf_converter_destroy> handle_;
};

} // namespace gpubuf

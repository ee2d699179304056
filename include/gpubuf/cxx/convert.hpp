// SPDX-License-Identifier: MIT
// From a frame's pixels to a model's input, in one pass. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/ring.hpp>

#include <array>

namespace gpubuf {

using Array = gpubuf_array;
using Rect = gpubuf_rect;

enum class Interpolation { bilinear, bicubic };

inline constexpr float srgb_gamma = GPUBUF_GAMMA_SRGB;

/// A number for each channel, or one for all three.
struct PerChannel : std::array<float, 3> {
    constexpr PerChannel(float all = 0) noexcept : array{all, all, all} {}
    constexpr PerChannel(float first, float second, float third) noexcept
        : array{first, second, third} {}
    constexpr PerChannel(const std::array<float, 3> &each) noexcept : array{each} {}
};

/// See gpubuf_converter_options.
struct ConverterOptions {
    DType dtype = DType::float32;
    PerChannel mean = 0;
    PerChannel std = 1;
    bool bgr = false;
    bool interleaved = false;
    bool letterbox = false;
    PerChannel fill = 0;
    Rect crop{};
    int gpu = no_gpu;
    bool antialias = true;
    Interpolation interpolation = Interpolation::bilinear;
    uint32_t channels = 3;
    float black_level = 0;
    PerChannel white_balance = 1;
    float gamma = 1;
};

/// See gpubuf_converter_create. A call with a stream runs on the GPU, and one without on the CPU.
class Converter {
public:
    /// A frame, or an array with a picture's bytes. See gpubuf_converter_input.
    class Input {
    public:
        Input(const Frame &frame) : c_{frame.holder(), &frame.frame_, nullptr, nullptr, 0} {}
        Input(const Array &array) noexcept : c_{nullptr, nullptr, &array, nullptr, 0} {}

    private:
        friend class Converter;
        gpubuf_converter_input c_;
    };

    Converter(const Format &format, uint32_t width, uint32_t height,
              const ConverterOptions &options = {}) {
        gpubuf_converter_options c = GPUBUF_CONVERTER_OPTIONS_INIT;
        c.flags = (options.bgr ? GPUBUF_CONVERT_BGR : 0) |
                  (options.interleaved ? GPUBUF_CONVERT_INTERLEAVED : 0) |
                  (options.letterbox ? GPUBUF_CONVERT_LETTERBOX : 0) |
                  (options.antialias ? 0 : GPUBUF_CONVERT_NO_ANTIALIAS);
        c.dtype = static_cast<int32_t>(options.dtype);
        c.gpu = options.gpu;
        c.crop = options.crop;
        std::ranges::copy(options.mean, c.mean);
        std::ranges::copy(options.std, c.std);
        std::ranges::copy(options.fill, c.fill);
        c.interpolation = static_cast<int32_t>(options.interpolation);
        c.channels = options.channels;
        c.black_level = options.black_level;
        std::ranges::copy(options.white_balance, c.white_balance);
        c.gamma = options.gamma;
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

    /// The same for `count` outputs, one after the other.
    [[nodiscard]] Array batch(void *data, size_t count) const {
        const auto &[dtype, dimensions, shape] = format().tensor;
        return {{dtype, dimensions + 1, {count, shape[0], shape[1], shape[2]}}, {}, data};
    }

    void operator()(Input input, const Array &out) const {
        detail::check(gpubuf_convert_from(handle(), &input.c_, &out));
    }

    void operator()(Input input, const Array &out, Stream stream, int gpu = no_gpu) const {
        detail::check(gpubuf_convert_from_on(handle(), &input.c_, &out, stream, gpu));
    }

    /// These fill one entry of `batch` from each box.
    void operator()(Input input, const Array &batch, const Array &boxes) const {
        input.c_.boxes = &boxes;
        (*this)(input, batch);
    }

    void operator()(Input input, const Array &batch, const Array &boxes, Stream stream,
                    int gpu = no_gpu) const {
        input.c_.boxes = &boxes;
        (*this)(input, batch, stream, gpu);
    }

    /// These fill a slot of a ring that has format().
    void operator()(const Frame &frame, RingSlot &out) const {
        (*this)(frame, Array{gpubuf_ring_format(out.owner())->tensor, {}, out.host().data()});
    }

    /// This also makes an early frame final, for publishing `like` it.
    void operator()(Frame &frame, RingSlot &out) const {
        (*this)(std::as_const(frame), out);
        frame.wait();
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

// SPDX-License-Identifier: MIT
// A converter: it checks each input and output against its plan, and runs the job.
#pragma once

#include "convert/plan.hpp"
#include "ring/reader/session.hpp"

namespace gpubuf::impl {

/// See gpubuf_converter_input.
struct ConverterInput {
    std::shared_ptr<Session> session;
    const gpubuf_frame *frame;
    const gpubuf_format *first_format; // of the frame's reader
    const gpubuf_array *array;
    const gpubuf_array *boxes;
    int64_t patience_ns;
};

class Converter {
public:
    Converter(const gpubuf_format &format, uint32_t width, uint32_t height,
              const gpubuf_converter_options &options);

    [[nodiscard]] const gpubuf_format &output_format() const noexcept { return output_; }
    [[nodiscard]] gpubuf_mapping mapping() const noexcept;

    void convert(const ConverterInput &input, const gpubuf_array &out) const;
    void convert_on(const ConverterInput &input, const gpubuf_array &out, cuda::Stream stream,
                    int gpu) const;

private:
    void require_format(const gpubuf_format &format, const gpubuf_format &first) const;
    [[nodiscard]] convert::Job job_for(const ConverterInput &input, const gpubuf_array &out) const;

    const gpubuf_format input_;
    const PixelLayout pixels_;
    const uint32_t flags_;
    const int gpu_;
    convert::Job job_;
    gpubuf_format output_;
};

} // namespace gpubuf::impl

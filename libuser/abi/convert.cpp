// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "convert/converter.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(converter, Converter);

namespace {

ConverterInput input_of(const gpubuf_converter_input *given) {
    const auto &[reader, frame, array, boxes, patience_ns] = required(given, "input");
    if (array == nullptr) {
        return {session_of(reader, frame),
                frame,
                &owned(reader).first_format(),
                nullptr,
                boxes,
                patience_ns > 0 ? patience_ns : GPUBUF_FOREVER};
    }
    if (reader != nullptr || frame != nullptr) {
        fail(GPUBUF_ERROR_INVALID, "the input has both a frame and an array");
    }
    return {nullptr, nullptr, nullptr, array, boxes, GPUBUF_FOREVER};
}

} // namespace

int gpubuf_converter_create(const gpubuf_format *format, uint32_t width, uint32_t height,
                            const gpubuf_converter_options *options, gpubuf_converter **converter) {
    return create(converter, [&] {
        return new Converter{required(format, "format"), width, height,
                             read_struct(options, GPUBUF_CONVERTER_OPTIONS_INIT)};
    });
}

void gpubuf_converter_destroy(gpubuf_converter *converter) {
    destroy(converter);
}

const gpubuf_format *gpubuf_converter_format(const gpubuf_converter *converter) {
    return converter != nullptr ? &from_c(converter)->output_format() : nullptr;
}

int gpubuf_converter_get_mapping(const gpubuf_converter *converter, gpubuf_mapping *mapping) {
    return guarded([&] { required(mapping, "mapping") = object(converter).mapping(); });
}

int gpubuf_convert_from(const gpubuf_converter *converter, const gpubuf_converter_input *input,
                        const gpubuf_array *out) {
    return guarded([&] { object(converter).convert(input_of(input), required(out, "out")); });
}

int gpubuf_convert_from_on(const gpubuf_converter *converter, const gpubuf_converter_input *input,
                           const gpubuf_array *out, gpubuf_stream stream, int gpu) {
    return guarded(
        [&] { object(converter).convert_on(input_of(input), required(out, "out"), stream, gpu); });
}

int gpubuf_convert(const gpubuf_converter *converter, gpubuf_reader *reader,
                   const gpubuf_frame *frame, const gpubuf_array *out) {
    const gpubuf_converter_input input{reader, frame, nullptr, nullptr, 0};
    return gpubuf_convert_from(converter, &input, out);
}

int gpubuf_convert_on(const gpubuf_converter *converter, gpubuf_reader *reader,
                      const gpubuf_frame *frame, const gpubuf_array *out, gpubuf_stream stream,
                      int gpu) {
    const gpubuf_converter_input input{reader, frame, nullptr, nullptr, 0};
    return gpubuf_convert_from_on(converter, &input, out, stream, gpu);
}

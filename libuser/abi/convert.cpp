// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "convert/converter.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(converter, Converter);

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

int gpubuf_convert(const gpubuf_converter *converter, gpubuf_reader *reader,
                   const gpubuf_frame *frame, const gpubuf_array *out) {
    return guarded([&] {
        const auto session = session_of(reader, frame);
        object(converter).convert(*session, *frame, required(out, "out"));
    });
}

int gpubuf_convert_on(const gpubuf_converter *converter, gpubuf_reader *reader,
                      const gpubuf_frame *frame, const gpubuf_array *out, gpubuf_stream stream,
                      int gpu) {
    return guarded([&] {
        const auto session = session_of(reader, frame);
        object(converter).convert_on(*session, *frame, required(out, "out"), stream, gpu);
    });
}

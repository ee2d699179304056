// SPDX-License-Identifier: MIT
#include "format/tensor.hpp"

#include "os/error.hpp"

#include <algorithm>
#include <cstring>

namespace gpubuf::impl {
namespace {

struct ElementType {
    const char *name;
    uint16_t size;
};

// In the order of gpubuf_dtype.
constexpr ElementType element_types[] = {
    {nullptr, 0},    {"uint8", 1},   {"uint16", 2},  {"uint32", 4},    {"uint64", 8},
    {"int8", 1},     {"int16", 2},   {"int32", 4},   {"int64", 8},     {"float16", 2},
    {"bfloat16", 2}, {"float32", 4}, {"float64", 8}, {"complex64", 8},
};
static_assert(std::size(element_types) == GPUBUF_DTYPE_COMPLEX64 + 1);

enum TensorWord { dtype_word, dimensions_word, shape_word };

std::string shape_text(std::span<const uint64_t> shape) {
    std::string text;
    for (const uint64_t length : shape) {
        text += concat(text.empty() ? "" : " x ", length);
    }
    return text;
}

} // namespace

const char *dtype_name(int dtype) noexcept {
    return static_cast<size_t>(dtype) < std::size(element_types) ? element_types[dtype].name
                                                                 : nullptr;
}

gpubuf_format lay_out_tensor(int dtype, std::span<const uint64_t> shape) {
    if (dtype_name(dtype) == nullptr) {
        fail(GPUBUF_ERROR_INVALID, "there is no dtype ", dtype);
    }
    if (shape.empty() || shape.size() > GPUBUF_MAX_DIMENSIONS) {
        fail(GPUBUF_ERROR_INVALID, "a tensor has 1 to ", GPUBUF_MAX_DIMENSIONS, " dimensions, not ",
             shape.size());
    }
    if (std::ranges::count(shape, 0) != 0) {
        fail(GPUBUF_ERROR_INVALID, "a tensor's shape cannot have a 0, as in ", shape_text(shape));
    }

    const uint16_t size = element_types[dtype].size;
    uint32_t pitch = 0;
    uint32_t rows = 1;
    bool overflows = __builtin_mul_overflow(shape.back(), size, &pitch);
    for (const uint64_t length : shape.first(shape.size() - 1)) {
        overflows |= __builtin_mul_overflow(rows, length, &rows);
    }
    if (overflows) {
        fail(GPUBUF_ERROR_INVALID, "the shape ", shape_text(shape), " is too large, and overflows:",
             " the last dimension must take under 4 GiB, and the others multiply to under 2^32");
    }

    gpubuf_format format{};
    format.frame_size = uint64_t{pitch} * rows;
    format.plane_count = 1;
    format.planes[0] = {0, pitch / size, rows, pitch, 1, size};
    format.reserved[dtype_word] = static_cast<uint32_t>(dtype);
    format.reserved[dimensions_word] = static_cast<uint32_t>(shape.size());
    std::ranges::copy(shape, format.reserved + shape_word);
    return format;
}

std::optional<gpubuf_tensor> tensor_of(const gpubuf_format &format) {
    gpubuf_tensor tensor{.dtype = static_cast<int32_t>(format.reserved[dtype_word]),
                         .dimensions = format.reserved[dimensions_word],
                         .shape = {}};
    if (tensor.dtype == 0 || tensor.dimensions > GPUBUF_MAX_DIMENSIONS) {
        return std::nullopt;
    }
    std::copy_n(format.reserved + shape_word, tensor.dimensions, tensor.shape);
    try {
        const gpubuf_format made = lay_out_tensor(tensor.dtype, {tensor.shape, tensor.dimensions});
        const bool same = format.plane_count == 1 &&
                          std::memcmp(format.planes, made.planes, sizeof made.planes[0]) == 0 &&
                          std::ranges::equal(format.reserved, made.reserved);
        return same ? std::optional{tensor} : std::nullopt;
    } catch (const Failure &) {
        return std::nullopt;
    }
}

gpubuf_format without_tensor(gpubuf_format format) {
    if (tensor_of(format)) {
        format.plane_count = 0;
        format.planes[0] = {};
    }
    return format;
}

} // namespace gpubuf::impl

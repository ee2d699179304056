// SPDX-License-Identifier: MIT
#include "format/format.hpp"

#include "base/error.hpp"

#include <algorithm>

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

std::string shape_text(std::span<const uint64_t> shape) {
    std::string text;
    for (const uint64_t length : shape) {
        text += concat(text.empty() ? "" : ", ", length);
    }
    return "(" + text + ")";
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
    format.tensor = {dtype, static_cast<uint32_t>(shape.size()), {}};
    std::ranges::copy(shape, format.tensor.shape);
    return format;
}

std::string tensor_text(const gpubuf_tensor &tensor) {
    if (dtype_name(tensor.dtype) == nullptr || tensor.dimensions > GPUBUF_MAX_DIMENSIONS) {
        return "no tensor";
    }
    return concat(dtype_name(tensor.dtype), " ", shape_text({tensor.shape, tensor.dimensions}));
}

} // namespace gpubuf::impl

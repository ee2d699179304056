// SPDX-License-Identifier: MIT
#include "layout.hpp"

#include "arguments.hpp"

#include <bit>

namespace gpubuf::python {
namespace {

using Code = nb::dlpack::dtype_code;

// In the order of DType.
constexpr NumberType number_types[] = {
    {DType::uint8, 1, Code::UInt, "B", 'u'},         {DType::uint16, 2, Code::UInt, "H", 'u'},
    {DType::uint32, 4, Code::UInt, "I", 'u'},        {DType::uint64, 8, Code::UInt, "Q", 'u'},
    {DType::int8, 1, Code::Int, "b", 'i'},           {DType::int16, 2, Code::Int, "h", 'i'},
    {DType::int32, 4, Code::Int, "i", 'i'},          {DType::int64, 8, Code::Int, "q", 'i'},
    {DType::float16, 2, Code::Float, "e", 'f'},      {DType::bfloat16, 2, Code::Bfloat, nullptr, 0},
    {DType::float32, 4, Code::Float, "f", 'f'},      {DType::float64, 8, Code::Float, "d", 'f'},
    {DType::complex64, 8, Code::Complex, "Zf", 'c'},
};

} // namespace

const NumberType &unsigned_type(size_t size) noexcept {
    return number_types[std::countr_zero(size)];
}

const NumberType *number_type(nb::dlpack::dtype dtype) noexcept {
    const auto *found = std::ranges::find_if(number_types, [dtype](const NumberType &type) {
        return static_cast<uint8_t>(type.dlpack) == dtype.code && type.size * 8 == dtype.bits;
    });
    return found != std::end(number_types) && dtype.lanes == 1 ? found : nullptr;
}

DType dtype_of(nb::handle dtype) {
    std::array<std::string_view, std::size(number_types)> names;
    std::ranges::transform(number_types, names.begin(), &NumberType::name);
    const nb::object text = dtype.is_type() ? nb::getattr(dtype, "__name__") : nb::str{dtype};
    const nb::object name = text.attr("removeprefix")("torch.");
    return number_types[index_of(name, names, "dtype")].dtype;
}

nb::typed<nb::tuple, int, nb::ellipsis> Layout::tuple_of(const Lengths &numbers) const {
    nb::list list;
    for (int i = 0; i < dimensions; ++i) {
        list.append(numbers[i]);
    }
    return nb::typed<nb::tuple, int, nb::ellipsis>{nb::tuple{list}};
}

Layout layout_of(const gpubuf_plane &plane, const Format &format) {
    Layout layout{.offset = static_cast<size_t>(plane.offset), .pitch = plane.pitch};
    if (const auto tensor = tensor_of(format)) {
        layout.dimensions = static_cast<int>(tensor->shape.size());
        layout.type = &number_types[format.tensor.dtype - GPUBUF_DTYPE_UINT8];
        Py_ssize_t stride = layout.type->size;
        for (int i = layout.dimensions - 1; i >= 0; --i) {
            layout.shape[i] = static_cast<Py_ssize_t>(tensor->shape[i]);
            layout.strides[i] = std::exchange(stride, stride * layout.shape[i]);
        }
        return layout;
    }

    // No array library has numbers of three bytes, say, so those are shown as bytes.
    const bool is_number = std::has_single_bit(plane.channel_size) && plane.channel_size <= 8;
    layout.type = &unsigned_type(is_number ? plane.channel_size : 1);
    const Py_ssize_t item_size = layout.type->size;
    const Py_ssize_t pixel_size = Py_ssize_t{plane.channels} * plane.channel_size;
    layout.dimensions = pixel_size == item_size ? 2 : 3;
    layout.shape = {plane.height, plane.width, pixel_size / item_size};
    layout.strides = {plane.pitch, pixel_size, item_size};
    return layout;
}

} // namespace gpubuf::python

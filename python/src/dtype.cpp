// SPDX-License-Identifier: MIT
#include "dtype.hpp"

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

const NumberType &number_type(DType dtype) noexcept {
    return number_types[static_cast<size_t>(dtype) - GPUBUF_DTYPE_UINT8];
}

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

} // namespace gpubuf::python

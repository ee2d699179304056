// SPDX-License-Identifier: MIT
#include "layout.hpp"

#include <bit>

namespace gpubuf::python {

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
        layout.type = &number_type(tensor->dtype);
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

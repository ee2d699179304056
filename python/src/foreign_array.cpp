// SPDX-License-Identifier: MIT
#include "foreign_array.hpp"

#include "dlpack.hpp"
#include "layout.hpp"

namespace gpubuf::python {

int gpu_of(nb::handle array, const char *name) {
    const nb::object ask = nb::getattr(array, "__dlpack_device__", nb::none());
    if (ask.is_none()) {
        throw nb::type_error((std::string{name} +
                              " must be an array that has DLPack, such as "
                              "NumPy's, PyTorch's or CuPy's, or the plane of a view")
                                 .c_str());
    }
    const nb::object device = ask();
    const int type = nb::cast<int>(nb::int_{device[0]});
    if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
        return nb::cast<int>(device[1]);
    }
    if (type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
        fail(std::string{name} + " is on a device that is neither the CPU nor a CUDA GPU");
    }
    return no_gpu;
}

ForeignArray::ForeignArray(nb::handle array, const char *name, Use use,
                           const std::optional<ForeignStream> &stream) {
    const auto refuse = [&](const std::string &cause) { fail(name + (" " + cause)); };
    const int gpu = gpu_of(array, name);
    if (gpu != no_gpu && (!stream || stream->gpu != gpu)) {
        refuse("is on GPU " + std::to_string(gpu) + ", so `out` must be on that GPU too");
    }
    const nb::object source =
        stream && gpu != no_gpu ? capsule_for(array, *stream) : nb::borrow(array);
    if (nb::ndarray<> writable; use == Use::write) {
        if (!nb::try_cast(source, writable, false)) {
            refuse("is read-only, or DLPack cannot describe it");
        }
        memory_ = nb::ndarray<nb::ro>{writable};
    } else if (!nb::try_cast(source, memory_, false)) {
        refuse("cannot be described by DLPack");
    }

    const NumberType *type = number_type(memory_.dtype());
    if (type == nullptr || memory_.ndim() > GPUBUF_MAX_DIMENSIONS) {
        refuse(type == nullptr ? "has the wrong dtype" : "has the wrong shape");
        return;
    }
    array_.tensor = {static_cast<int32_t>(type->dtype), static_cast<uint32_t>(memory_.ndim()), {}};
    array_.data = const_cast<void *>(memory_.data());
    for (size_t i = 0; i < memory_.ndim(); ++i) {
        array_.tensor.shape[i] = memory_.shape(i);
        // CuPy divides a negative stride in bytes as if it were unsigned. Multiplying wraps it
        // back.
        array_.strides[i] =
            static_cast<int64_t>(static_cast<uint64_t>(memory_.stride(i)) * type->size) /
            type->size;
    }
    // To the library, those would mean an array with no padding.
    if (memory_.size() > 1 && std::ranges::count(array_.strides, 0) == GPUBUF_MAX_DIMENSIONS) {
        refuse("has a stride of 0");
    }
}

} // namespace gpubuf::python

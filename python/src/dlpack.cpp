// SPDX-License-Identifier: MIT
#include "dlpack.hpp"

#include <nanobind/ndarray.h>

namespace gpubuf::python {
namespace {

// The starts of DLPack 1's DLManagedTensorVersioned and DLPackExchangeAPI.
struct ManagedTensor {
    uint32_t version[2];
    void *manager;
    void (*deleter)(ManagedTensor *);
    uint64_t flags;
};

struct ExchangeApi {
    uint32_t version[2];
    void *previous;
    void *allocate;
    int (*export_unordered)(void *array, ManagedTensor **tensor);
    void *import_unordered;
    void *describe_unordered;
    int (*current_stream)(int device_type, int32_t gpu, void **stream);
};

constexpr const char *unused_capsule = "dltensor_versioned";

// Null if the capsule has been used, or is an unversioned one.
ManagedTensor *tensor_in(PyObject *capsule) {
    return PyCapsule_IsValid(capsule, unused_capsule) != 0
               ? static_cast<ManagedTensor *>(PyCapsule_GetPointer(capsule, unused_capsule))
               : nullptr;
}

void delete_if_unused(PyObject *capsule) {
    if (auto *tensor = tensor_in(capsule); tensor != nullptr && tensor->deleter != nullptr) {
        tensor->deleter(tensor);
    }
}

// Null unless the array's library has this interface, and is itself working on the stream.
const ExchangeApi *api_on(nb::handle array, const ForeignStream &stream) {
    const nb::object table = nb::getattr(array.type(), "__dlpack_c_exchange_api__", nb::none());
    constexpr const char *name = "dlpack_exchange_api";
    if (PyCapsule_IsValid(table.ptr(), name) == 0) {
        return nullptr;
    }
    const auto *api = static_cast<const ExchangeApi *>(PyCapsule_GetPointer(table.ptr(), name));
    void *current = nullptr;
    if (api->version[0] == 1 &&
        api->current_stream(nb::device::cuda::value, stream.gpu, &current) != 0) {
        throw nb::python_error{};
    }
    return api->version[0] == 1 && current == stream.handle ? api : nullptr;
}

} // namespace

// PyTorch's __dlpack__ takes 14 us, which is a tenth of a 4K frame's conversion. Its C interface
// takes almost none, but orders nothing.
nb::object capsule_for(nb::handle array, const ForeignStream &stream) {
    const ExchangeApi *api = api_on(array, stream);
    if (api == nullptr) {
        const auto handle = reinterpret_cast<uintptr_t>(stream.handle);
        return array.attr("__dlpack__")("stream"_a = std::max<uintptr_t>(handle, 1)); // 1: default
    }
    ManagedTensor *tensor = nullptr;
    if (api->export_unordered(array.ptr(), &tensor) != 0) {
        throw nb::python_error{};
    }
    return nb::steal(PyCapsule_New(tensor, unused_capsule, delete_if_unused));
}

void mark_as_copy(nb::handle capsule) {
    constexpr uint64_t is_copied = 1 << 1;
    if (auto *tensor = tensor_in(capsule.ptr())) {
        tensor->flags |= is_copied;
    }
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
#include "stream.hpp"

namespace gpubuf::python {
namespace {

// 1 and 2 are CUDA's legacy and per-thread default streams. A view can die on any thread, where
// the second would mean another stream; but a fence on the first waits for all of them.
Stream handle_from(uintptr_t number) noexcept {
    return reinterpret_cast<Stream>(number <= 2 ? 0 : number);
}

nb::object attribute(nb::handle object, const char *name) {
    return nb::getattr(object, name, nb::none());
}

ForeignStream make_stream(nb::handle owner, nb::handle number, nb::handle gpu) {
    uintptr_t address = 0;
    if (nb::isinstance<nb::bool_>(number) || !nb::try_cast(number, address, false)) {
        throw nb::type_error("stream must be a stream of PyTorch or CuPy, an object with "
                             "__cuda_stream__, a stream's handle, or None for the default stream");
    }
    int ordinal = no_gpu;
    nb::try_cast(gpu, ordinal);
    return {handle_from(address), std::max(ordinal, no_gpu), nb::borrow(owner)};
}

// CuPy's events, kernels and allocations have a `ptr` too, which the driver would crash on.
bool ptr_is_a_stream(nb::handle object) {
    return nb::hasattr(object, "wait_event") ||
           (nb::hasattr(object, "device_id") && !nb::hasattr(object, "mem") &&
            !nb::hasattr(object, "size"));
}

// A torch.Stream may be any accelerator's, and has its handle only in recent releases.
nb::object as_torch_cuda_stream(nb::handle stream) {
    if (!nb::str("cuda").equal(stream.attr("device").attr("type"))) {
        throw nb::type_error("stream must be a CUDA stream, and this one is another device's");
    }
    return nb::module_::import_("torch.cuda")
        .attr("Stream")("stream_id"_a = stream.attr("stream_id"),
                        "device_index"_a = stream.attr("device_index"),
                        "device_type"_a = stream.attr("device_type"));
}

// Null unless the program has imported it.
nb::handle imported(const char *name) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
    return module != Py_None ? module : nullptr;
}

// Asking would start CUDA in PyTorch, and until then its stream is the default one.
ForeignStream torch_stream(nb::handle torch, int gpu) {
    const nb::object cuda = torch.attr("cuda");
    if (!nb::cast<bool>(cuda.attr("is_initialized")())) {
        return {};
    }
    return {stream_of(cuda.attr("current_stream")(gpu)).handle, gpu, {}}; // it destroys no stream
}

ForeignStream cupy_stream(nb::handle cupy, int gpu) {
    return stream_of(cupy.attr("cuda").attr("get_current_stream")(gpu));
}

} // namespace

ForeignStream current_stream_for(nb::handle array, int gpu) {
    if (const nb::handle torch = imported("torch");
        torch && nb::isinstance(array, torch.attr("Tensor"))) {
        return torch_stream(torch, gpu);
    }
    const nb::handle cupy = imported("cupy");
    return cupy && nb::isinstance(array, cupy.attr("ndarray")) ? cupy_stream(cupy, gpu)
                                                               : ForeignStream{};
}

std::vector<ForeignStream> current_streams(int gpu) {
    std::vector<ForeignStream> streams;
    if (const nb::handle torch = imported("torch")) {
        streams.push_back(torch_stream(torch, gpu));
    }
    if (const nb::handle cupy = imported("cupy")) {
        streams.push_back(cupy_stream(cupy, gpu));
    }
    if (streams.empty() || imported("numba.cuda")) { // which has no current stream
        streams.emplace_back();
    }
    return streams;
}

void remember(std::vector<ForeignStream> &streams, const ForeignStream &stream) {
    const auto same = [&](const ForeignStream &known) {
        return known.handle == stream.handle && known.owner.is(stream.owner);
    };
    if (std::ranges::none_of(streams, same)) {
        streams.push_back(stream);
    }
}

ForeignStream stream_of(nb::handle stream) {
    if (stream.is_none()) {
        return {};
    }
    if (const nb::object number = attribute(stream, "cuda_stream"); !number.is_none()) {
        return make_stream(stream, number, attribute(stream, "device_index"));
    }
    if (const nb::object number = attribute(stream, "ptr");
        !number.is_none() && ptr_is_a_stream(stream)) {
        return make_stream(stream, number, attribute(stream, "device_id"));
    }
    if (const nb::object protocol = attribute(stream, "__cuda_stream__"); !protocol.is_none()) {
        return make_stream(stream, protocol()[1], nb::none());
    }
    if (nb::hasattr(stream, "stream_id") && nb::hasattr(stream, "device_type")) {
        return stream_of(as_torch_cuda_stream(stream));
    }
    return make_stream(stream, stream, nb::none());
}

std::optional<ForeignStream> consumer_stream_of(std::optional<intptr_t> number) {
    if (number == -1) {
        return std::nullopt;
    }
    if (number.value_or(0) < 0) {
        throw nb::value_error("stream must be a stream's handle, -1 or None");
    }
    const Stream handle = handle_from(number.value_or(0));

    // Only a number comes, and the stream must outlive the frame. PyTorch never destroys one.
    if (const nb::handle cupy = imported("cupy"); cupy && handle != nullptr) {
        ForeignStream current = stream_of(cupy.attr("cuda").attr("get_current_stream")());
        if (current.handle == handle) {
            return current;
        }
    }
    return ForeignStream{handle, no_gpu, {}};
}

} // namespace gpubuf::python

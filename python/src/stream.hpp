// SPDX-License-Identifier: MIT
// Other libraries' CUDA streams.
#pragma once

#include "binding.hpp"

namespace gpubuf::python {

struct ForeignStream {
    Stream handle = nullptr;
    int gpu = no_gpu; // if the stream's object says
    nb::object owner; // CuPy destroys a stream with its object
};

/// Adds a stream to a list that keeps its object alive, unless it is there already.
void remember(std::vector<ForeignStream> &streams, const ForeignStream &stream);

/// From a stream of PyTorch or CuPy, anything with __cuda_stream__, a handle, or None.
ForeignStream stream_of(nb::handle stream);

/// The current stream of the library that an array belongs to, or the default stream.
ForeignStream current_stream_for(nb::handle array, int gpu);

/// Those of each array library that the program has imported, for a protocol that does not say
/// which one asks.
std::vector<ForeignStream> current_streams(int gpu);

/// From the `stream` of __dlpack__. Empty for -1, by which the consumer declines any ordering.
std::optional<ForeignStream> consumer_stream_of(std::optional<intptr_t> number);

} // namespace gpubuf::python

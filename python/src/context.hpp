// SPDX-License-Identifier: MIT
// Calling CUDA in the context of a stream.
#pragma once

#include "cuda/context.hpp"
#include "gil.hpp"

namespace gpubuf::python {

/// Calls work(context) with the stream's context current, and without the GIL.
template <class Work> auto on_stream(Stream stream, int gpu, Work work) {
    return without_gil([&] {
        cuda::start();
        const cuda::Context context = cuda::context_of(stream, gpu, gpu);
        const cuda::Current current{context};
        return work(context);
    });
}

} // namespace gpubuf::python

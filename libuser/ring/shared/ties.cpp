// SPDX-License-Identifier: MIT
#include "ring/shared/ties.hpp"

#include "base/error.hpp"

#include <algorithm>

namespace gpubuf::impl {

Tie make_tie(const Buffer &buffer, cuda::Stream stream, int default_gpu, int gpu) {
    cuda::start();
    buffer.require_no_reset(); // a reset has destroyed the stream too
    const cuda::Context context = cuda::context_of(stream, default_gpu, gpu);
    const cuda::Current current{context};
    return {stream, context, cuda::live_stream_id(stream)};
}

void Ties::require_room() const {
    if (size_ == capacity) {
        fail(GPUBUF_ERROR_LIMIT, "a frame takes ", capacity,
             " streams and uploads at most; make one stream wait for the others");
    }
}

void Ties::add(const Tie &tie) {
    if (!tie.context || std::ranges::count(all(), tie) == 0) {
        require_room();
        ties_[size_++] = tie;
    }
}

// Any other error shows again when the fence is recorded.
void Ties::require_no_capture() const {
    for (const auto &[stream, context, id] : all()) {
        try {
            if (context && !context->destroyed()) {
                const cuda::Current current{*context};
                (void)cuda::live_stream_id(stream);
            }
        } catch (const Error &failure) {
            if (is_invalid(failure)) {
                throw;
            }
        }
    }
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"

using namespace gpubuf::impl;

int gpubuf_scratch_create(int gpu, gpubuf_scratch **scratch) {
    return create(scratch, [&] { return new ParentOnly<Scratch>{gpu}; });
}

void gpubuf_scratch_destroy(gpubuf_scratch *scratch) {
    destroy(scratch);
}

int gpubuf_scratch_get(gpubuf_scratch *scratch, size_t size, gpubuf_stream stream, void **device) {
    return produce(device, "device", [&] {
        Scratch &memory = owned(scratch);
        return memory.get(size, stream, memory.context_of(stream));
    });
}

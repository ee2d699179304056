// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "align/aligner.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(aligner, ParentOnly<Aligner>);

int gpubuf_aligner_create(gpubuf_reader *const *readers, size_t count, int64_t tolerance_ns,
                          gpubuf_aligner **aligner) {
    return create(aligner, [&] {
        std::vector<Reader *> objects(count);
        for (size_t i = 0; i < count; ++i) {
            objects[i] = &owned((&required(readers, "readers"))[i]);
        }
        return new ParentOnly<Aligner>{objects, tolerance_ns};
    });
}

void gpubuf_aligner_destroy(gpubuf_aligner *aligner) {
    destroy(aligner);
}

int gpubuf_aligner_next(gpubuf_aligner *aligner, int64_t timeout_ns, gpubuf_frame *const *frames) {
    return guarded([&]() -> int {
        const std::span out{&required(frames, "frames"), owned(aligner).size()};
        for (gpubuf_frame *frame : out) {
            sized(frame, "frames");
        }
        return owned(aligner).next(timeout_ns, out)
                   ? GPUBUF_OK
                   : report(GPUBUF_ERROR_TIMEOUT, "no frames with matching timestamps came in time",
                            owned(aligner).cause_of_timeout());
    });
}

int gpubuf_aligner_get_unmatched(const gpubuf_aligner *aligner, size_t index, uint64_t *count) {
    return guarded([&] { required(count, "count") = owned(aligner).unmatched(index); });
}

// SPDX-License-Identifier: MIT
// The handles that more than one part of the ABI takes.
#pragma once

#include "abi/guard.hpp"
#include "base/process.hpp"
#include "pool.hpp"
#include "ring/reader/reader.hpp"
#include "ring/writer/ring.hpp"
#include "scratch.hpp"

GPUBUF_HANDLE(pool, Pool);
GPUBUF_HANDLE(scratch, ParentOnly<Scratch>);
GPUBUF_HANDLE(ring, ParentOnly<Ring>);
GPUBUF_HANDLE(reader, ParentOnly<Reader>);

namespace gpubuf::impl {

inline Reader::SessionPtr session_of(const gpubuf_reader *reader, const gpubuf_frame *frame) {
    return owned(reader).session_of(required(frame, "frame"));
}

} // namespace gpubuf::impl

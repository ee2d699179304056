// SPDX-License-Identifier: MIT
// The records in an MCAP chunk, decompressed and checked.
#pragma once

#include "recording/fields.hpp"

#include <memory>

namespace recording {

/// For a chunk that must be held in memory, because it is compressed or has a CRC.
inline constexpr uint64_t max_chunk_size = 256 << 20;

class ChunkReader {
public:
    /// The result is valid until the next call. Throws Malformed.
    Cursor records_of(Cursor chunk);

private:
    // Its pages are not touched in advance, so a size that is a lie costs no memory.
    class Room {
    public:
        std::span<std::byte> of_size(uint64_t size);

    private:
        std::unique_ptr<std::byte[]> bytes_;
        size_t capacity_ = 0;
    };

    Room stored_;
    Room unpacked_;
};

} // namespace recording

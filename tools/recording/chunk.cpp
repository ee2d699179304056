// SPDX-License-Identifier: MIT
#include "recording/chunk.hpp"

#include <lz4frame.h>
#include <zstd.h>

namespace recording {
namespace {

// Both return the size of the result.
size_t unpack_zstd(Bytes stored, std::span<std::byte> target) {
    const size_t size = ZSTD_decompress(target.data(), target.size(), stored.data(), stored.size());
    if (ZSTD_isError(size) != 0) {
        throw Malformed{"is a damaged zstd chunk: {}", ZSTD_getErrorName(size)};
    }
    return size;
}

size_t unpack_lz4(Bytes stored, std::span<std::byte> target) {
    LZ4F_dctx *context = nullptr;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0) {
        throw std::bad_alloc{};
    }
    const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> owner{
        context, LZ4F_freeDecompressionContext};
    size_t size = 0;
    while (!stored.empty()) {
        size_t taken = stored.size();
        size_t made = target.size() - size;
        const size_t result =
            LZ4F_decompress(context, target.data() + size, &made, stored.data(), &taken, nullptr);
        if (LZ4F_isError(result) != 0 || taken + made == 0) {
            throw Malformed{"is a damaged lz4 chunk: {}", LZ4F_isError(result) != 0
                                                              ? LZ4F_getErrorName(result)
                                                              : "it is longer than it says"};
        }
        stored = stored.subspan(taken);
        size += made;
    }
    return size;
}

} // namespace

std::span<std::byte> ChunkReader::Room::of_size(uint64_t size) {
    if (size > max_chunk_size) {
        throw Malformed{"is a chunk of {} bytes, and the limit is {}", size, max_chunk_size};
    }
    if (size >= capacity_) {
        bytes_.reset();
        bytes_.reset(new (std::nothrow) std::byte[size + 1]);
        capacity_ = bytes_ ? static_cast<size_t>(size + 1) : 0;
    }
    if (!bytes_) {
        throw Malformed{"is a chunk of {} bytes, and there is not that much memory", size};
    }
    return {bytes_.get(), static_cast<size_t>(size)};
}

Cursor ChunkReader::records_of(Cursor chunk) {
    chunk.take(16); // its first and last times
    const uint64_t size = chunk.u64();
    const uint32_t crc = chunk.u32();
    const std::string compression = chunk.sized(64);
    Cursor stored = chunk.take(chunk.u64());
    if (!compression.empty() && compression != "zstd" && compression != "lz4") {
        throw Malformed{"is compressed with {}, and gpubuf reads only zstd and lz4",
                        text::quote(compression)};
    }
    if (compression.empty() && crc == 0 && stored.left() == size) {
        return stored;
    }

    std::span records = stored_.of_size(stored.left());
    const std::span target = unpacked_.of_size(compression.empty() ? 0 : size);
    stored.read(records);
    if (!compression.empty()) {
        records = target.first((compression == "zstd" ? unpack_zstd : unpack_lz4)(records, target));
    }
    if (records.size() != size || (crc != 0 && crc32_of(records) != crc)) {
        throw Malformed{"is a damaged chunk: its {} is wrong",
                        records.size() != size ? "size" : "CRC"};
    }
    return Cursor{records};
}

} // namespace recording

// SPDX-License-Identifier: MIT
#include "recording/codecs.hpp"

#include <library.hpp>

#include <memory>

namespace gpubuf::recording {
namespace {

// zstd's ZSTD_inBuffer and ZSTD_outBuffer.
struct Window {
    std::byte *bytes;
    size_t size;
    size_t done;
};

// What both libraries' streaming calls have in common. `step` returns 0 at the end of a frame.
struct Codec {
    const char *name;
    unsigned (*is_error)(size_t) = nullptr;
    const char *(*error_name)(size_t) = nullptr;
    size_t (*destroy)(void *) = nullptr;

    template <class Step>
    void run(void *made, Cursor stored, const std::function<void(Bytes)> &take, Step step) const {
        const std::unique_ptr<void, size_t (*)(void *)> context{made, destroy};
        if (!context) {
            throw std::bad_alloc{};
        }
        constexpr size_t piece = 128 << 10;
        const auto room = std::make_unique_for_overwrite<std::byte[]>(2 * piece);
        Window in{room.get(), 0, 0};
        for (size_t result = 1; result != 0 || in.done < in.size || stored.left() != 0;) {
            if (in.done == in.size) {
                in = {room.get(), static_cast<size_t>(std::min<uint64_t>(piece, stored.left())), 0};
                stored.read({in.bytes, in.size});
            }
            Window out{&room[piece], piece, 0};
            result = step(made, out, in);
            if (is_error(result) != 0 || (in.size == 0 && out.done == 0 && result != 0)) {
                throw Malformed{"has damaged ", name, " data: ",
                                is_error(result) != 0 ? error_name(result) : "it is cut off"};
            }
            take({out.bytes, out.done});
        }
    }
};

struct Zstd : Codec {
    Zstd() : Codec{"zstd"} {
        const Library library{"libzstd.so.1", "this recording needs the package libzstd1"};
        library.find(is_error, "ZSTD_isError");
        library.find(error_name, "ZSTD_getErrorName");
        library.find(destroy, "ZSTD_freeDStream");
        library.find(create, "ZSTD_createDStream");
        library.find(decompress, "ZSTD_decompressStream");
    }

    void *(*create)() = nullptr;
    size_t (*decompress)(void *, Window *out, Window *in) = nullptr;
};

struct Lz4 : Codec {
    Lz4() : Codec{"lz4"} {
        const Library library{"liblz4.so.1", "this recording needs the package liblz4-1"};
        library.find(is_error, "LZ4F_isError");
        library.find(error_name, "LZ4F_getErrorName");
        library.find(destroy, "LZ4F_freeDecompressionContext");
        library.find(create, "LZ4F_createDecompressionContext");
        library.find(decompress, "LZ4F_decompress");
    }

    size_t (*create)(void **, unsigned version) = nullptr;
    size_t (*decompress)(void *, void *out, size_t *made, const void *in, size_t *taken,
                         const void *options) = nullptr;
};

} // namespace

// zlib is on every machine, and takes several times as long.
uint32_t crc32_of(Bytes bytes, uint32_t before) {
    static const struct Crc {
        Crc() {
            try {
                Library{"libdeflate.so.0", ""}.find(fast, "libdeflate_crc32");
            } catch (const Error &) {
                Library{"libz.so.1", "recordings need the package libdeflate0"}.find(plain,
                                                                                     "crc32_z");
            }
        }

        uint32_t (*fast)(uint32_t, const void *, size_t) = nullptr;
        ulong (*plain)(ulong, const void *, size_t) = nullptr;
    } crc;
    return bytes.empty() ? before
           : crc.fast != nullptr
               ? crc.fast(before, bytes.data(), bytes.size())
               : static_cast<uint32_t>(crc.plain(before, bytes.data(), bytes.size()));
}

void unpack_zstd(Cursor stored, const std::function<void(Bytes)> &take) {
    static const Zstd zstd;
    zstd.run(zstd.create(), stored, take, [](void *context, Window &out, Window &in) {
        return zstd.decompress(context, &out, &in);
    });
}

void unpack_lz4(Cursor stored, const std::function<void(Bytes)> &take) {
    static const Lz4 lz4;
    constexpr unsigned version = 100;
    void *made = nullptr;
    lz4.create(&made, version);
    lz4.run(made, stored, take, [](void *context, Window &out, Window &in) {
        size_t taken = in.size - in.done;
        out.done = out.size;
        const size_t result =
            lz4.decompress(context, out.bytes, &out.done, in.bytes + in.done, &taken, nullptr);
        in.done += taken;
        return result;
    });
}

} // namespace gpubuf::recording

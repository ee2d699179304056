// SPDX-License-Identifier: MIT
#include "png.hpp"

#include <library.hpp>

namespace tool {
namespace {

// png_image, of libpng's simplified API.
struct PngImage {
    void *opaque = nullptr;
    uint32_t version = 1;
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t format = 0; // 0 is grey, and 2 RGB
    uint32_t flags = 2;  // PNG_IMAGE_FLAG_FAST
    uint32_t colormap_entries = 0;
    uint32_t warning_or_error = 0;
    char message[64] = {};
};

} // namespace

std::vector<uint8_t> encode_png(std::span<const uint8_t> pixels, uint32_t width, uint32_t height,
                                uint32_t channels) {
    int (*write)(PngImage *, void *memory, size_t *size, int convert_to_8_bits, const void *pixels,
                 int32_t row_stride, const void *colormap) = nullptr;
    gpubuf::impl::Library{"libpng16.so.16", "snapshot needs the package libpng16-16"}.find(
        write, "png_image_write_to_memory");

    PngImage image{.width = width, .height = height, .format = channels == 3 ? 2U : 0U};
    size_t size = 2 * pixels.size() + 4 * size_t{height} + 4096; // more than noise needs
    std::vector<uint8_t> file(size);
    if (write(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
        gpubuf::impl::fail(GPUBUF_ERROR_SYSTEM, "libpng failed: ", std::string{image.message});
    }
    file.resize(size);
    return file;
}

} // namespace tool

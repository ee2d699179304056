// SPDX-License-Identifier: MIT
// The one table of pixel formats.
#include "base/pixel_formats.hpp"
#include "format/format.hpp"

namespace gpubuf::impl {
namespace pixel_table {

using enum Packing;

struct Layout {
    gpubuf_model model;
    const char *order;
    Packing packing = byte;
    int bits = 8;
    int x_shift = 0;
    int y_shift = 0;
};

constexpr Layout grey(Packing packing, int bits) {
    return {GPUBUF_MODEL_GREY, "Y", packing, bits};
}
constexpr Layout bayer(const char *tile, Packing packing, int bits) {
    return {GPUBUF_MODEL_BAYER, tile, packing, bits};
}
constexpr Layout rgb(const char *order) {
    return {GPUBUF_MODEL_RGB, order};
}
constexpr Layout yuv(const char *order, int x = 0, int y = 0, Packing packing = byte,
                     int bits = 8) {
    return {GPUBUF_MODEL_YUV, order, packing, bits, x, y};
}

constexpr gpubuf_pixel_format row(const char *v4l2, Layout is, const char *genicam = "",
                                  const char *gstreamer = "", const char *ros = "",
                                  const char *y4m = "") {
    const uint32_t code = pack_fourcc(v4l2).value();
    return {code,    is.model,   is.order,   static_cast<int>(is.packing),
            is.bits, is.x_shift, is.y_shift, v4l2,
            genicam, gstreamer,  ros,        y4m};
}

// Those whose luma is cheapest to take come first. GStreamer and ROS have no names for 10 to 14
// bits, so those have the name of the 16 that hold them.
constexpr gpubuf_pixel_format rows[] = {
    row("GREY", grey(byte, 8), "Mono8", "GRAY8", "mono8 8UC1", "mono"),

    row("NV12", yuv("Y/UV", 1, 1), "", "NV12", "nv12"),
    row("NM12", yuv("Y/UV", 1, 1), "", "NV12"),
    row("NV21", yuv("Y/VU", 1, 1), "", "NV21", "nv21"),
    row("NM21", yuv("Y/VU", 1, 1), "", "NV21"),
    row("YU12", yuv("Y/U/V", 1, 1), "", "I420", "", "420jpeg 420mpeg2 420paldv 420"),
    row("YM12", yuv("Y/U/V", 1, 1), "", "I420"),
    row("YV12", yuv("Y/V/U", 1, 1), "", "YV12"),
    row("YM21", yuv("Y/V/U", 1, 1), "", "YV12"),
    row("NV16", yuv("Y/UV", 1), "", "NV16"),
    row("NM16", yuv("Y/UV", 1), "", "NV16"),
    row("NV61", yuv("Y/VU", 1), "", "NV61"),
    row("NM61", yuv("Y/VU", 1), "", "NV61"),
    row("422P", yuv("Y/U/V", 1), "", "Y42B", "", "422"),
    row("YM16", yuv("Y/U/V", 1), "", "Y42B"),
    row("YM61", yuv("Y/V/U", 1)),
    row("NV24", yuv("Y/UV"), "", "NV24", "nv24"),
    row("NV42", yuv("Y/VU")),
    row("YM24", yuv("Y/U/V"), "", "Y444", "", "444 444alpha"),
    row("YM42", yuv("Y/V/U")),
    row("411P", yuv("Y/U/V", 2), "", "Y41B", "", "411"),
    row("YUYV", yuv("YUYV", 1),
        "YUV422_8 YUV422_YUYV_Packed YCbCr422_8 YCbCr601_422_8 YCbCr709_422_8", "YUY2",
        "yuv422_yuy2 yuyv"),
    row("YVYU", yuv("YVYU", 1), "", "YVYU"),
    row("UYVY", yuv("UYVY", 1),
        "YUV422_8_UYVY YUV422Packed YCbCr422_8_CbYCrY YCbCr601_422_8_CbYCrY YCbCr709_422_8_CbYCrY",
        "UYVY", "yuv422 uyvy"),
    row("VYUY", yuv("VYUY", 1), "", "VYUY"),
    row("P010", yuv("Y/UV", 1, 1, high_word, 10), "", "P010_10LE"),

    row("Y16", grey(word, 16), "Mono16", "GRAY16_LE", "mono16 16UC1", "mono16"),
    row("Y10", grey(word, 10), "Mono10", "GRAY16_LE", "mono16", "mono10"),
    row("Y12", grey(word, 12), "Mono12", "GRAY16_LE", "mono16", "mono12"),
    row("Y14", grey(word, 14), "Mono14", "GRAY16_LE", "mono16", "mono14"),
    row("Z16", grey(word, 16), "Coord3D_C16", "GRAY16_LE", "16UC1"),
    row("Y012", grey(high_word, 12), "", "GRAY16_LE", "mono16"),
    row("Y16-BE", grey(big_word, 16), "", "GRAY16_BE", "mono16"),
    row("Y10P", grey(mipi, 10)),
    row("Y12P", grey(mipi, 12)),
    row("Y14P", grey(mipi, 14)),
    row("Y10B", grey(big_bits, 10)),
    row("ip3y", grey(ipu3, 10)),

    row("BA81", bayer("BGGR", byte, 8), "BayerBG8", "bggr", "bayer_bggr8"),
    row("GBRG", bayer("GBRG", byte, 8), "BayerGB8", "gbrg", "bayer_gbrg8"),
    row("GRBG", bayer("GRBG", byte, 8), "BayerGR8", "grbg", "bayer_grbg8"),
    row("RGGB", bayer("RGGB", byte, 8), "BayerRG8", "rggb", "bayer_rggb8"),
    row("BYR2", bayer("BGGR", word, 16), "BayerBG16", "", "bayer_bggr16"),
    row("GB16", bayer("GBRG", word, 16), "BayerGB16", "", "bayer_gbrg16"),
    row("GR16", bayer("GRBG", word, 16), "BayerGR16", "", "bayer_grbg16"),
    row("RG16", bayer("RGGB", word, 16), "BayerRG16", "", "bayer_rggb16"),
    row("BG10", bayer("BGGR", word, 10), "BayerBG10", "", "bayer_bggr16"),
    row("GB10", bayer("GBRG", word, 10), "BayerGB10", "", "bayer_gbrg16"),
    row("BA10", bayer("GRBG", word, 10), "BayerGR10", "", "bayer_grbg16"),
    row("RG10", bayer("RGGB", word, 10), "BayerRG10", "", "bayer_rggb16"),
    row("BG12", bayer("BGGR", word, 12), "BayerBG12", "", "bayer_bggr16"),
    row("GB12", bayer("GBRG", word, 12), "BayerGB12", "", "bayer_gbrg16"),
    row("BA12", bayer("GRBG", word, 12), "BayerGR12", "", "bayer_grbg16"),
    row("RG12", bayer("RGGB", word, 12), "BayerRG12", "", "bayer_rggb16"),
    row("BG14", bayer("BGGR", word, 14), "BayerBG14", "", "bayer_bggr16"),
    row("GB14", bayer("GBRG", word, 14), "BayerGB14", "", "bayer_gbrg16"),
    row("GR14", bayer("GRBG", word, 14), "BayerGR14", "", "bayer_grbg16"),
    row("RG14", bayer("RGGB", word, 14), "BayerRG14", "", "bayer_rggb16"),
    row("pBAA", bayer("BGGR", mipi, 10)),
    row("pGAA", bayer("GBRG", mipi, 10)),
    row("pgAA", bayer("GRBG", mipi, 10)),
    row("pRAA", bayer("RGGB", mipi, 10)),
    row("pBCC", bayer("BGGR", mipi, 12)),
    row("pGCC", bayer("GBRG", mipi, 12)),
    row("pgCC", bayer("GRBG", mipi, 12)),
    row("pRCC", bayer("RGGB", mipi, 12)),
    row("pBEE", bayer("BGGR", mipi, 14)),
    row("pGEE", bayer("GBRG", mipi, 14)),
    row("pgEE", bayer("GRBG", mipi, 14)),
    row("pREE", bayer("RGGB", mipi, 14)),
    row("ip3b", bayer("BGGR", ipu3, 10)),
    row("ip3g", bayer("GBRG", ipu3, 10)),
    row("ip3G", bayer("GRBG", ipu3, 10)),
    row("ip3r", bayer("RGGB", ipu3, 10)),

    // V4L2 has no codes for these, so they are gpubuf's own.
    row("UYVP", yuv("UYVY", 1, 0, big_bits, 10), "", "UYVP"),
    row("M10p", grey(little_bits, 10), "Mono10p"),
    row("M12p", grey(little_bits, 12), "Mono12p"),
    row("M14p", grey(little_bits, 14), "Mono14p"),
    row("M10g", grey(gige, 10), "Mono10Packed"),
    row("M12g", grey(gige, 12), "Mono12Packed"),
    row("B10p", bayer("BGGR", little_bits, 10), "BayerBG10p"),
    row("b10p", bayer("GBRG", little_bits, 10), "BayerGB10p"),
    row("r10p", bayer("GRBG", little_bits, 10), "BayerGR10p"),
    row("R10p", bayer("RGGB", little_bits, 10), "BayerRG10p"),
    row("B12p", bayer("BGGR", little_bits, 12), "BayerBG12p"),
    row("b12p", bayer("GBRG", little_bits, 12), "BayerGB12p"),
    row("r12p", bayer("GRBG", little_bits, 12), "BayerGR12p"),
    row("R12p", bayer("RGGB", little_bits, 12), "BayerRG12p"),
    row("B14p", bayer("BGGR", little_bits, 14), "BayerBG14p"),
    row("b14p", bayer("GBRG", little_bits, 14), "BayerGB14p"),
    row("r14p", bayer("GRBG", little_bits, 14), "BayerGR14p"),
    row("R14p", bayer("RGGB", little_bits, 14), "BayerRG14p"),
    row("B10g", bayer("BGGR", gige, 10), "BayerBG10Packed"),
    row("b10g", bayer("GBRG", gige, 10), "BayerGB10Packed"),
    row("r10g", bayer("GRBG", gige, 10), "BayerGR10Packed"),
    row("R10g", bayer("RGGB", gige, 10), "BayerRG10Packed"),
    row("B12g", bayer("BGGR", gige, 12), "BayerBG12Packed"),
    row("b12g", bayer("GBRG", gige, 12), "BayerGB12Packed"),
    row("r12g", bayer("GRBG", gige, 12), "BayerGR12Packed"),
    row("R12g", bayer("RGGB", gige, 12), "BayerRG12Packed"),

    row("RGB3", rgb("RGB"), "RGB8 RGB8Packed", "RGB", "rgb8"),
    row("BGR3", rgb("BGR"), "BGR8 BGR8Packed", "BGR", "bgr8 8UC3"),
    row("AB24", rgb("RGBx"), "RGBa8 RGBA8Packed", "RGBA", "rgba8"),
    row("XB24", rgb("RGBx"), "", "RGBx", "rgba8"),
    row("AR24", rgb("BGRx"), "BGRa8 BGRA8Packed", "BGRA", "bgra8 8UC4"),
    row("XR24", rgb("BGRx"), "", "BGRx", "bgra8"),
    row("BGR4", rgb("BGRx"), "", "BGRx", "bgra8"),
    row("BA24", rgb("xRGB"), "", "ARGB"),
    row("BX24", rgb("xRGB"), "", "xRGB"),
    row("RGB4", rgb("xRGB"), "", "xRGB"),
    row("RA24", rgb("xBGR"), "", "ABGR"),
    row("RX24", rgb("xBGR"), "", "xBGR"),
};

} // namespace pixel_table

std::span<const gpubuf_pixel_format> all_pixel_formats() noexcept {
    return pixel_table::rows;
}

} // namespace gpubuf::impl

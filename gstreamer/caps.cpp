// SPDX-License-Identifier: MIT
#include "caps.hpp"

#include <pixel_formats.hpp>

#include <cstring>

namespace gst {
namespace {

constexpr const char *raw = "video/x-raw";
constexpr const char *bayer = "video/x-bayer";

struct Name {
    const char *media_type;
    const char *format;
    std::string_view fourccs; // five characters apart; the first is what the name means
};

constexpr Name names[] = {
    {raw, "GRAY8", "GREY"},        {raw, "GRAY16_LE", "Y16  Y10  Y12  Y14  Y012 Z16 "},
    {raw, "GRAY16_BE", "Y16\xa0"}, {raw, "YUY2", "YUYV"},
    {raw, "UYVY", "UYVY"},         {raw, "YVYU", "YVYU"},
    {raw, "VYUY", "VYUY"},         {raw, "NV12", "NV12 NM12"},
    {raw, "NV21", "NV21 NM21"},    {raw, "NV16", "NV16 NM16"},
    {raw, "NV61", "NV61 NM61"},    {raw, "NV24", "NV24"},
    {raw, "I420", "YU12 YM12"},    {raw, "YV12", "YV12 YM21"},
    {raw, "Y42B", "422P YM16"},    {raw, "Y444", "YM24"},
    {raw, "Y41B", "411P"},         {raw, "P010_10LE", "P010"},
    {raw, "RGB", "RGB3"},          {raw, "BGR", "BGR3"},
    {raw, "RGBx", "XB24"},         {raw, "BGRx", "XR24 BGR4"},
    {raw, "xRGB", "BX24 RGB4"},    {raw, "xBGR", "RX24"},
    {raw, "RGBA", "AB24"},         {raw, "BGRA", "AR24"},
    {raw, "ARGB", "BA24"},         {raw, "ABGR", "RA24"},
    {bayer, "bggr", "BA81"},       {bayer, "gbrg", "GBRG"},
    {bayer, "grbg", "GRBG"},       {bayer, "rggb", "RGGB"},
};

// In the order of gpubuf::Encoding, with the primaries and the transfer function that go with each.
constexpr const char *colorimetries[] = {nullptr, GST_VIDEO_COLORIMETRY_BT601,
                                         GST_VIDEO_COLORIMETRY_BT709, GST_VIDEO_COLORIMETRY_BT2020,
                                         GST_VIDEO_COLORIMETRY_SMPTE240M};

uint32_t fourcc_at(const Name &name, size_t at) {
    return GST_READ_UINT32_LE(&name.fourccs[at]);
}

const Name &name_of(uint32_t fourcc) {
    for (const Name &name : names) {
        for (size_t at = 0; at < name.fourccs.size(); at += 5) {
            if (fourcc_at(name, at) == fourcc) {
                return name;
            }
        }
    }
    const std::unique_ptr<char, decltype(&g_free)> code{
        g_strescape(gpubuf::impl::fourcc_name(fourcc).c_str(), nullptr), g_free};
    throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED,
                        fourcc == 0 ? "the ring has tensors or raw bytes, and no pictures"
                                    : std::string{"GStreamer has no caps for the pixel format "} +
                                          code.get()};
}

GstVideoColorimetry colorimetry_of(size_t encoding) {
    GstVideoColorimetry colours{};
    gst_video_colorimetry_from_string(&colours, colorimetries[encoding]);
    return colours;
}

// An unknown encoding or range is given what the converter assumes, and not GStreamer's guess.
void set_colours(GstVideoInfo &info, const gpubuf::Video &video) {
    if (GST_VIDEO_INFO_IS_YUV(&info)) {
        info.colorimetry = colorimetry_of(std::max<size_t>(static_cast<size_t>(video.encoding), 1));
    }
    if (video.range != gpubuf::Range::unknown) {
        info.colorimetry.range = video.range == gpubuf::Range::full ? GST_VIDEO_COLOR_RANGE_0_255
                                                                    : GST_VIDEO_COLOR_RANGE_16_235;
    }
}

gpubuf::Video video_in(const GstVideoInfo &info) {
    using enum gpubuf::FieldOrder;
    gpubuf::Video video;
    for (size_t i = 1; i < std::size(colorimetries); ++i) {
        if (GST_VIDEO_INFO_IS_YUV(&info) && colorimetry_of(i).matrix == info.colorimetry.matrix) {
            video.encoding = static_cast<gpubuf::Encoding>(i);
        }
    }
    const GstVideoColorRange range = info.colorimetry.range;
    video.range = range == GST_VIDEO_COLOR_RANGE_0_255    ? gpubuf::Range::full
                  : range == GST_VIDEO_COLOR_RANGE_16_235 ? gpubuf::Range::limited
                                                          : gpubuf::Range::unknown;
    const GstVideoFieldOrder order = GST_VIDEO_INFO_FIELD_ORDER(&info);
    video.field_order = !GST_VIDEO_INFO_IS_INTERLACED(&info)                ? progressive
                        : order == GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST    ? top_first
                        : order == GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST ? bottom_first
                                                                            : unknown;
    return video;
}

} // namespace

Owned<GstCaps> known_caps() {
    Owned<GstCaps> caps{gst_caps_new_empty()};
    for (const Name &name : names) {
        gst_caps_append(caps.get(),
                        gst_caps_new_simple(name.media_type, "format", G_TYPE_STRING, name.format,
                                            "width", GST_TYPE_INT_RANGE, 1, 65536, "height",
                                            GST_TYPE_INT_RANGE, 1, 65536, "framerate",
                                            GST_TYPE_FRACTION_RANGE, 0, 1, G_MAXINT, 1, nullptr));
    }
    return Owned<GstCaps>{gst_caps_simplify(caps.release())};
}

std::optional<GstVideoFormat> video_format_of(const gpubuf::Format &format) {
    const Name &name = name_of(format.fourcc);
    return name.media_type == raw ? std::optional{gst_video_format_from_string(name.format)}
                                  : std::nullopt;
}

Owned<GstCaps> caps_for(const gpubuf::Format &format) {
    const auto video_format = video_format_of(format);
    GstVideoInfo info;
    if (!gst_video_info_set_format(&info, video_format.value_or(GST_VIDEO_FORMAT_GRAY8),
                                   format.width, format.height) ||
        format.plane_count != GST_VIDEO_INFO_N_PLANES(&info)) {
        throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED, "the ring's planes are not a whole picture"};
    }
    if (const auto [frames, seconds] = format.frame_rate;
        seconds != 0 && std::max(frames, seconds) <= G_MAXINT) {
        info.fps_n = static_cast<int>(frames);
        info.fps_d = static_cast<int>(seconds);
    }
    if (!video_format) {
        return Owned<GstCaps>{
            gst_caps_new_simple(bayer, "format", G_TYPE_STRING, name_of(format.fourcc).format,
                                "width", G_TYPE_INT, info.width, "height", G_TYPE_INT, info.height,
                                "framerate", GST_TYPE_FRACTION, info.fps_n, info.fps_d, nullptr)};
    }

    const gpubuf::Video video = gpubuf::video_of(format);
    set_colours(info, video);
    const bool top = video.field_order == gpubuf::FieldOrder::top_first;
    if (top || video.field_order == gpubuf::FieldOrder::bottom_first) {
        info.interlace_mode = GST_VIDEO_INTERLACE_MODE_INTERLEAVED;
        GST_VIDEO_INFO_FIELD_ORDER(&info) =
            top ? GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST : GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST;
    }
    // A ring does not say where its chroma is sited, so downstream may assume its usual place.
    info.chroma_site = GST_VIDEO_CHROMA_SITE_UNKNOWN;
    return Owned<GstCaps>{gst_video_info_to_caps(&info)};
}

gpubuf::Format format_for(const GstCaps *caps) {
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    const char *wanted = gst_structure_get_string(fields, "format");
    const auto *name = std::ranges::find_if(
        names, [&](const Name &one) { return g_strcmp0(one.format, wanted) == 0; });
    GstVideoInfo info;
    if (name == std::end(names) || !gst_video_info_from_caps(&info, caps)) {
        throw gpubuf::Error{GPUBUF_ERROR_INVALID, "the caps are incomplete, or too large"};
    }

    gpubuf::Format format = gpubuf::make_format(fourcc_at(*name, 0), info.width, info.height);
    if (info.fps_n != 0) {
        format.frame_rate = {static_cast<uint32_t>(info.fps_n), static_cast<uint32_t>(info.fps_d)};
    }
    if (name->media_type == bayer) {
        format.planes[0].pitch = GST_ROUND_UP_4(format.width);
        format.frame_size = uint64_t{format.planes[0].pitch} * format.height;
        return format;
    }
    for (size_t i = 0; i < format.plane_count; ++i) {
        format.planes[i].offset = info.offset[i];
        format.planes[i].pitch = info.stride[i];
    }
    format.frame_size = info.size;
    return gpubuf::with_video(format, video_in(info));
}

void add_video_meta(GstBuffer *buffer, const gpubuf::Format &format) {
    gsize offsets[GST_VIDEO_MAX_PLANES]{};
    gint strides[GST_VIDEO_MAX_PLANES]{};
    for (size_t i = 0; i < format.plane_count; ++i) {
        offsets[i] = static_cast<gsize>(format.planes[i].offset);
        strides[i] = static_cast<gint>(format.planes[i].pitch);
    }
    if (const auto video_format = video_format_of(format)) {
        gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, *video_format,
                                       format.width, format.height, format.plane_count, offsets,
                                       strides);
    }
}

gpubuf::Format layout_of(GstBuffer *buffer, gpubuf::Format format) {
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    for (size_t i = 0; meta != nullptr && i < format.plane_count; ++i) {
        format.planes[i].offset = meta->offset[i];
        format.planes[i].pitch = meta->stride[i];
    }
    return format;
}

bool have_same_layout(const gpubuf::Format &a, const gpubuf::Format &b) {
    return std::ranges::equal(std::span{a.planes, a.plane_count},
                              std::span{b.planes, b.plane_count},
                              [](const gpubuf_plane &one, const gpubuf_plane &other) {
                                  return one.offset == other.offset && one.pitch == other.pitch;
                              });
}

// A row is copied with the padding that both layouts have. At an odd width, GStreamer keeps the
// last V of packed YUV there.
void copy_picture(std::span<const std::byte> from, const gpubuf::Format &from_layout,
                  std::span<std::byte> to, const gpubuf::Format &to_layout) {
    for (size_t i = 0; i < to_layout.plane_count; ++i) {
        const gpubuf_plane &source = from_layout.planes[i];
        const gpubuf_plane &target = to_layout.planes[i];
        const uint64_t least = uint64_t{source.width} * source.channels * source.channel_size;
        for (uint64_t y = 0; y < std::min(source.height, target.height); ++y) {
            const uint64_t at = source.offset + y * source.pitch;
            if (at > from.size() || least > from.size() - at) {
                throw std::runtime_error{"a buffer is too short for its caps"};
            }
            std::memcpy(&to[target.offset + y * target.pitch], &from[at],
                        std::min<uint64_t>(std::min(source.pitch, target.pitch), from.size() - at));
        }
    }
}

} // namespace gst

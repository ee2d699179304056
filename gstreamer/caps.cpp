// SPDX-License-Identifier: MIT
#include "caps.hpp"

#include <cstring>

namespace gst {
namespace {

constexpr const char *raw = "video/x-raw";
constexpr const char *bayer = "video/x-bayer";

// In the order of gpubuf::Encoding, with the primaries and the transfer function that go with each.
constexpr const char *colorimetries[] = {nullptr, GST_VIDEO_COLORIMETRY_BT601,
                                         GST_VIDEO_COLORIMETRY_BT709, GST_VIDEO_COLORIMETRY_BT2020,
                                         GST_VIDEO_COLORIMETRY_SMPTE240M};

const char *media_type_of(const gpubuf::PixelFormat &pixels) {
    return pixels.model == GPUBUF_MODEL_BAYER ? bayer : raw;
}

GstVideoColorimetry colorimetry_of(size_t encoding) {
    GstVideoColorimetry colours{};
    gst_video_colorimetry_from_string(&colours, colorimetries[encoding]);
    return colours;
}

gpubuf::Video video_in(const GstVideoInfo &info) {
    using enum gpubuf::FieldOrder;
    gpubuf::Video video;
    for (size_t i = 1; i < std::size(colorimetries); ++i) {
        if (GST_VIDEO_INFO_IS_YUV(&info) && colorimetry_of(i).matrix == info.colorimetry.matrix) {
            video.encoding = static_cast<gpubuf::Encoding>(i);
        }
    }
    if (info.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_FCC) { // within 0.4% of it
        video.encoding = gpubuf::Encoding::bt601;
    }
    // A ring's readers assume a gamma curve, and videoconvert would only relabel these.
    if (const auto curve = info.colorimetry.transfer;
        curve == GST_VIDEO_TRANSFER_SMPTE2084 || curve == GST_VIDEO_TRANSFER_ARIB_STD_B67) {
        throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED,
                            "a ring cannot say that its video is HDR; convert it with videoconvert "
                            "gamma-mode=remap, to colorimetry=bt709"};
    }
    // A list of modes in the template would leave a capsfilter after fdsrc or udpsrc unfixed.
    if (GST_VIDEO_INFO_IS_INTERLACED(&info) &&
        info.interlace_mode != GST_VIDEO_INTERLACE_MODE_INTERLEAVED) {
        throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED,
                            "a ring's frames are all progressive, or all interleaved; put "
                            "deinterlace before gpubufsink"};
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

const gpubuf::PixelFormat &pixels_of(const gpubuf::Format &format) {
    const gpubuf::PixelFormat *pixels = gpubuf::find_pixel_format(format.fourcc);
    if (pixels == nullptr || *pixels->gstreamer == '\0') {
        throw gpubuf::Error{GPUBUF_ERROR_UNSUPPORTED,
                            format.fourcc == 0
                                ? "the ring has tensors or raw bytes, and no pictures"
                                : "GStreamer has no caps for " + gpubuf::to_string(format)};
    }
    return *pixels;
}

bool has_sequential_fields(const gpubuf::Format &format) {
    return format.video.field_order == GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST ||
           format.video.field_order == GPUBUF_FIELDS_SEQUENTIAL_BOTTOM_FIRST;
}

bool lacks_field_order(const GstCaps *caps) {
    GstVideoInfo info;
    return gst_video_info_from_caps(&info, caps) && GST_VIDEO_INFO_IS_INTERLACED(&info) &&
           GST_VIDEO_INFO_FIELD_ORDER(&info) == GST_VIDEO_FIELD_ORDER_UNKNOWN;
}

Owned<GstCaps> known_caps() {
    Owned<GstCaps> caps{gst_caps_new_empty()};
    for (const gpubuf::PixelFormat &pixels : gpubuf::pixel_formats()) {
        if (gpubuf::find_pixel_format(&gpubuf::PixelFormat::gstreamer, pixels.gstreamer) !=
            &pixels) {
            continue;
        }
        gst_caps_append(caps.get(),
                        gst_caps_new_simple(media_type_of(pixels), "format", G_TYPE_STRING,
                                            pixels.gstreamer, "width", GST_TYPE_INT_RANGE, 1, 65536,
                                            "height", GST_TYPE_INT_RANGE, 1, 65536, "framerate",
                                            GST_TYPE_FRACTION_RANGE, 0, 1, G_MAXINT, 1, nullptr));
    }
    const Owned<GstCaps> shapes{
        gst_caps_from_string("video/x-raw, pixel-aspect-ratio=1/1; video/x-bayer")};
    return Owned<GstCaps>{gst_caps_simplify(gst_caps_intersect(caps.get(), shapes.get()))};
}

std::optional<GstVideoFormat> video_format_of(const gpubuf::Format &format) {
    const gpubuf::PixelFormat &pixels = pixels_of(format);
    return media_type_of(pixels) == raw
               ? std::optional{gst_video_format_from_string(pixels.gstreamer)}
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
            gst_caps_new_simple(bayer, "format", G_TYPE_STRING, pixels_of(format).gstreamer,
                                "width", G_TYPE_INT, info.width, "height", G_TYPE_INT, info.height,
                                "framerate", GST_TYPE_FRACTION, info.fps_n, info.fps_d, nullptr)};
    }

    // An unknown encoding or range is given what the converter assumes, and not GStreamer's guess.
    const auto [encoding, range, field_order] = format.video;
    if (GST_VIDEO_INFO_IS_YUV(&info)) {
        info.colorimetry = colorimetry_of(std::max(encoding, 1));
    }
    if (range != GPUBUF_RANGE_UNKNOWN) {
        info.colorimetry.range =
            range == GPUBUF_RANGE_FULL ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
    }
    const bool top =
        field_order == GPUBUF_FIELDS_TOP_FIRST || field_order == GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST;
    if (top || field_order == GPUBUF_FIELDS_BOTTOM_FIRST || has_sequential_fields(format)) {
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
    const auto *pixels =
        gpubuf::find_pixel_format(&gpubuf::PixelFormat::gstreamer, wanted != nullptr ? wanted : "");
    GstVideoInfo info;
    if (pixels == nullptr || !gst_video_info_from_caps(&info, caps)) {
        throw gpubuf::Error{GPUBUF_ERROR_INVALID, "the caps are incomplete, or too large"};
    }

    gpubuf::Format format = gpubuf::make_format(pixels->fourcc, info.width, info.height);
    if (info.fps_n != 0) {
        format.frame_rate = {static_cast<uint32_t>(info.fps_n), static_cast<uint32_t>(info.fps_d)};
    }
    if (pixels->model == GPUBUF_MODEL_BAYER) {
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
            const uint64_t is_bottom = y % 2;
            const uint64_t row =
                !has_sequential_fields(from_layout) ? y
                : from_layout.video.field_order == GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST
                    ? y / 2 + is_bottom * ((source.height + 1) / 2)
                    : y / 2 + (1 - is_bottom) * (source.height / 2);
            const uint64_t at = source.offset + row * source.pitch;
            if (at > from.size() || least > from.size() - at) {
                throw std::runtime_error{"a buffer is too short for its caps"};
            }
            std::memcpy(&to[target.offset + y * target.pitch], &from[at],
                        std::min<uint64_t>(std::min(source.pitch, target.pitch), from.size() - at));
        }
    }
}

} // namespace gst

// SPDX-License-Identifier: MIT
#include "v4l2/mode.hpp"

namespace gpubuf::sources {
namespace {

uint32_t pitch_of(const v4l2_pix_format &pixels) {
    return pixels.bytesperline;
}

uint32_t pitch_of(const v4l2_pix_format_mplane &pixels) {
    return pixels.plane_fmt[0].bytesperline;
}

// Returns whether anything differs. Old sizes and pitches would be taken as wishes, so the pitches
// are kept only while they still apply.
template <class Pixels> bool ask_for(Pixels &pixels, const gpubuf_camera_options &options) {
    const Pixels current = pixels;
    const auto either = [](uint32_t wanted, uint32_t now) { return wanted != 0 ? wanted : now; };
    pixels = {};
    pixels.width = either(options.width, current.width);
    pixels.height = either(options.height, current.height);
    pixels.pixelformat = either(options.fourcc, current.pixelformat);
    pixels.field = current.field;

    const bool same_rows = pixels.width == current.width &&
                           pixels.pixelformat == current.pixelformat &&
                           either(options.pitch, pitch_of(current)) == pitch_of(current);
    if constexpr (std::is_same_v<Pixels, v4l2_pix_format>) {
        pixels.bytesperline = same_rows ? current.bytesperline : options.pitch;
    } else {
        // A driver makes each plane's pitch fit, but does not derive it from the first one's.
        const auto known = pixel_layout_of(pixels.pixelformat);
        const int shift = known ? known->x_shift : 0;
        const uint32_t chroma = known && known->plane_count() > 1
                                    ? (options.pitch >> shift) * known->component(1).step
                                    : 0;
        for (size_t i = 0; i < GPUBUF_MAX_PLANES; ++i) {
            pixels.plane_fmt[i].bytesperline = same_rows ? current.plane_fmt[i].bytesperline
                                               : i == 0  ? options.pitch
                                                         : chroma;
        }
        pixels.num_planes = current.num_planes;
    }
    return !same_rows || pixels.height != current.height;
}

v4l2_fract interval_of(const V4l2Device &device) {
    v4l2_streamparm parameters{};
    parameters.type = device.type();
    const bool known = device.attempt(VIDIOC_G_PARM, &parameters) == 0;
    const v4l2_fract interval = parameters.parm.capture.timeperframe;
    return known && interval.numerator != 0 && interval.denominator != 0 ? interval : v4l2_fract{};
}

// Many drivers have none to set.
void set_interval(const V4l2Device &device, v4l2_fract interval) {
    v4l2_streamparm parameters{};
    parameters.type = device.type();
    parameters.parm.capture.timeperframe = interval;
    if (interval.denominator != 0) {
        device.attempt(VIDIOC_S_PARM, &parameters);
    }
}

gpubuf_field_order field_order_of(const V4l2Device &device, uint32_t field) {
    v4l2_std_id standard = 0;
    switch (field) {
    case V4L2_FIELD_NONE:
        return GPUBUF_FIELDS_PROGRESSIVE;
    case V4L2_FIELD_INTERLACED: // the video standard decides
        return device.attempt(VIDIOC_G_STD, &standard) == 0 && (standard & V4L2_STD_525_60) != 0
                   ? GPUBUF_FIELDS_BOTTOM_FIRST
                   : GPUBUF_FIELDS_TOP_FIRST;
    case V4L2_FIELD_INTERLACED_TB:
        return GPUBUF_FIELDS_TOP_FIRST;
    case V4L2_FIELD_INTERLACED_BT:
        return GPUBUF_FIELDS_BOTTOM_FIRST;
    case V4L2_FIELD_SEQ_TB:
        return GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST;
    case V4L2_FIELD_SEQ_BT:
        return GPUBUF_FIELDS_SEQUENTIAL_BOTTOM_FIRST;
    case V4L2_FIELD_ALTERNATE:
        return GPUBUF_FIELDS_ALTERNATE;
    case V4L2_FIELD_TOP:
        return GPUBUF_FIELDS_TOP_ONLY;
    case V4L2_FIELD_BOTTOM:
        return GPUBUF_FIELDS_BOTTOM_ONLY;
    default:
        return GPUBUF_FIELDS_UNKNOWN;
    }
}

gpubuf_encoding encoding_of(uint32_t encoding, uint32_t colorspace) {
    if (encoding == V4L2_YCBCR_ENC_DEFAULT) {
        encoding = V4L2_MAP_YCBCR_ENC_DEFAULT(colorspace);
    }
    switch (encoding) {
    case V4L2_YCBCR_ENC_601:
    case V4L2_YCBCR_ENC_XV601:
    case V4L2_YCBCR_ENC_SYCC:
        return GPUBUF_ENCODING_BT601;
    case V4L2_YCBCR_ENC_709:
    case V4L2_YCBCR_ENC_XV709:
        return GPUBUF_ENCODING_BT709;
    case V4L2_YCBCR_ENC_BT2020:
        return GPUBUF_ENCODING_BT2020;
    case V4L2_YCBCR_ENC_SMPTE240M:
        return GPUBUF_ENCODING_SMPTE240M;
    default:
        return GPUBUF_ENCODING_UNKNOWN;
    }
}

// By default V4L2 gives limited range to YUV alone, and not in the JPEG colour space.
template <class Pixels>
gpubuf_video describe_video(const V4l2Device &device, const Pixels &pixels) {
    gpubuf_video video{.encoding = GPUBUF_ENCODING_UNKNOWN,
                       .range = GPUBUF_RANGE_UNKNOWN,
                       .field_order = field_order_of(device, pixels.field)};
    const auto known = pixel_layout_of(pixels.pixelformat);
    const bool yuv = known && known->model == GPUBUF_MODEL_YUV;
    if (yuv) {
        video.encoding = encoding_of(pixels.ycbcr_enc, pixels.colorspace);
    }
    if (pixels.quantization != V4L2_QUANTIZATION_DEFAULT) {
        video.range = pixels.quantization == V4L2_QUANTIZATION_LIM_RANGE ? GPUBUF_RANGE_LIMITED
                                                                         : GPUBUF_RANGE_FULL;
    } else if (known) {
        video.range = yuv && pixels.colorspace != V4L2_COLORSPACE_JPEG ? GPUBUF_RANGE_LIMITED
                                                                       : GPUBUF_RANGE_FULL;
    }
    return video;
}

// The two forms of a format start with the same fields.
CameraMode mode_of(const V4l2Device &device, const CameraSettings &settings) {
    const v4l2_pix_format &single = settings.format.fmt.pix;
    const v4l2_pix_format_mplane &multi = settings.format.fmt.pix_mp;
    CameraMode mode{single.pixelformat,
                    single.width,
                    single.height,
                    {settings.interval.denominator, settings.interval.numerator},
                    device.is_multiplanar() ? describe_video(device, multi)
                                            : describe_video(device, single),
                    {{single.sizeimage, single.bytesperline}}};
    if (device.is_multiplanar()) {
        if (multi.num_planes == 0 || multi.num_planes > GPUBUF_MAX_PLANES) {
            fail(GPUBUF_ERROR_UNSUPPORTED, "its format has ", int{multi.num_planes}, " planes");
        }
        mode.pieces.clear();
        for (size_t i = 0; i < multi.num_planes; ++i) {
            mode.pieces.push_back({multi.plane_fmt[i].sizeimage, multi.plane_fmt[i].bytesperline});
        }
    }
    if (mode.video.field_order == GPUBUF_FIELDS_ALTERNATE) {
        mode.rate.numerator *= 2; // the interval is that of a pair
    }
    return mode;
}

} // namespace

CameraSettings settings_of(const V4l2Device &device) {
    CameraSettings settings{{}, interval_of(device)};
    settings.format.type = device.type();
    device.call(VIDIOC_G_FMT, &settings.format, "cannot get its format");
    return settings;
}

void restore(const V4l2Device &device, CameraSettings settings) {
    device.attempt(VIDIOC_S_FMT, &settings.format);
    set_interval(device, settings.interval);
}

CameraMode configure(const V4l2Device &device, const CameraSettings &current,
                     const gpubuf_camera_options &options) {
    v4l2_format format = current.format;
    const bool changes = device.is_multiplanar() ? ask_for(format.fmt.pix_mp, options)
                                                 : ask_for(format.fmt.pix, options);
    if (changes) {
        device.call(VIDIOC_S_FMT, &format, "cannot set its format");
    }
    if (options.fourcc != 0 && format.fmt.pix.pixelformat != options.fourcc) {
        restore(device, current);
        fail(GPUBUF_ERROR_UNSUPPORTED, "it has no pixel format ",
             quote(fourcc_name(options.fourcc)), " and offers ",
             quote(fourcc_name(format.fmt.pix.pixelformat)), "; see gpubuf cameras");
    }

    if (const auto [frames, seconds] = options.frame_rate; frames != 0) {
        set_interval(device, {std::max(seconds, 1U), frames});
    } else if (changes) {
        set_interval(device, current.interval); // uvcvideo resets it with each format
    }
    CameraMode mode = mode_of(device, {changes ? format : current.format, interval_of(device)});
    mode.video.encoding = options.encoding != 0 ? options.encoding : mode.video.encoding;
    return mode;
}

} // namespace gpubuf::sources

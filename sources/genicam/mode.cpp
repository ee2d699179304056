// SPDX-License-Identifier: MIT
#include "genicam/mode.hpp"

#include <cmath>
#include <numeric>

namespace gpubuf::sources::genicam {
namespace {

const PixelFormat *pixels_named(const std::string &name) {
    return find_pixel_format(&PixelFormat::genicam, name.c_str());
}

// The second is from before the standard had the first.
std::optional<CameraControl> rate_control(Features &features) {
    const auto standard = features.named("AcquisitionFrameRate");
    return standard ? standard : features.named("AcquisitionFrameRateAbs");
}

class Setter {
public:
    Setter(Features &features, Changes &changes) : features_{features}, changes_{changes} {}

    void change(const std::string &name, const ControlValue &value) const {
        if (ControlValue old = features_.get(name); old != value) {
            features_.set(name, value);
            changes_.emplace_back(name, std::move(old));
        }
    }

    void change_if_present(const std::string &name, const ControlValue &value) const {
        if (features_.can_set(name)) {
            change(name, value);
        }
    }

    void set_pixel_format(uint32_t fourcc) const {
        const auto offered = features_.choices("PixelFormat");
        const auto found = std::ranges::find_if(offered, [fourcc](const std::string &name) {
            return pixels_named(name) != nullptr && pixels_named(name)->fourcc == fourcc;
        });
        if (found == offered.end()) {
            fail(GPUBUF_ERROR_UNSUPPORTED, "it has no pixel format ", quote(fourcc_name(fourcc)),
                 ", only ", joined(offered));
        }
        change("PixelFormat", *found);
    }

    // The nearest that the camera has, as a V4L2 driver gives. An offset lessens the largest.
    void set_side(const std::string &name, const std::string &offset, int64_t wanted) const {
        if (const auto control = features_.named(name); control && wanted > control->maximum) {
            change_if_present(offset, int64_t{0});
        }
        const auto control = features_.named(name);
        if (control && features_.can_set(name) && control->minimum <= control->maximum) {
            const int64_t lowest = std::max<int64_t>(control->minimum, 0);
            const int64_t side = std::max(std::min(wanted, control->maximum), lowest);
            change(name, side - (side - lowest) % control->step);
        }
    }

    void set_size(const Request &request) const {
        if (request.width != 0) {
            set_side("Width", "OffsetX", request.width);
        }
        if (request.height != 0) {
            set_side("Height", "OffsetY", request.height);
        }
    }

    [[nodiscard]] bool set_rate(Fraction rate) const {
        change_if_present("AcquisitionFrameRateEnable", true);
        change_if_present("AcquisitionFrameRateEnabled", true); // these two are Point Grey's
        change_if_present("AcquisitionFrameRateAuto", "Off");
        const auto control = rate_control(features_);
        if (!control || !features_.can_set(control->name)) {
            return false;
        }
        const double wanted = static_cast<double>(rate.numerator) / std::max(rate.denominator, 1U);
        change(control->name,
               control->type == GPUBUF_VALUE_FLOAT
                   ? std::max(std::min(wanted, control->real_maximum), control->real_minimum)
                   : wanted);
        return true;
    }

private:
    Features &features_;
    Changes &changes_;
};

// A camera that waits for a trigger has none.
Fraction rate_of(Features &features) {
    const auto control = rate_control(features);
    if (!control || control->type != GPUBUF_VALUE_FLOAT ||
        (control->flags & GPUBUF_CONTROL_INACTIVE) != 0 ||
        (features.named("TriggerMode") && features.get("TriggerMode") == ControlValue{"On"})) {
        return {};
    }
    const double rate = std::get<double>(features.get(control->name));
    const auto thousandths =
        static_cast<uint32_t>(rate > 0 && rate < 1e6 ? std::lround(rate * 1000) : 0);
    const uint32_t common = std::gcd(thousandths, 1000U);
    return thousandths != 0 ? Fraction{thousandths / common, 1000 / common} : Fraction{};
}

} // namespace

void set_mode(Features &features, const Request &request, Changes &changes) {
    const Setter setter{features, changes};
    setter.change_if_present("AcquisitionMode", "Continuous");
    if (request.fourcc != 0) {
        setter.set_pixel_format(request.fourcc);
    }
    setter.set_size(request);
    if (request.frame_rate.numerator != 0 && !setter.set_rate(request.frame_rate)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its frame rate cannot be set");
    }
}

void set_mode_again(Features &features, const Request &request, Changes &changes) {
    const Setter setter{features, changes};
    setter.set_size(request);
    if (request.frame_rate.numerator != 0) {
        (void)setter.set_rate(request.frame_rate); // a trigger may have taken its place
    }
}

Format format_of(Features &features) {
    const ControlValue value = features.get("PixelFormat");
    const std::string name = detail::to_c(value).text;
    if (pixels_named(name) == nullptr) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it is set to ", quote(name),
             ", which gpubuf does not know; ask for another of ",
             joined(features.choices("PixelFormat")));
    }
    const PixelLayout pixels{*pixels_named(name)};
    const auto number = [&](const char *feature) {
        return static_cast<uint32_t>(std::clamp<int64_t>(features.integer(feature), 0, UINT32_MAX));
    };
    const uint32_t width = number("Width");
    const auto line_pitch = features.named("LinePitch");
    const uint32_t pitch =
        line_pitch && (line_pitch->flags & GPUBUF_CONTROL_INACTIVE) == 0 ? number("LinePitch") : 0;
    if (const int group = pixels.samples.group_samples(); width % group != 0 && pitch == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "rows of ", name,
             " start inside a byte unless the width is a multiple of ", group, ", and it is ",
             width);
    }
    Format format = make_format(pixels.fourcc, width, number("Height"), pitch);
    format.frame_rate = rate_of(features);
    format.video.field_order = GPUBUF_FIELDS_PROGRESSIVE;
    if (pixels.model ==
        GPUBUF_MODEL_YUV) { // it has the full range, unless it is named for a standard
        const bool is_709 = name.starts_with("YCbCr709");
        format.video.encoding = is_709 ? GPUBUF_ENCODING_BT709 : GPUBUF_ENCODING_BT601;
        format.video.range =
            is_709 || name.starts_with("YCbCr601") ? GPUBUF_RANGE_LIMITED : GPUBUF_RANGE_FULL;
    }
    return format;
}

// A reversal can change which corner of a Bayer cell is red.
bool changes_the_format(std::string_view feature) {
    constexpr std::array names{"Width",           "Height",      "PixelFormat",
                               "LinePitch",       "ReverseX",    "ReverseY",
                               "ChunkModeActive", "UserSetLoad", "TLParamsLocked"};
    return std::ranges::count(names, feature) != 0 || feature.starts_with("Binning") ||
           feature.starts_with("Decimation");
}

} // namespace gpubuf::sources::genicam

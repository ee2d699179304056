// SPDX-License-Identifier: MIT
// A GenICam camera. Each slot goes to the device, is published when that has filled it, and goes
// back when the readers have finished with it.
#include "genicam/device.hpp"
#include "genicam/frame_numbers.hpp"
#include "genicam/mode.hpp"

#include <mutex>

namespace gpubuf::sources {
namespace genicam {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Device> open_device_of(const Request &request) {
    if (request.transport != GPUBUF_TRANSPORT_AUTO || request.pitch != 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "only a V4L2 camera takes a transport or a pitch");
    }
    const std::string rest = request.name.substr(request.name.find(':') + 1);
    return request.name.starts_with("gentl:") ? open_by_gentl(rest) : open_by_aravis(rest);
}

class GenicamCamera final : public Source {
public:
    explicit GenicamCamera(const Request &request)
        : GenicamCamera{open_device_of(request), (request.flags & GPUBUF_CAMERA_RESTORE) != 0} {
        set_mode(features_, request, changes_);
        if (has_controls(request)) {
            apply_controls(*this, request);
            set_mode_again(features_, request, changes_);
        }
        make_ring(request);
        start();
    }

    ~GenicamCamera() override;

    Ring &ring() override { return ring_.value(); }
    bool produce(int stop_fd) override;
    [[nodiscard]] std::string warning() const override { return warning_; }

    std::optional<CameraControl> control_after(uint32_t id) override {
        const std::lock_guard lock{features_mutex_};
        return features_.after(id);
    }

    std::optional<CameraControl> control_named(const std::string &wanted) override {
        const std::lock_guard lock{features_mutex_};
        return features_.named(wanted);
    }

    ControlValue get_control(const CameraControl &control) override {
        const std::lock_guard lock{features_mutex_};
        return features_.get(control.name);
    }

    void set_control(const CameraControl &control, const ControlValue &value) override;

private:
    // Delegated to, so that the destructor undoes whatever has started if a later step fails.
    GenicamCamera(std::unique_ptr<Device> device, bool restores)
        : device_{std::move(device)}, restores_{restores} {}

    void make_ring(const Request &request);
    void start();
    void lock_parameters(bool locked);
    void refill(std::chrono::milliseconds patience);
    void require_format(const Filled &filled) const;

    std::optional<Ring> ring_; // before the device, so that it outlasts the capture
    std::vector<SlotView> slots_;
    const std::unique_ptr<Device> device_;
    const bool restores_;
    std::string warning_;

    std::mutex features_mutex_;
    Features features_{device_->features()};
    Changes changes_;
    uint64_t pixel_format_ = 0; // GenICam's number
    uint64_t picture_size_ = 0;
    bool is_capturing_ = false;

    size_t queued_ = 0;
    bool was_short_ = false; // of slots, since the last frame
    FrameNumbers numbers_;
    int64_t last_timestamp_ns_ = 0;
};

GenicamCamera::~GenicamCamera() {
    const auto attempt = [this](const auto &step) {
        try {
            if (!device_->is_lost()) {
                step();
            }
        } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the next step may work
        }
    };
    if (is_capturing_) {
        attempt([&] { features_.set("AcquisitionStop", true); });
    }
    device_->close_stream();
    if (is_capturing_) {
        attempt([&] { lock_parameters(false); });
    }
    for (; restores_ && !changes_.empty(); changes_.pop_back()) {
        attempt([&] { features_.set(changes_.back().first, changes_.back().second); });
    }
}

void GenicamCamera::make_ring(const Request &request) {
    Format format = format_of(features_);
    pixel_format_ = features_.integer("PixelFormat");
    picture_size_ = format.frame_size;
    const auto payload = device_->payload_size();
    format.frame_size = payload ? *payload : features_.integer("PayloadSize");
    if (format.frame_size < picture_size_) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its frames have ", format.frame_size, " bytes, and ",
             to_string(format), " needs ", picture_size_, "; turn its compression off");
    }
    format.video.encoding = request.encoding != 0 ? request.encoding : format.video.encoding;
    const RingOptions options = ring_options(request, true, sizeof(gpubuf_camera_meta));
    slots_ = ring_
                 .emplace(format, request.slots != 0 ? request.slots : usual_slots, request.memory,
                          options)
                 .slots();
}

void GenicamCamera::lock_parameters(bool locked) {
    if (features_.can_set("TLParamsLocked")) {
        features_.set("TLParamsLocked", locked);
    }
}

void GenicamCamera::start() {
    warning_ = device_->open_stream(slots_);
    refill(0ms);
    device_->start_stream();
    is_capturing_ = true;
    lock_parameters(true);
    features_.set("AcquisitionStart", true);
}

void GenicamCamera::set_control(const CameraControl &control, const ControlValue &value) {
    const std::lock_guard lock{features_mutex_};
    const bool is_inactive = (control.flags & GPUBUF_CONTROL_INACTIVE) != 0;
    if (is_capturing_ && (is_inactive || changes_the_format(control.name))) {
        fail(GPUBUF_ERROR_BUSY, "cannot set ", printable(control.name),
             is_inactive ? ": another feature, or capturing, has locked it" : " while capturing",
             "; give it in `controls` when you open the camera");
    }
    if (is_inactive) {
        fail(GPUBUF_ERROR_PERMISSION, "cannot set ", printable(control.name),
             ": another feature has locked it");
    }
    features_.set(control.name, value);
}

void GenicamCamera::refill(std::chrono::milliseconds patience) {
    while (auto slot = ring().try_acquire(std::exchange(patience, 0ms))) {
        device_->queue(slot->keep_acquired().index());
        ++queued_;
    }
}

// Fewer rows are a frame that has ended early, as a line-scan camera's can.
void GenicamCamera::require_format(const Filled &filled) const {
    const Format &format = ring_.value().format();
    if (!filled.is_image) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the camera does not send plain images; turn off its GenDC, "
                                       "multi-part, chunk or compression mode");
    }
    const auto differs = [](uint64_t said, uint64_t expected) {
        return said != 0 && said != expected;
    };
    if (differs(filled.width, format.width) || filled.height > format.height ||
        differs(filled.pixel_format, pixel_format_) ||
        differs(filled.row_padding, format.planes[0].pitch - row_size_of(format.planes[0]))) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the camera no longer sends ", to_string(format),
             " with a pitch of ", format.planes[0].pitch, "; open it again");
    }
}

// Nothing wakes the device's wait, so it is short, and the camera's thread looks between two
// whether to stop. No time limits the wait for a frame, since that may need a trigger.
bool GenicamCamera::produce(int /*stop_fd*/) {
    was_short_ |= queued_ == 0;
    refill(queued_ == 0 ? 50ms : 0ms);
    const auto filled = device_->take(queued_ > 1 ? 50ms : 2ms);
    if (!filled) {
        if (device_->is_lost()) {
            fail(GPUBUF_ERROR_NO_DEVICE, "the camera was unplugged, or has restarted");
        }
        return true;
    }
    --queued_;
    if (filled->is_complete) {
        require_format(*filled);
    }

    const Format &format = ring().format();
    const bool is_inside = filled->image_offset <= format.frame_size - picture_size_;
    const uint64_t offset = is_inside ? filled->image_offset : 0;
    const bool is_sound = filled->is_complete && is_inside &&
                          filled->size >= offset + picture_size_ &&
                          (filled->height == 0 || filled->height == format.height);
    const uint64_t missing = numbers_.missing_before(filled->number);
    const bool was_short = std::exchange(was_short_, false);
    const gpubuf_camera_meta meta{filled->number.value_or(0), filled->clock_ns};
    last_timestamp_ns_ = std::max(filled->timestamp_ns, last_timestamp_ns_ + 1);
    ring().publish(
        slots_.at(filled->slot).host().data(),
        {.timestamp_ns = last_timestamp_ns_,
         .bytes_used = is_sound ? std::min(filled->size, format.frame_size) : format.frame_size,
         .damaged = !is_sound,
         .lost_at_source = was_short ? 0 : missing,
         .lost_to_stall = was_short ? missing : 0,
         .meta = std::as_bytes(std::span{&meta, 1}),
         .plane_shifts = {static_cast<uint32_t>(offset)}});
    refill(0ms);
    return true;
}

} // namespace
} // namespace genicam

std::unique_ptr<Source> open_genicam(const Request &request) {
    const NoSignals no_signals;
    return std::make_unique<genicam::GenicamCamera>(request);
}

std::vector<FoundCamera> find_genicam_cameras() {
    const NoSignals no_signals;
    std::vector<FoundCamera> all = genicam::find_by_aravis();
    std::ranges::move(genicam::find_by_gentl(), std::back_inserter(all));
    return all;
}

} // namespace gpubuf::sources

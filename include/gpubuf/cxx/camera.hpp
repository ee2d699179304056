// SPDX-License-Identifier: MIT
// A source of frames that writes a ring by itself. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/source.hpp>

namespace gpubuf {

/// See gpubuf_camera_options.
struct CameraOptions {
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t fourcc = 0;
    Fraction frame_rate{};
    uint32_t slots = 0;
    int gpu = no_gpu; // short for memory.gpu
    Transport transport = Transport::automatic;
    MemoryOptions memory{};
    Duration stall_timeout{};
    uint32_t pitch = 0;
    bool restore = false; // GPUBUF_CAMERA_RESTORE
    uint64_t frames = 0;
    uint32_t band_rows = 0;
    uint32_t wait_for_readers = 0;
    Encoding encoding = Encoding::unknown;
    std::vector<std::string> controls{}; // each is NAME=VALUE
    std::string interface {};
};

/// It can be read and shared like any other ring. See gpubuf_camera_create.
///
///     gpubuf::Camera camera{"pattern:640x480", {.frames = 100}};
///     auto reader = camera.reader();
///     while (auto frame = reader.next()) { ... }
class Camera
    : public detail::Owning<RingView, gpubuf_camera, gpubuf_camera_destroy, gpubuf_camera_ring> {
public:
    explicit Camera(const std::string &source, const CameraOptions &options = {})
        : Owning{create(source, options)} {}

    /// Runs a source of your own. See gpubuf_camera_create_from.
    explicit Camera(std::unique_ptr<Source> source, const CameraOptions &options = {})
        : Owning{create(std::move(source), options)} {}

    /// Stops capturing. After their pending frames, readers get the end of the stream, or `error`.
    void end() { detail::check(gpubuf_camera_end(handle(), GPUBUF_OK, nullptr)); }
    void end(const Error &error) {
        detail::check(gpubuf_camera_end(handle(), error.code(), error.what()));
    }

    [[nodiscard]] Transport transport() const noexcept {
        return static_cast<Transport>(gpubuf_camera_transport(handle()));
    }

    [[nodiscard]] std::string transport_reason() const {
        return gpubuf_camera_transport_reason(handle());
    }

    [[nodiscard]] std::string warning() const { return gpubuf_camera_warning(handle()); }

    [[nodiscard]] std::vector<CameraControl> controls() const {
        std::vector<CameraControl> all;
        CameraControl control{};
        control.struct_size = sizeof control;
        while (detail::check(gpubuf_camera_next_control(handle(), &control)), control.id != 0) {
            all.push_back(control);
        }
        return all;
    }

    /// T is int64_t, double, bool, std::string, or ControlValue for the control's own type.
    template <class T = int64_t> [[nodiscard]] T get_control(const std::string &name) const {
        if constexpr (std::is_integral_v<T>) {
            return static_cast<T>(
                detail::get<int64_t>(gpubuf_camera_get_control, handle(), name.c_str()));
        } else {
            const auto as_t = [&](const auto &value) -> T {
                if constexpr (std::is_constructible_v<T, decltype(value)>) {
                    return static_cast<T>(value);
                }
                throw Error{GPUBUF_ERROR_INVALID, "the control " + name + " has another type"};
            };
            return std::visit(as_t, detail::from_c(detail::get<gpubuf_value>(
                                        gpubuf_camera_get_value, handle(), name.c_str())));
        }
    }

    /// Takes an integer, a float, a boolean or a string. See gpubuf_camera_set_value.
    template <class T = int64_t> void set_control(const std::string &name, const T &value) {
        gpubuf_value c{};
        if constexpr (std::is_convertible_v<T, int64_t> && !std::is_floating_point_v<T>) {
            c.integer = static_cast<int64_t>(value);
        } else {
            c = detail::to_c(ControlValue{value});
        }
        detail::check(gpubuf_camera_set_value(handle(), name.c_str(), &c));
    }

    using Owning::handle;

private:
    static gpubuf_camera_options to_c(const CameraOptions &options) noexcept {
        gpubuf_camera_options c = GPUBUF_CAMERA_OPTIONS_INIT;
        c.width = options.width;
        c.height = options.height;
        c.fourcc = options.fourcc;
        c.frame_rate = options.frame_rate;
        c.slots = options.slots;
        c.stall_timeout_ns = options.stall_timeout.count();
        c.pitch = options.pitch;
        c.flags = options.restore ? GPUBUF_CAMERA_RESTORE : 0;
        c.transport = static_cast<int32_t>(options.transport);
        c.frames = options.frames;
        c.encoding = static_cast<int32_t>(options.encoding);
        c.band_rows = options.band_rows;
        c.wait_for_readers = options.wait_for_readers;
        return c;
    }

    static gpubuf_camera *create(std::unique_ptr<Source> source, const CameraOptions &options) {
        const gpubuf_camera_options c = to_c(options);
        const gpubuf_source functions =
            source ? detail::to_c(*source, source->ring().handle()) : gpubuf_source{};
        auto *camera = detail::get<gpubuf_camera *>(gpubuf_camera_create_from,
                                                    source ? &functions : nullptr, &c);
        (void)source.release();
        return camera;
    }

    static gpubuf_camera *create(const std::string &source, const CameraOptions &options) {
        std::vector<const char *> controls(options.controls.size() + 1);
        std::ranges::transform(options.controls, controls.begin(),
                               [](const std::string &text) { return text.c_str(); });
        gpubuf_camera_options c = to_c(options);
        c.controls = controls.data();
        c.interface = options.interface.empty() ? nullptr : options.interface.c_str();
        gpubuf_memory_options memory = detail::to_c(options.memory);
        memory.gpu = options.gpu != no_gpu ? options.gpu : memory.gpu;
        return detail::get<gpubuf_camera *>(gpubuf_camera_create, source.c_str(), &c, &memory);
    }
};

} // namespace gpubuf

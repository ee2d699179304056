// SPDX-License-Identifier: MIT
// The contract for what feeds a camera's ring. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/ring.hpp>

#include <variant>

namespace gpubuf {

enum class Transport {
    automatic = GPUBUF_TRANSPORT_AUTO,
    dmabuf = GPUBUF_TRANSPORT_DMABUF,
    userptr = GPUBUF_TRANSPORT_USERPTR,
    mmap = GPUBUF_TRANSPORT_MMAP,
};

using CameraControl = gpubuf_control;

/// In the order of gpubuf_value_type.
using ControlValue = std::variant<int64_t, double, bool, std::string>;

/// See gpubuf_source for the rules. To fail, throw.
///
///     struct Sensor : gpubuf::Source {
///         gpubuf::Ring frames{format, 8, {}, {.live = true}};
///         gpubuf::Ring &ring() override { return frames; }
///         bool produce(int stop_fd) override {
///             auto slot = frames.acquire();
///             read_sensor(slot.host(), stop_fd);
///             slot.publish();
///             return true;
///         }
///     };
///     gpubuf::Camera camera{std::make_unique<Sensor>()};
class Source {
public:
    Source() = default;
    Source(const Source &) = delete;
    Source &operator=(const Source &) = delete;
    virtual ~Source() = default;

    virtual Ring &ring() = 0;

    /// Publishes at most one frame. Returns false at the end of the stream.
    virtual bool produce(int stop_fd) = 0;

    /// The first is after the id 0, and nothing is after the last.
    virtual std::optional<CameraControl> control_after(uint32_t /*id*/) { return std::nullopt; }
    virtual ControlValue get_control(const CameraControl & /*control*/) { return {}; }
    virtual void set_control(const CameraControl & /*control*/, const ControlValue & /*value*/) {}

    /// Override this if listing the controls is slow.
    virtual std::optional<CameraControl> control_named(const std::string &wanted) {
        auto control = control_after(0);
        while (control && control->name != wanted) {
            control = control_after(control->id);
        }
        return control;
    }

    /// See gpubuf_camera_warning.
    [[nodiscard]] virtual std::string warning() const { return {}; }

    std::string name;
    Transport transport = Transport::automatic;
    std::string transport_reason;
};

namespace detail {

inline gpubuf_value to_c(const ControlValue &value) {
    gpubuf_value c{static_cast<int32_t>(value.index()), 0, 0, {}};
    if (const auto *text = std::get_if<std::string>(&value)) {
        if (text->copy(c.text, sizeof c.text - 1) != std::string_view{c.text}.size() ||
            text->size() >= sizeof c.text) {
            throw Error{GPUBUF_ERROR_INVALID, "a control's text has up to 255 bytes, and no NUL"};
        }
    } else if (const auto *real = std::get_if<double>(&value)) {
        c.real = *real;
    } else {
        c.integer = value.index() == 0 ? std::get<int64_t>(value) : std::get<bool>(value);
    }
    return c;
}

inline ControlValue from_c(const gpubuf_value &c) {
    return c.type == GPUBUF_VALUE_STRING    ? ControlValue{std::string{c.text}}
           : c.type == GPUBUF_VALUE_FLOAT   ? ControlValue{c.real}
           : c.type == GPUBUF_VALUE_BOOLEAN ? ControlValue{c.integer != 0}
                                            : ControlValue{c.integer};
}

// Runs one of a source's functions for C, which exceptions must not reach.
template <class Call> int on_source(void *context, Call call) noexcept try {
    call(*static_cast<Source *>(context));
    return GPUBUF_OK;
} catch (const Error &error) {
    return gpubuf_fail(error.code(), error.what());
} catch (const std::exception &error) {
    return gpubuf_fail(GPUBUF_ERROR_SYSTEM, error.what());
}

inline gpubuf_source to_c(Source &source, gpubuf_ring *ring) {
    return {sizeof(gpubuf_source),
            static_cast<int32_t>(source.transport),
            source.transport_reason.c_str(),
            source.name.c_str(),
            &source,
            ring,
            [](void *context, int stop_fd) -> int {
                bool more = true;
                const int status =
                    on_source(context, [&](Source &it) { more = it.produce(stop_fd); });
                return more ? status : GPUBUF_END;
            },
            [](void *context) { delete static_cast<Source *>(context); },
            [](void *context, gpubuf_control *c) {
                return on_source(context, [&](Source &it) {
                    *c = it.control_after(c->id).value_or(CameraControl{});
                });
            },
            [](void *context, const gpubuf_control *c, gpubuf_value *value) {
                return on_source(context, [&](Source &it) { *value = to_c(it.get_control(*c)); });
            },
            [](void *context, const gpubuf_control *c, const gpubuf_value *value) {
                return on_source(context, [&](Source &it) { it.set_control(*c, from_c(*value)); });
            },
            [](void *context, const char *name, gpubuf_control *c) {
                return on_source(context, [&](Source &it) {
                    *c = it.control_named(name).value_or(CameraControl{});
                });
            },
            [](void *context, char *text, size_t size) {
                return on_source(context,
                                 [&](Source &it) { text[it.warning().copy(text, size - 1)] = 0; });
            }};
}

} // namespace detail
} // namespace gpubuf

// SPDX-License-Identifier: MIT
#include "source/camera.hpp"

namespace gpubuf::impl {

Camera::Camera(const gpubuf_source &source, Ring &ring, const gpubuf_camera_options &options)
    : source_{source}, ring_{ring}, name_{source.name != nullptr ? source.name : ""},
      transport_reason_{source.transport_reason != nullptr ? source.transport_reason : ""} {
    if (source.produce == nullptr ||
        ((source.next_control != nullptr || source.find_control != nullptr) &&
         (source.get_control == nullptr || source.set_control == nullptr))) {
        fail(GPUBUF_ERROR_INVALID,
             "a source needs `produce`, and all or none of the control functions");
    }
    if (options.wait_for_readers > GPUBUF_MAX_READERS) {
        fail(GPUBUF_ERROR_INVALID, "wait_for_readers is ", options.wait_for_readers,
             ", and a ring has at most ", GPUBUF_MAX_READERS);
    }
    ring_.writer()->serve_camera(options.wait_for_readers);
    thread_ = Thread{"gpubuf-source", [this, frames = options.frames] { run(frames); }};
}

Camera::~Camera() {
    ring_.end_unless_ended();
    stop();
    thread_.join();
    if (source_.destroy != nullptr) {
        source_.destroy(source_.context);
    }
}

void Camera::run(uint64_t frames) noexcept {
    Writer &writer = *ring_.writer();
    int status = GPUBUF_OK;
    while (status == GPUBUF_OK && !stopping_.raised() &&
           (frames == 0 || writer.count_published() < frames)) {
        status = source_.produce(source_.context, stopping_.fd());
    }
    if (status == GPUBUF_OK || status == GPUBUF_END) {
        return ring_.end();
    }
    // A reader would go on after a timeout, or after an incomplete frame.
    const bool is_final = status < 0 && status > GPUBUF_END && status != GPUBUF_ERROR_TIMEOUT;
    const auto code = is_final ? static_cast<gpubuf_status>(status) : GPUBUF_ERROR_SYSTEM;
    const std::string_view cause = gpubuf_last_error();
    try {
        constexpr size_t room =
            ControlHeader::end_message_size - 16; // the name gives way to the cause
        const size_t shown = room - std::min(cause.size(), room - 16);
        writer.end(code, concat(name_.empty() ? "" : quote(name_, shown) + ": ", cause));
    } catch (const std::bad_alloc &) {
        writer.end(code, cause);
    }
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
#include "source.hpp"

namespace gpubuf::python {
namespace {

std::shared_ptr<Camera> open_camera(const std::string &path, const CameraOptions &options) {
    return make_blocking([path, options] { return Camera{path, options}; });
}

struct CameraObject : Closable<Camera> {
    CameraObject(const std::filesystem::path &path, int64_t width, int64_t height,
                 const std::optional<std::string> &code, const FrameRate &frame_rate,
                 int64_t slot_count, const Choice<Transport> &transport,
                 std::optional<double> stall_timeout, const MemoryOptions &memory)
        : Closable{"camera",
                   open_camera(path, {.width = natural<uint32_t>(width, "width"),
                                      .height = natural<uint32_t>(height, "height"),
                                      .fourcc = code ? fourcc_of(*code) : 0,
                                      .frame_rate = fraction_of(frame_rate),
                                      .slots = natural<uint32_t>(slot_count, "slot_count"),
                                      .transport = transport.get("transport"),
                                      .memory = memory,
                                      .stall_timeout = stall_timeout_of(stall_timeout)})},
          gpu{memory.gpu} {}

    CameraObject(const CameraObject &) = delete;
    CameraObject &operator=(const CameraObject &) = delete;

    ~CameraObject() {
        if (!closed() && end_if_dropped_by_failure(ring(), [camera = get()->handle()] {
                gpubuf_camera_destroy(camera);
            })) {
            leak();
        }
    }

    [[nodiscard]] const gpubuf_ring *ring() const { return gpubuf_camera_ring(get()->handle()); }

    int gpu;
};

} // namespace

void bind_camera(nb::module_ &module) {
    nb::class_<CameraObject> type{module, "Camera", "A V4L2 camera that captures into a ring."};
    def_allocating_init<const std::filesystem::path &, int64_t, int64_t,
                        const std::optional<std::string> &, const FrameRate &, int64_t,
                        const Choice<Transport> &, std::optional<double>>(
        type,
        "Opens a node such as /dev/video0, and starts capturing.\n\n"
        "0 or None keeps what the camera is set to. The driver may adjust the size and the\n"
        "rate: `format` has what it chose. `stall_timeout` is that of Ring.\n"
        "The keywords from `gpu` on are those of Buffer.",
        "path"_a, nb::kw_only(), "width"_a = 0, "height"_a = 0, "fourcc"_a = nb::none(),
        "frame_rate"_a = nb::none(), "slot_count"_a = 8, "transport"_a = "auto",
        "stall_timeout"_a = nb::none());
    def_source(type);
    type.def_prop_ro(
        "transport",
        [](const CameraObject &self) {
            return Words<Transport>::all[static_cast<size_t>(self.get()->transport())];
        },
        "How the driver is given the slots: 'dmabuf' or 'userptr'. Neither copies.");
    def_closing(type, "Stops capturing, and ends the stream. Readers and views keep the memory.",
                leave_source<CameraObject>);
}

} // namespace gpubuf::python

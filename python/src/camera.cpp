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
                 std::optional<double> stall_timeout, int64_t pitch, bool restore,
                 const MemoryOptions &memory)
        : Closable{"camera",
                   open_camera(path, {.width = natural<uint32_t>(width, "width"),
                                      .height = natural<uint32_t>(height, "height"),
                                      .fourcc = code ? fourcc_of(*code) : 0,
                                      .frame_rate = fraction_of(frame_rate),
                                      .slots = natural<uint32_t>(slot_count, "slot_count"),
                                      .transport = transport.get("transport"),
                                      .memory = memory,
                                      .stall_timeout = stall_timeout_of(stall_timeout),
                                      .pitch = natural<uint32_t>(pitch, "pitch"),
                                      .restore = restore})},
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

void def_controls(nb::module_ &module, nb::class_<CameraObject> &camera) {
    using Control = CameraControl;
    nb::class_<Control> type{module, "CameraControl", "A setting of a camera, such as its gain."};
    type.def_prop_ro(
            "name", [](const Control &self) { return decode(self.name); }, "As v4l2-ctl writes it.")
        .def_ro("minimum", &Control::minimum)
        .def_ro("maximum", &Control::maximum)
        .def_ro("step", &Control::step)
        .def_ro("default_value", &Control::default_value)
        .def_prop_ro(
            "readonly",
            [](const Control &self) { return (self.flags & GPUBUF_CONTROL_READ_ONLY) != 0; })
        .def_prop_ro(
            "inactive",
            [](const Control &self) { return (self.flags & GPUBUF_CONTROL_INACTIVE) != 0; },
            "It has no effect now, as exposure has none under automatic exposure.");
    def_repr(type, {"name", "minimum", "maximum", "step", "default_value"});

    camera
        .def(
            "controls",
            [](const CameraObject &self) {
                const auto opened = self.get();
                return without_gil([&] { return opened->controls(); });
            },
            "The controls whose values are numbers.")
        .def(
            "get_control",
            [](const CameraObject &self, const std::string &name) {
                const auto opened = self.get();
                return without_gil([&] { return opened->get_control(text_of(name, "name")); });
            },
            "name"_a, "The value of a control, such as 'gain' or 'exposure_time_absolute'.")
        .def(
            "set_control",
            [](const CameraObject &self, const std::string &name, int64_t value) {
                const auto opened = self.get();
                without_gil([&] { opened->set_control(text_of(name, "name"), value); });
            },
            "name"_a, "value"_a, "Sets a control while the camera captures.");
}

} // namespace

void bind_camera(nb::module_ &module) {
    nb::class_<CameraObject> type{module, "Camera", "A V4L2 camera that captures into a ring."};
    def_allocating_init<const std::filesystem::path &, int64_t, int64_t,
                        const std::optional<std::string> &, const FrameRate &, int64_t,
                        const Choice<Transport> &, std::optional<double>, int64_t, bool>(
        type,
        "Opens a node such as /dev/video0, and starts capturing.\n\n"
        "0 or None keeps what the camera is set to. The driver may adjust the size, the pitch\n"
        "and the rate: `format` has what it chose. With `restore`, closing sets them all back.\n"
        "`stall_timeout` is that of Ring.\n"
        "The keywords from `gpu` on are those of Buffer.",
        "path"_a, nb::kw_only(), "width"_a = 0, "height"_a = 0, "fourcc"_a = nb::none(),
        "frame_rate"_a = nb::none(), "slot_count"_a = 8, "transport"_a = "auto",
        "stall_timeout"_a = nb::none(), "pitch"_a = 0, "restore"_a = false);
    def_controls(module, type);
    def_source(type);
    type.def_prop_ro(
        "transport", [](const CameraObject &self) { return word_for(self.get()->transport()); },
        "'dmabuf' or 'userptr' if the driver writes the slots, or 'mmap' if frames are copied.");
    type.def_prop_ro(
        "transport_reason",
        [](const CameraObject &self) { return decode(self.get()->transport_reason()); },
        "Why 'auto' did not take the transports before that one, or ''.");
    def_closing(type, "Stops capturing, and ends the stream. Readers and views keep the memory.",
                leave_source<CameraObject>);
}

} // namespace gpubuf::python

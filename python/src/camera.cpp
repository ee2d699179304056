// SPDX-License-Identifier: MIT
#include "source.hpp"

namespace gpubuf::python {
namespace {

using Settings = std::optional<nb::typed<nb::mapping, nb::str, ControlValue>>;

std::vector<std::string> texts_of(const Settings &controls) {
    std::vector<std::string> texts;
    for (const nb::handle name : controls ? controls->keys() : nb::list{}) {
        texts.push_back(text_of(
            nb::cast<std::string>(nb::str{"{}={}"}.format(name, (*controls)[name])), "a control"));
    }
    return texts;
}

struct CameraObject : Closable<Camera> {
    CameraObject(const std::filesystem::path &path, int64_t width, int64_t height,
                 const std::optional<std::string> &code, const FrameRate &frame_rate,
                 std::optional<int64_t> slots, std::optional<int64_t> slot_count,
                 const Choice<Transport> &transport, std::optional<double> stall_timeout,
                 int64_t pitch, bool restore, int64_t frames, int64_t band_rows,
                 int64_t wait_for_readers, const Choice<Encoding> &encoding,
                 const Settings &controls, const std::optional<std::string> &interface,
                 const MemoryOptions &memory)
        : Closable{"camera", nullptr}, gpu{memory.gpu} {
        if (slots && slot_count) {
            fail("slot_count is another name for slots; give only one");
        }
        const CameraOptions options{
            .width = natural<uint32_t>(width, "width"),
            .height = natural<uint32_t>(height, "height"),
            .fourcc = code ? fourcc_of(*code) : 0,
            .frame_rate = fraction_of(frame_rate),
            .slots = natural<uint32_t>(slots.value_or(slot_count.value_or(0)),
                                       slots ? "slots" : "slot_count"),
            .transport = transport.get("transport"),
            .memory = memory,
            .stall_timeout = stall_timeout_of(stall_timeout),
            .pitch = natural<uint32_t>(pitch, "pitch"),
            .restore = restore,
            .frames = natural(frames, "frames"),
            .band_rows = natural<uint32_t>(band_rows, "band_rows"),
            .wait_for_readers = natural<uint32_t>(wait_for_readers, "wait_for_readers"),
            .encoding = encoding.get("encoding"),
            .controls = texts_of(controls),
            .interface = text_of(interface.value_or(""), "interface")};
        Closable::operator=({"camera", make_blocking([path, options] {
                                 return Camera{path, options};
                             })});
        warn_of_news();
    }

    void warn_of_news() {
        const std::string before = std::exchange(warning, get()->warning());
        if (!warning.empty() && warning != before &&
            PyErr_WarnEx(PyExc_RuntimeWarning, warning.c_str(), 1) != 0) {
            throw nb::python_error{};
        }
    }

    std::string warning;
    impl::Origin origin;
    int gpu;
};

void def_controls(nb::module_ &module, nb::class_<CameraObject> &camera) {
    using Control = CameraControl;
    nb::class_<Control> type{module, "CameraControl", "A setting of a camera, such as its gain."};
    const auto limit = [](int64_t Control::*whole, double Control::*real) {
        return [=](const Control &self) -> std::variant<int64_t, double> {
            if (self.type == GPUBUF_VALUE_FLOAT) {
                return self.*real;
            }
            return self.*whole;
        };
    };
    type.def_prop_ro(
            "name", [](const Control &self) { return decode(self.name); },
            "As v4l2-ctl writes it, or GenICam's.")
        .def_prop_ro(
            "type",
            [](const Control &self) {
                return std::array{"integer", "float", "boolean", "string"}.at(self.type);
            },
            "'integer', 'float', 'boolean' or 'string'.")
        .def_prop_ro("minimum", limit(&Control::minimum, &Control::real_minimum),
                     "Of its value, or of a string's length.")
        .def_prop_ro("maximum", limit(&Control::maximum, &Control::real_maximum))
        .def_ro("step", &Control::step)
        .def_ro("default_value", &Control::default_value)
        .def_prop_ro("readonly", has_flag<Control>(GPUBUF_CONTROL_READ_ONLY))
        .def_prop_ro("inactive", has_flag<Control>(GPUBUF_CONTROL_INACTIVE),
                     "It has no effect now, as exposure has none under automatic exposure.");
    def_repr(type, {"name", "minimum", "maximum", "step", "default_value"});

    camera
        .def(
            "controls",
            [](const CameraObject &self) {
                const auto opened = self.get();
                return without_gil([&] { return opened->controls(); });
            },
            "The source's controls.")
        .def(
            "get_control",
            [](const CameraObject &self, const std::string &name) {
                const auto opened = self.get();
                const auto value = without_gil(
                    [&] { return opened->get_control<ControlValue>(text_of(name, "name")); });
                const auto *text = std::get_if<std::string>(&value);
                return text != nullptr ? decode(*text) : nb::cast(value);
            },
            nb::sig("def get_control(self, name: str) -> int | float | bool | str"), "name"_a,
            "The value of a control, such as 'gain' or 'exposure_time_absolute'.")
        .def(
            "set_control",
            [](const CameraObject &self, const std::string &name, const ControlValue &value) {
                const auto opened = self.get();
                without_gil([&] { opened->set_control(text_of(name, "name"), value); });
            },
            "name"_a, "value"_a, "Sets a control while the camera captures.");
}

} // namespace

void bind_camera(nb::module_ &module) {
    nb::class_<CameraObject> type{module, "Camera",
                                  "A source of frames that writes a ring by itself."};
    def_allocating_init<
        const std::filesystem::path &, int64_t, int64_t, const std::optional<std::string> &,
        const FrameRate &, std::optional<int64_t>, std::optional<int64_t>,
        const Choice<Transport> &, std::optional<double>, int64_t, bool, int64_t, int64_t, int64_t,
        const Choice<Encoding> &, const Settings &, const std::optional<std::string> &>(
        type,
        "Opens a camera, a stream, a file or a test pattern.\n\n"
        "path: /dev/videoN, 'genicam:ID', 'gentl:FILE.cti', NAME.sdp, NAME.y4m or 'pattern:WxH'.\n"
        "A camera, or the pattern with a frame_rate, is live. The others lose no frame: they\n"
        "start when a reader first asks for one, and then wait for the slowest.\n\n"
        "0 or None keeps what the camera is set to. The driver may adjust the size, the pitch\n"
        "and the rate: `format` has what it chose. With `restore`, closing sets them all back.\n"
        "slots: the frames in the ring, usually 8. `slot_count` is another name for it.\n"
        "controls: values to set, in order, before capturing starts.\n"
        "interface: the only network interface on which to receive an RTP stream.\n"
        "frames: end the stream after this many.\n"
        "band_rows: a file or the pattern gives early readers this many rows at a time.\n"
        "wait_for_readers: a source that is not live starts only when this many have joined.\n"
        "encoding: the YUV matrix, in place of the source's. A YUV4MPEG2 stream that names none "
        "is\n"
        "    taken for 'bt709' if it is 1280 wide or over 576 high, and otherwise for 'bt601'.\n"
        "`stall_timeout` is that of Ring.\n"
        "The keywords from `gpu` on are those of Buffer.",
        "path"_a, nb::kw_only(), "width"_a = 0, "height"_a = 0, "fourcc"_a = nb::none(),
        "frame_rate"_a = nb::none(), "slots"_a = nb::none(), "slot_count"_a = nb::none(),
        "transport"_a = "auto", "stall_timeout"_a = nb::none(), "pitch"_a = 0, "restore"_a = false,
        "frames"_a = 0, "band_rows"_a = 0, "wait_for_readers"_a = 0, "encoding"_a = "unknown",
        "controls"_a = nb::none(), "interface"_a = nb::none());
    def_controls(module, type);
    def_source(type);
    type.def_prop_ro(
        "transport", [](const CameraObject &self) { return word_for(self.get()->transport()); },
        "'dmabuf' or 'userptr' if the driver writes the slots, or 'mmap' if frames are copied.\n"
        "It is 'auto' for a source other than V4L2.");
    type.def_prop_ro(
        "transport_reason",
        [](const CameraObject &self) { return decode(self.get()->transport_reason()); },
        "Why 'auto' did not take the transports before that one, or ''.");
    type.def_prop_ro(
        "warning", [](const CameraObject &self) { return decode(self.get()->warning()); },
        "What is likely to cost frames, or has done so; or ''.\n\n"
        "Opening and closing the camera give it as a RuntimeWarning too.");
    def_closing(type, "Stops capturing, and ends the stream. Readers and views keep the memory.",
                [](CameraObject &self, nb::handle exception) {
                    leave_source(self, exception);
                    if (!self.closed() && !self.origin.forked()) {
                        self.warn_of_news();
                    }
                });
}

} // namespace gpubuf::python

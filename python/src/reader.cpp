// SPDX-License-Identifier: MIT
#include "reader.hpp"

#include "frame.hpp"

namespace gpubuf::python {

namespace {

std::optional<FrameObject> next_frame(const ReaderObject &self, std::optional<double> timeout) {
    if (self.closed()) {
        return std::nullopt;
    }
    auto state = self.get();
    gpubuf_frame frame{};
    frame.struct_size = sizeof frame;
    const auto attempt = [&](std::chrono::nanoseconds time) {
        return gpubuf_reader_next(state->reader->handle(), detail::timeout_ns(time), &frame);
    };
    // Closing the reader ends the library's own wait, so there is nothing to check.
    const int status = state->overdue.wait(timeout, attempt, [] {});
    if (status == GPUBUF_END) {
        return std::nullopt;
    }
    detail::check(status);
    return FrameObject{state, frame};
}

// In slices, so that no thread goes on waiting after Ctrl-C.
std::shared_ptr<Reader> connect(const std::string &path, ReaderRequest options) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::nanoseconds slice = std::chrono::milliseconds{100};
    const auto deadline = Clock::now() + options.wait;
    for (;;) {
        options.wait = std::min<std::chrono::nanoseconds>(options.wait, slice);
        try {
            return make_blocking([path, options] { return Reader{path, options.named()}; });
        } catch (const Error &error) {
            options.wait = deadline - Clock::now();
            if (error.code() != GPUBUF_ERROR_TIMEOUT || options.wait.count() <= 0) {
                throw;
            }
        }
        check_signals();
    }
}

void bind_reader_stats(nb::module_ &module) {
    nb::class_<ReaderStats> type{
        module, "ReaderStats",
        "Since the reader joined. published = delivered + dropped + pending."};
    type.def_ro("held", &ReaderStats::held, "Frames that something still keeps.")
        .def_ro("published", &ReaderStats::published)
        .def_ro("delivered", &ReaderStats::delivered)
        .def_ro("dropped", &ReaderStats::dropped)
        .def_ro("damaged", &ReaderStats::damaged,
                "Those of `dropped` that were skipped as damaged.")
        .def_ro("pending", &ReaderStats::pending)
        .def_ro("lost_at_source", &ReaderStats::lost_at_source)
        .def_ro("lost_to_stall", &ReaderStats::lost_to_stall)
        .def_ro("slot_count", &ReaderStats::slot_count);
    def_repr(type, {"held", "published", "delivered", "dropped", "damaged", "pending",
                    "lost_at_source", "lost_to_stall"});
}

} // namespace

ReaderObject::ReaderObject(const std::shared_ptr<Reader> &reader, int gpu)
    : Closable{"reader", std::make_shared<ReaderState>(reader, gpu)} {}

void ReaderObject::close() noexcept {
    if (!closed()) {
        gpubuf_reader_stop(get()->reader->handle());
        if (readiness_) {
            readiness_->flag.raise();
        }
        Closable::close();
    }
}

int ReaderObject::fileno() {
    if (!readiness_) {
        readiness_ = std::make_unique<impl::Readiness>(get()->reader->fd());
    }
    return readiness_->fd();
}

ReaderRequest reader_request(const Choice<ReadMode> &mode, std::optional<int64_t> gpu, double spin,
                             bool early, const std::optional<std::string> &name, bool keep_damaged,
                             const std::optional<std::string> &group) {
    if (group == "") {
        fail("a group needs a name");
    }
    return {{.mode = mode.get("mode"),
             .gpu = ordinal(gpu, no_gpu, "gpu"),
             .spin = duration_of(spin, "spin"),
             .early = early,
             .keep_damaged = keep_damaged},
            text_of(name.value_or(""), "name"),
            text_of(group.value_or(""), "group")};
}

void bind_reader(nb::module_ &module) {
    bind_reader_stats(module);

    nb::class_<ReaderObject> type{module, "Reader",
                                  "Takes a ring's frames: `for frame in reader:`, or `async for`."};
    type.def(
            "__init__",
            [](ReaderObject *self, const std::filesystem::path &path, const Choice<ReadMode> &mode,
               std::optional<int64_t> gpu, double spin, bool early,
               const std::optional<std::string> &name, std::optional<double> wait, bool reconnect,
               bool reconnect_after_end, bool keep_damaged,
               const std::optional<std::string> &group) {
                ReaderRequest options =
                    reader_request(mode, gpu, spin, early, name, keep_damaged, group);
                options.wait = duration_of(wait.value_or(0), "wait");
                options.reconnect = reconnect;
                options.reconnect_after_end = reconnect_after_end;
                (new (self) ReaderObject{connect(path, options), options.gpu})->path = path;
            },
            "path"_a, nb::kw_only(), "mode"_a = "every", "gpu"_a = nb::none(), "spin"_a = 0.0,
            "early"_a = false, "name"_a = nb::none(), "wait"_a = nb::none(), "reconnect"_a = false,
            "reconnect_after_end"_a = false, "keep_damaged"_a = false, "group"_a = nb::none(),
            "Joins the ring that is shared at `path`, for the frames published from now on.\n\n"
            "mode: 'every' frame, holding the writer back if need be, or only the 'latest'.\n"
            "gpu: register with this GPU before joining, rather than on first use.\n"
            "spin: seconds that a wait spins before it sleeps.\n"
            "early: get each frame when it begins, and wait for its bytes with wait() or "
            "wait_on().\n"
            "name: up to 63 bytes, shown by the ring's readers() and by `gpubuf top`.\n"
            "wait: seconds to wait for a writer to start, which may be math.inf.\n"
            "reconnect: if the writer dies or fails, go on with the next one at `path`.\n"
            "reconnect_after_end: the same, and after a normal end too.\n"
            "keep_damaged: get damaged frames too, instead of skipping them.\n"
            "group: each frame goes to only one of the readers that give this name.")
        .def("next", next_frame, "timeout"_a = nb::none(),
             "Waits for a frame. None at the end; raises Timeout after `timeout` seconds.")
        .def("__aiter__", [](nb::handle_t<ReaderObject> self) { return self; })
        .def(
            "__anext__",
            [](nb::handle_t<ReaderObject> self) {
                return nb::module_::import_("gpubuf._asyncio").attr("next_frame")(self);
            },
            nb::sig("def __anext__(self) -> collections.abc.Coroutine[object, None, Frame]"))
        .def("fileno", &ReaderObject::fileno,
             "For select and asyncio: readable when next() would not wait, also after close().")
        .def_prop_ro(
            "format", [](const ReaderObject &self) { return self.get()->reader->format(); },
            nb::rv_policy::move)
        .def(
            "stats", [](const ReaderObject &self) { return self.get()->reader->stats(); },
            "The counts so far.")
        .def(
            "info", [](const ReaderObject &self) { return self.get()->info; },
            "What kind of memory was given.");
    def_iteration(type, next_frame);
    def_closing(type, "Takes no more frames, and ends a loop over them. Held frames stay valid.");
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
// Recorder and Recording.
#include "frame.hpp"
#include "reader.hpp"

#include <gpubuf/recording.hpp>

#include <nanobind/stl/vector.h>

namespace gpubuf::python {
namespace {

using Seconds = std::optional<double>;
using Path = std::filesystem::path;
using Amount = std::variant<int64_t, std::string>;

class RecordedLease final : public Lease {
public:
    explicit RecordedLease(RecordedFrame frame) noexcept : frame_{std::move(frame)} {}

    [[nodiscard]] Region region() const override {
        const Format &format = frame_.format();
        return {frame_.host().data(),
                frame_.bytes_used(),
                true,
                {format.planes, format.plane_count},
                &format};
    }

    [[nodiscard]] bool is_slot() const noexcept override { return false; }

private:
    RecordedFrame frame_;
};

void warn(const std::string &text) {
    if (!text.empty()) {
        nb::module_::import_("warnings")
            .attr("warn")(decode(text), nb::handle{PyExc_RuntimeWarning});
    }
}

uint64_t bytes_in(const Amount &size, const char *name) {
    const auto *text = std::get_if<std::string>(&size);
    const uint64_t bytes =
        text != nullptr ? parse_size(*text) : natural(std::get<int64_t>(size), name);
    if (bytes == 0) {
        fail(std::string{name} + " must be above 0, or None");
    }
    return bytes;
}

void set_split(RecorderOptions &options, const Amount &split) {
    const auto *text = std::get_if<std::string>(&split);
    if (text == nullptr || !text->ends_with('s') || text->ends_with("es")) {
        options.split_size = bytes_in(split, "split");
        return;
    }
    options.split_time =
        duration_of(nb::cast<double>(nb::float_{nb::str{text->data(), text->size() - 1}}), "split");
    if (options.split_time.count() == 0) {
        fail("split must be above 0, or None");
    }
}

// The Python readers stay open, and this thread is their last owner, since destroying one needs the
// GIL.
class RecorderObject {
public:
    RecorderObject(nb::handle rings, const Path &path, const RecorderOptions &options) {
        if (nb::isinstance<nb::dict>(rings)) {
            for (const auto [topic, ring] : nb::borrow<nb::dict>(rings)) {
                add(ring, text_of(nb::cast<std::string>(nb::str{topic}), "a topic"));
            }
        } else if (nb::isinstance<nb::list>(rings) || nb::isinstance<nb::tuple>(rings)) {
            for (const nb::handle ring : rings) {
                add(ring, "");
            }
        } else {
            add(rings, "");
        }
        recorder_ = own_blocking(without_gil([&] { return new Recorder{inputs_, path, options}; }));
    }

    RecorderObject(const RecorderObject &) = delete;
    RecorderObject &operator=(const RecorderObject &) = delete;

    // A forked child has none of its threads.
    ~RecorderObject() {
        if (origin_.forked()) {
            (void)new (std::nothrow) std::shared_ptr<Recorder>{std::move(recorder_)};
        } else {
            recorder_->stop(true);
            without_gil([this] { return recorder_->wait(); });
        }
    }

    [[nodiscard]] Recorder &get() const {
        origin_.require("this recorder");
        return *recorder_;
    }

    bool wait(Seconds timeout) const {
        Recorder &recorder = get();
        try {
            wait_for(
                timeout,
                [&](std::chrono::nanoseconds time) {
                    return recorder.wait(time) ? GPUBUF_OK : GPUBUF_ERROR_TIMEOUT;
                },
                [&](int status) {
                    warn_of_notes();
                    return status == GPUBUF_OK;
                });
        } catch (const Error &) {
            return false;
        }
        return true;
    }

    void warn_of_notes() const { std::ranges::for_each(get().take_notes(), warn); }

    void close(bool cut_clip) {
        if (!origin_.forked() && !closed) {
            get().stop(cut_clip);
            wait(std::nullopt);
            closed = true;
            get().close();
        }
    }

    bool closed = false;

private:
    void add(nb::handle given, const std::string &topic) {
        const nb::object ring =
            nb::hasattr(given, "reader")
                ? given.attr("reader")("name"_a = "gpubuf record", "keep_damaged"_a = true)
                : nb::borrow(given);
        if (nb::isinstance<ReaderObject>(ring)) {
            const auto &reader = nb::cast<const ReaderObject &>(readers_.emplace_back(ring));
            inputs_.emplace_back(reader.get()->reader, topic).path = reader.path;
        } else if (Path path; nb::try_cast(ring, path)) {
            inputs_.emplace_back(path.string(), topic);
        } else {
            throw nb::type_error(
                "a ring to record is a Camera, a Ring, a Reader or a socket's path");
        }
    }

    impl::Origin origin_;
    std::vector<nb::object> readers_;
    std::vector<Recorder::Input> inputs_;
    std::shared_ptr<Recorder> recorder_;
};

void bind_recorder(nb::module_ &module) {
    using Counts = RecordedRingStats;
    nb::class_<Counts> counts{module, "RecordedRingStats",
                              "What a recorder has written of one ring."};
    counts.def_ro("topic", &Counts::topic)
        .def_ro("frames", &Counts::frames)
        .def_ro("damaged", &Counts::damaged)
        .def_ro("dropped", &Counts::dropped)
        .def_ro("lost_at_source", &Counts::lost_at_source)
        .def_ro("lost_to_stall", &Counts::lost_to_stall);
    def_repr(counts, {"topic", "frames", "damaged", "dropped", "lost_at_source", "lost_to_stall"});

    nb::class_<RecorderObject> type{module, "Recorder",
                                    "Writes rings to an MCAP file, on threads of its own."};
    type.def(
            "__init__",
            [](RecorderObject *self, nb::handle rings, const Path &path, bool overwrite,
               std::optional<int64_t> frames, Seconds wait, bool reconnect,
               bool reconnect_after_end, const std::optional<Amount> &split,
               std::optional<int64_t> keep, double before, double after,
               const std::optional<Amount> &memory) {
                RecorderOptions options{
                    .overwrite = overwrite,
                    .frames = frames ? bytes_in(*frames, "frames") : 0,
                    .wait = duration_of(wait.value_or(0), "wait"),
                    .reconnect = reconnect,
                    .reconnect_after_end = reconnect_after_end,
                    .keep = keep ? natural<uint32_t>(static_cast<int64_t>(bytes_in(*keep, "keep")),
                                                     "keep")
                                 : 0,
                    .before = duration_of(before, "before"),
                    .after = duration_of(after, "after"),
                    .memory = memory ? bytes_in(*memory, "memory") : 0};
                if (split) {
                    set_split(options, *split);
                }
                new (self) RecorderObject{rings, path, options};
            },
            "rings"_a, "path"_a, nb::kw_only(), "overwrite"_a = false, "frames"_a = nb::none(),
            "wait"_a = nb::none(), "reconnect"_a = false, "reconnect_after_end"_a = false,
            "split"_a = nb::none(), "keep"_a = nb::none(), "before"_a = 0.0, "after"_a = 0.0,
            "memory"_a = nb::none(),
            "rings: a list of Cameras, Rings, Readers or sockets' paths; or a dict of them by "
            "topic.\n"
            "path: the file. With `split`, `before` or `after`, it is a folder.\n"
            "frames: stop after this many of each ring.\n"
            "wait, reconnect, reconnect_after_end: as for a Reader, for the rings given by path.\n"
            "split: start a new file at a size, such as '1G', or a time, such as '60s'.\n"
            "keep: delete all but this many of the newest files.\n"
            "before, after: record only these seconds around each trigger().\n"
            "memory: the most for the frames of `before`.")
        .def(
            "trigger",
            [](const RecorderObject &self) {
                self.warn_of_notes();
                return Path{self.get().trigger()};
            },
            "Starts a clip, or makes the current one longer. Returns the file that will hold it.")
        .def("wait", &RecorderObject::wait, "timeout"_a = nb::none(),
             "Waits until the rings have ended and the file is closed. False after `timeout` "
             "seconds.")
        .def(
            "stats", [](const RecorderObject &self) { return self.get().stats().rings; },
            "Each ring's counts so far.")
        .def_prop_ro(
            "path", [](const RecorderObject &self) { return Path{self.get().stats().file}; },
            "The newest file, or the folder if it has none yet.")
        .def_ro("closed", &RecorderObject::closed)
        .def(
            "close", [](RecorderObject &self) { self.close(false); },
            "Records what has been published, and the rest of a clip, and closes the file.\n\n"
            "Raises Error if a ring or the disk has failed.")
        .def("__enter__", [](nb::handle_t<RecorderObject> self) { return self; })
        .def(
            "__exit__",
            [](RecorderObject &self, nb::handle /*kind*/, nb::handle exception,
               nb::handle /*traceback*/) {
                try {
                    self.close(!exception.is_none());
                } catch (const Error &error) { // it must not hide the block's own exception
                    exception.is_none() ? throw : warn(error.what());
                }
            },
            nb::arg().none(), nb::arg().none(), nb::arg().none());
}

void bind_recorded_frame(nb::module_ &module) {
    using Frame = RecordedFrame;
    nb::class_<Frame> type{
        module, "RecordedFrame",
        "A frame from a file. It has a Frame's attributes, and a Converter takes it."};
    type.def_prop_ro(
            "host",
            [](const Frame &self) { return HostView{std::make_shared<RecordedLease>(self)}; },
            nb::rv_policy::move, "A read-only view of the bytes in use.")
        .def_prop_ro(
            "format", [](const Frame &self) { return self.format(); }, nb::rv_policy::move)
        .def_prop_ro("meta",
                     [](const Frame &self) {
                         return nb::bytes{self.meta().data(), self.meta().size()};
                     })
        .def_prop_ro("sequence", &Frame::sequence)
        .def_prop_ro("timestamp_ns", &Frame::timestamp_ns)
        .def_prop_ro("bytes_used", &Frame::bytes_used)
        .def_prop_ro("damaged", &Frame::damaged)
        .def_prop_ro("bottom_field", &Frame::bottom_field)
        .def_prop_ro("dropped", &Frame::dropped)
        .def_prop_ro("lost_at_source", &Frame::lost_at_source)
        .def_prop_ro("lost_to_stall", &Frame::lost_to_stall)
        .def_prop_ro("log_time_ns", &Frame::log_time_ns,
                     "When it was captured, on the clock of time.time_ns().")
        .def_prop_ro(
            "problem", [](const Frame &self) { return decode(self.problem()); },
            "What is wrong with it in the file, which makes it damaged; or ''.");
    def_repr(type, {"sequence", "timestamp_ns", "bytes_used", "damaged"});
}

RecordedFrame frame_at(const RecordedFrames &frames, int64_t index) {
    const auto count = static_cast<int64_t>(frames.size());
    if (index < -count || index >= count) {
        throw nb::index_error(
            ("there is no frame " + std::to_string(index) + " of " + std::to_string(count))
                .c_str());
    }
    return without_gil(
        [&] { return frames[static_cast<size_t>(index < 0 ? index + count : index)]; });
}

} // namespace

void bind_recording(nb::module_ &module) {
    bind_recorder(module);
    bind_recorded_frame(module);

    nb::class_<RecordedFrames>{
        module, "RecordedFrames",
        "One topic's frames, in the order of their capture. Each is read when it is asked for."}
        .def("__len__", &RecordedFrames::size)
        .def("__getitem__", frame_at, "index"_a)
        .def(
            "__getitem__",
            [](const RecordedFrames &self, const nb::slice &slice) {
                const auto [start, stop, step, count] = slice.compute(self.size());
                std::vector<RecordedFrame> frames;
                for (size_t i = 0; i < count; ++i) {
                    frames.push_back(frame_at(self, start + static_cast<int64_t>(i) * step));
                }
                return frames;
            },
            "index"_a)
        .def(
            "__iter__",
            [](nb::handle_t<RecordedFrames> self) { return nb::steal(PySeqIter_New(self.ptr())); },
            nb::sig("def __iter__(self) -> collections.abc.Iterator[RecordedFrame]"))
        .def_prop_ro(
            "format",
            [](const RecordedFrames &self) { return without_gil([&] { return self.format(); }); },
            nb::rv_policy::move, "The first frame's.")
        .def("at", &RecordedFrames::at, "timestamp_ns"_a, nb::call_guard<Unlocked>{},
             "The frame whose timestamp_ns is nearest.");

    nb::class_<Recording>{module, "Recording",
                          "An MCAP file, or a folder of them, that gpubuf or rosbag2 wrote."}
        .def(
            "__init__",
            [](Recording *self, const Path &path) {
                Recording opened = without_gil([&] { return Recording{path}; });
                warn(opened.problem());
                new (self) Recording{std::move(opened)};
            },
            "path"_a, "It warns if damage hides some frames.")
        .def_prop_ro(
            "topics",
            [](const Recording &self) {
                nb::typed<nb::list, nb::str> names;
                for (const std::string &name : self.topics()) {
                    names.append(decode(name));
                }
                return names;
            },
            "Those that have frames, in the file's order.")
        .def(
            "__getitem__",
            [](const Recording &self, const std::string &topic) {
                try {
                    return self[topic];
                } catch (const Error &error) {
                    if (error.code() == GPUBUF_ERROR_UNSUPPORTED) {
                        throw;
                    }
                    throw nb::key_error(error.what());
                }
            },
            "topic"_a)
        .def(
            "__contains__",
            [](const Recording &self, const std::string &topic) {
                return std::ranges::count(self.topics(), topic) != 0;
            },
            "topic"_a)
        .def(
            "__iter__", [](nb::handle_t<Recording> self) { return nb::iter(self.attr("topics")); },
            nb::sig("def __iter__(self) -> collections.abc.Iterator[str]"));
}

} // namespace gpubuf::python

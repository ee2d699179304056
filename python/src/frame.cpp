// SPDX-License-Identifier: MIT
#include "frame.hpp"

#include "abi/handles.hpp"

#include <map>

namespace gpubuf::python {

bool HeldFrame::release() const {
    const auto call = [this] { return gpubuf_reader_release(reader, &frame); };
    return (streams.empty() ? call() : without_gil(call)) != GPUBUF_ERROR_INVALID;
}

void HeldFrame::release_blocking() const {
    without_gil([this] { gpubuf_reader_release_blocking(reader, &frame); });
}

class FrameLease final : public GpuLease {
public:
    FrameLease(std::shared_ptr<ReaderState> state, const gpubuf_frame &frame) noexcept
        : GpuLease{std::max(state->info.gpu, state->gpu)}, state_{std::move(state)},
          held_{state_->reader->handle(), frame} {}

    ~FrameLease() override { state_->overdue.release(std::move(held_)); }

    [[nodiscard]] Region region() const override {
        const Format &format = *held_.frame.format;
        return {.host = held_.frame.host,
                .size = static_cast<size_t>(held_.frame.bytes_used),
                .read_only = true,
                .planes = {held_.frame.planes, format.plane_count},
                .format = &format};
    }

    const void *tie(const ForeignStream &stream, int gpu) override {
        const void *device = without_gil([&, frame = held_.frame] {
            return detail::get<const void *>(gpubuf_reader_tie, held_.reader, &frame, stream.handle,
                                             gpu);
        });
        remember(held_.streams, stream);
        return device;
    }

    [[nodiscard]] DeviceView upload_on(const ForeignStream &stream) const {
        return upload(region(), stream, state_->spare_blocks,
                      [&, frame = held_.frame](Scratch &scratch) {
                          void *data = detail::get<void *>(gpubuf_reader_upload, held_.reader,
                                                           &frame, scratch.handle(), stream.handle);
                          return Filled{data, {.fate = fate(), .whole = true}};
                      });
    }

    [[nodiscard]] const gpubuf_frame &frame() const noexcept { return held_.frame; }

    // The library's own waits would miss Ctrl-C. So if the writer pauses, this waits, and starts
    // again.
    int convert(const Converter &converter, const Array &out, const Array *boxes) {
        const auto attempt = [&] {
            return without_gil([&, frame = held_.frame] {
                constexpr int64_t patience_ns = 100'000'000;
                const gpubuf_converter_input input{held_.reader, &frame, nullptr, boxes,
                                                   patience_ns};
                return gpubuf_convert_from(converter.handle(), &input, &out);
            });
        };
        if ((held_.frame.flags & GPUBUF_FRAME_ARRIVING) != 0) {
            wait(1, std::nullopt);
        }
        int status = attempt();
        if (status == GPUBUF_ERROR_TIMEOUT) {
            wait(std::nullopt, std::nullopt);
            status = attempt();
        }
        const bool has_ended = status == GPUBUF_OK || status == GPUBUF_ERROR_INCOMPLETE;
        return has_ended ? wait(std::nullopt, std::nullopt) : status;
    }

    void convert(const Converter &converter, const Array &out, const Array *boxes,
                 const ForeignStream &stream) {
        remember(held_.streams, stream);
        without_gil([&, frame = held_.frame] {
            const gpubuf_converter_input input{held_.reader, &frame, nullptr, boxes, 0};
            detail::check(gpubuf_convert_from_on(converter.handle(), &input, &out, stream.handle,
                                                 stream.gpu));
        });
    }

    [[nodiscard]] uint64_t arrived() const {
        return without_gil([frame = held_.frame, this] {
            return detail::get<uint64_t>(gpubuf_reader_arrived, held_.reader, &frame);
        });
    }

    /// With no `bytes`, until the frame is published. It updates frame() even if it fails.
    int wait(std::optional<uint64_t> bytes, std::optional<double> timeout) {
        gpubuf_frame frame = held_.frame; // other threads read the original
        const auto attempt = [&](std::chrono::nanoseconds time) {
            return bytes ? gpubuf_reader_wait_bytes(held_.reader, &frame, *bytes,
                                                    detail::timeout_ns(time))
                         : gpubuf_reader_wait_published(held_.reader, &frame,
                                                        detail::timeout_ns(time));
        };
        const int status =
            wait_for(timeout, attempt, [](int result) { return result != GPUBUF_ERROR_TIMEOUT; });
        if (!bytes) {
            held_.frame = frame;
        }
        return status;
    }

    // The streams that use a view of `stream` wait too, and so their results share a cut's mark.
    void wait_on(const ForeignStream &stream, uint64_t bytes) {
        queue_wait(stream, bytes);
        uint64_t &most = awaited_[stream.handle];
        most = std::max(most, bytes);
        for (const auto &[leader, follower] : std::vector{followers_}) {
            if (leader == stream.handle) {
                queue_wait(follower, bytes);
            }
        }
    }

    void follow(const ForeignStream &leader, const ForeignStream &follower) override {
        GpuLease::follow(leader, follower);
        if (std::ranges::none_of(followers_, [&](const auto &known) {
                return known.first == leader.handle && known.second.handle == follower.handle;
            })) {
            followers_.emplace_back(leader.handle, follower);
        }
    }

    [[nodiscard]] impl::Input input_of(Stream stream) const override {
        const auto found = awaited_.find(stream);
        return found != awaited_.end() ? impl::Input{fate(), found->second} : impl::Input{};
    }

private:
    [[nodiscard]] std::shared_ptr<const impl::Fate> fate() const {
        return impl::session_of(held_.reader, &held_.frame)
            ->holds()
            .arrivals()
            .fate_of(held_.frame);
    }

    void queue_wait(const ForeignStream &stream, uint64_t bytes) {
        remember(held_.streams, stream);
        without_gil([&, frame = held_.frame] {
            detail::check(
                gpubuf_reader_wait_on(held_.reader, &frame, stream.handle, stream.gpu, bytes));
        });
    }

    std::shared_ptr<ReaderState> state_;
    HeldFrame held_;
    std::map<Stream, uint64_t> awaited_;
    std::vector<std::pair<Stream, ForeignStream>> followers_;
};

namespace {

std::shared_ptr<FrameLease> lease_of(const std::shared_ptr<ReaderState> &state,
                                     const gpubuf_frame &frame) {
    if (frame.epoch != state->epoch) {
        state->format = std::make_shared<const Format>(*frame.format);
        state->info = BufferView{frame.buffer}.info();
        state->epoch = frame.epoch;
    }
    return std::make_shared<FrameLease>(state, frame);
}

void def_following(nb::class_<FrameObject> &type) {
    type.def_prop_ro(
            "arrived", [](const FrameObject &self) { return self.get()->arrived(); },
            "The bytes at the start of the frame that are final. An early reader may use only "
            "those.")
        .def(
            "wait",
            [](FrameObject &self, std::optional<int64_t> nbytes, std::optional<double> timeout) {
                const auto lease = self.get();
                const int status = lease->wait(
                    nbytes ? std::optional{natural(*nbytes, "nbytes")} : std::nullopt, timeout);
                self.describe(lease->frame());
                detail::check(status);
            },
            "nbytes"_a = nb::none(), "timeout"_a = nb::none(),
            "Waits until the first `nbytes` are final, or with none until the frame is "
            "published.\n\n"
            "Only then are an early frame's sequence, meta, damaged and bytes_used final.\n"
            "Raises Error if that will never happen or the frame turns out damaged, and Timeout\n"
            "after `timeout` seconds.")
        .def(
            "confirm",
            [](FrameObject &self, std::optional<double> timeout) {
                const auto lease = self.get();
                const int status = lease->wait(std::nullopt, timeout);
                self.describe(lease->frame());
                detail::check(status != GPUBUF_ERROR_INCOMPLETE ? status : GPUBUF_OK);
                return status == GPUBUF_OK;
            },
            "timeout"_a = nb::none(),
            "Waits until the frame is published, as wait() does. False if it is cut or damaged.")
        .def(
            "wait_on",
            [](const FrameObject &self, nb::handle stream, int64_t nbytes,
               std::optional<int64_t> gpu) {
                const auto lease = self.get();
                lease->wait_on(stream_on(stream, gpu, lease->default_gpu()),
                               natural(nbytes, "nbytes"));
            },
            "stream"_a.none(), "nbytes"_a, nb::kw_only(), "gpu"_a = nb::none(),
            "Makes later work on `stream` wait until the first `nbytes` are final.\n\n"
            "If they never will be, that work still runs, and what the stream then publishes\n"
            "arrives as damaged.");
}

} // namespace

FrameObject::FrameObject(const std::shared_ptr<ReaderState> &state, const gpubuf_frame &frame)
    : Closable{"frame", lease_of(state, frame)}, gpubuf_frame{}, own_format{state->format} {
    describe(frame);
}

void FrameObject::describe(const gpubuf_frame &frame) {
    static_cast<gpubuf_frame &>(*this) = frame;
    const auto *first = static_cast<const char *>(frame.meta);
    meta_bytes.assign(first, first + frame.meta_size);
}

void FrameObject::convert(const Converter &converter, const Array &out, const Array *boxes,
                          const std::optional<ForeignStream> &stream) {
    const auto lease = get();
    if (stream) {
        lease->convert(converter, out, boxes, *stream);
    } else {
        const int status = lease->convert(converter, out, boxes);
        describe(lease->frame());
        detail::check(status);
    }
}

void bind_frame(nb::module_ &module) {
    nb::class_<FrameObject> type{
        module, "Frame", "A frame, which stays unchanged while it or any view of it lives."};
    def_host(type, "A read-only view for the CPU, of the bytes in use.");
    def_on(type, "A read-only view for kernels on `stream`. Ties the slot to that stream.\n\n"
                 "`stream` is PyTorch's, CuPy's, a handle, or None for the default stream.\n"
                 "`gpu` is needed only for None or a handle, on another GPU than the reader's.");
    type.def(
        "upload",
        [](const FrameObject &self, nb::handle stream, std::optional<int64_t> gpu) {
            const auto lease = self.get();
            return lease->upload_on(stream_on(stream, gpu, lease->default_gpu()));
        },
        "stream"_a.none(), nb::kw_only(), "gpu"_a = nb::none(),
        "A writable copy in device memory, made on `stream`, for kernels that read it many "
        "times.\n\n"
        "The slot waits only for the copy. The view does not keep the frame.");
    def_following(type);
    type.def_prop_ro("meta", &FrameObject::meta_copy,
                     "The bytes that the writer published with the frame, or b''.");
    type.def_ro("sequence", &FrameObject::sequence, "Counts the ring's published frames from 0.")
        .def_ro("epoch", &FrameObject::epoch,
                "0 for the reader's first ring, and higher each time that it reconnects.")
        .def_prop_ro(
            "format", [](const FrameObject &self) { return *self.own_format; }, nb::rv_policy::move,
            "That of this frame's ring.")
        .def_ro("timestamp_ns", &FrameObject::timestamp_ns,
                "The writer's. A camera's is on the clock of time.monotonic_ns().")
        .def_ro("bytes_used", &FrameObject::bytes_used)
        .def_prop_ro("damaged", has_flag<FrameObject>(GPUBUF_FRAME_DAMAGED),
                     "The source says that the contents may be wrong.")
        .def_prop_ro("bottom_field", has_flag<FrameObject>(GPUBUF_FRAME_BOTTOM_FIELD),
                     "In a format whose field_order is 'alternate': this is a bottom field.")
        .def_ro("dropped", &FrameObject::dropped,
                "Frames before this that were damaged, or that the reader was too late for.")
        .def_ro("lost_at_source", &FrameObject::lost_at_source, "And those that the camera lost.")
        .def_ro("lost_to_stall", &FrameObject::lost_to_stall,
                "And those never captured, because readers held the slots.")
        .def_ro("slot_index", &FrameObject::slot_index);
    def_closing(type,
                "Gives the slot back once no view is left, and its streams have got that far.");
    def_repr(type, {"sequence", "timestamp_ns", "bytes_used", "damaged", "closed"});
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "context.hpp"
#include "frame.hpp"
#include "source.hpp"
#include "view.hpp"

namespace gpubuf::python {
namespace {

/// What the slots' leases share.
struct WriterState {
    std::shared_ptr<Ring> ring;
    int gpu;
    Format format = ring->format();
    BufferView buffer = ring->buffer();
    std::shared_ptr<Reader> keeper{}; // has the buffer once the ring is closed
};

class WriterLease final : public GpuLease {
public:
    WriterLease(std::shared_ptr<WriterState> state, const gpubuf_slot &slot) noexcept
        : GpuLease{state->gpu}, state_{std::move(state)}, slot_{slot} {}

    ~WriterLease() override {
        if (const auto ring = state_->ring; ring && acquired_) {
            call([&] { gpubuf_ring_release(ring->handle(), slot_.index); });
        }
    }

    [[nodiscard]] Region region() const override {
        const Format &format = state_->format;
        return {.host = slot_.host,
                .size = slot_.size,
                .planes = {format.planes, format.plane_count},
                .format = &format};
    }

    // A closed ring reuses no slot, and its buffer waits for each context that device() is called
    // in.
    const void *tie(const ForeignStream &stream, int gpu) override {
        const auto ring = state_->ring;
        if (!ring) {
            return on_stream(stream.handle, gpu, [&](const cuda::Context & /*context*/) {
                return state_->buffer.device<std::byte>(gpu) + slot_.offset;
            });
        }
        remember(streams_, stream); // first, since another thread may publish meanwhile
        return without_gil([&] {
            return detail::get<void *>(gpubuf_ring_tie, ring->handle(), slot_.index, stream.handle,
                                       gpu);
        });
    }

    /// With `has_views` the slot stays acquired, so that they never show a later frame.
    void publish(const PublishOptions &options, bool has_views) {
        const auto ring = open_ring();
        call([&] {
            detail::publish(ring->handle(), slot_.index, options,
                            has_views ? GPUBUF_PUBLISH_KEEP : 0);
        });
        acquired_ = has_views;
    }

    void disown() noexcept { acquired_ = false; }

    void abandon() const noexcept {
        if (state_->ring) {
            gpubuf_ring_abandon(state_->ring->handle(), slot_.index);
        }
    }

    [[nodiscard]] std::shared_ptr<Ring> open_ring() const {
        if (!state_->ring) {
            throw Error{GPUBUF_END, "the ring has ended"};
        }
        return state_->ring;
    }

private:
    // Only CUDA's calls can take long.
    template <class Call> void call(Call work) const {
        streams_.empty() ? work() : without_gil(work);
    }

    std::shared_ptr<WriterState> state_;
    gpubuf_slot slot_;
    std::vector<ForeignStream> streams_;
    bool acquired_ = true;
};

struct SlotViewObject : Closable<WriterLease> {
    size_t index;
};

struct RingSlotObject : Closable<WriterLease> {
    RingSlotObject(std::shared_ptr<WriterLease> lease, size_t slot)
        : Closable{"slot", std::move(lease)}, index{slot} {}
    RingSlotObject(RingSlotObject &&) noexcept = default;
    RingSlotObject &operator=(RingSlotObject &&) noexcept = default;
    ~RingSlotObject() { close(); }

    // Arrays can keep the slot for long, and early readers must not wait for them.
    void close() noexcept {
        if (!closed()) {
            get()->abandon();
            Closable::close();
        }
    }

    // Closed first, so that no other thread makes a view while this one is without the GIL.
    void publish(const PublishOptions &options) {
        const auto lease = get();
        Closable::close();
        try {
            lease->publish(options, lease.use_count() > 1);
        } catch (const Error &) {
            *this = {lease, index};
            throw;
        }
    }

    SlotViewObject keep_acquired() {
        const auto lease = get();
        detail::check(gpubuf_ring_queue(lease->open_ring()->handle(), index));
        lease->disown();
        Closable::close();
        return {{"slot", lease}, index};
    }

    size_t index;
};

/// The bytes of any object that has the buffer protocol, in C order.
nb::bytes bytes_of(nb::handle meta) {
    if (PyObject_CheckBuffer(meta.ptr()) == 0) {
        throw nb::type_error(
            "meta must be bytes, or have the buffer protocol; use struct.pack() or "
            "str.encode()");
    }
    PyObject *bytes = PyBytes_FromObject(meta.ptr());
    if (bytes == nullptr) {
        throw nb::python_error();
    }
    return nb::steal<nb::bytes>(bytes);
}

class RingObject : public Closable<Ring> {
public:
    RingObject(const Format &format, int64_t slot_count, int64_t meta_size, bool in_order,
               std::optional<double> stall_timeout, bool live, const MemoryOptions &memory)
        : Closable{"ring",
                   make_blocking(
                       [format, count = natural<size_t>(slot_count, "slot_count"), memory,
                        options = RingOptions{natural<size_t>(meta_size, "meta_size"), in_order,
                                              stall_timeout_of(stall_timeout), live}] {
                           return Ring{format, count, memory, options};
                       })},
          gpu{memory.gpu}, state_{new WriterState{get(), gpu}} {}

    RingObject(const RingObject &) = delete;
    RingObject &operator=(const RingObject &) = delete;

    ~RingObject() { close(); }

    [[nodiscard]] RingSlotObject acquire(std::optional<double> timeout) const {
        const auto ring = get();
        const auto state = state_;
        gpubuf_slot slot{};
        const auto attempt = [&](std::chrono::nanoseconds time) {
            return gpubuf_ring_acquire(ring->handle(), detail::timeout_ns(time), &slot);
        };
        detail::check(
            wait_for(timeout, attempt, [](int status) { return status != GPUBUF_ERROR_TIMEOUT; }));
        require_open();
        return {std::make_shared<WriterLease>(state, slot), slot.index};
    }

    [[nodiscard]] std::vector<SlotViewObject> slots() const {
        std::vector<SlotViewObject> all;
        for (const auto ring = get(); all.size() < ring->stats().slot_count;) {
            const auto slot =
                detail::get<gpubuf_slot>(gpubuf_ring_get_slot, ring->handle(), all.size());
            all.push_back({{"slot", std::make_shared<WriterLease>(state_, slot)}, slot.index});
            all.back().get()->disown();
        }
        return all;
    }

    /// The socket goes now even if views remain: a reader keeps the memory without the ring.
    void close() noexcept {
        if (closed()) {
            return;
        }
        const auto ring = get();
        const auto state = std::exchange(state_, nullptr);
        Closable::close();
        if (!origin.forked()) {
            impl::owned(ring->handle()).end_unless_ended();
        }
        try {
            if (state.use_count() > 1) {
                state->keeper = own_blocking(new Reader{ring->reader()});
            }
            state->ring.reset();
        } catch (const std::exception &) {
            // The ring is full of readers, or this is a forked child. The views keep the ring
            // itself.
        }
    }

    const int gpu;
    impl::Origin origin;

private:
    std::shared_ptr<WriterState> state_;
};

/// Defines publish() with `Args`, and then the options as keywords.
template <class... Args, class T, class Publish, class... Names>
void def_publish(nb::class_<T> &type, Publish publish, const char *doc, const Names &...names) {
    type.def(
        "publish",
        [publish](T &self, Args... args, const FrameObject *like,
                  std::optional<int64_t> timestamp_ns, std::optional<int64_t> bytes_used,
                  bool damaged, int64_t lost_at_source, int64_t lost_to_stall, bool empty,
                  nb::handle meta, bool bottom_field) {
            // Copies, since the frame may be closed, or be described anew by another thread.
            gpubuf_frame source = like != nullptr ? gpubuf_frame{*like} : gpubuf_frame{};
            const std::string inherited = like != nullptr ? like->meta_bytes : "";
            source.meta = inherited.data();
            const nb::bytes bytes = meta.is_none() ? nb::bytes{""} : bytes_of(meta);
            publish(self,
                    {.like = like != nullptr ? Like{source} : Like{},
                     .timestamp_ns = timestamp_ns.value_or(GPUBUF_TIMESTAMP_NOW),
                     .bytes_used = bytes_used ? natural(*bytes_used, "bytes_used") : all_bytes,
                     .damaged = damaged,
                     .lost_at_source = natural(lost_at_source, "lost_at_source"),
                     .lost_to_stall = natural(lost_to_stall, "lost_to_stall"),
                     .empty = empty,
                     .meta = std::as_bytes(
                         std::span{meta.is_none() ? nullptr : bytes.c_str(), bytes.size()}),
                     .bottom_field = bottom_field},
                    args...);
        },
        names..., nb::kw_only(), "like"_a = nb::none(), "timestamp_ns"_a = nb::none(),
        "bytes_used"_a = nb::none(), "damaged"_a = false, "lost_at_source"_a = 0,
        "lost_to_stall"_a = 0, "empty"_a = false, "meta"_a = nb::none(), "bottom_field"_a = false,
        doc);
}

void bind_slot_view(nb::module_ &module) {
    nb::class_<SlotViewObject> type{
        module, "SlotView", "Where a slot is. It keeps the memory, but does not hold the slot."};
    def_host(type, "A writable view for the CPU, or for an SDK that takes a buffer.");
    type.def_ro("index", &SlotViewObject::index)
        .def_prop_ro("address",
                     [](const SlotViewObject &self) {
                         return reinterpret_cast<uintptr_t>(
                             detail::host_address(self.get()->region().host));
                     })
        .def_prop_ro("nbytes",
                     [](const SlotViewObject &self) { return self.get()->region().size; });
}

void bind_ring_slot(nb::module_ &module) {
    nb::class_<RingSlotObject> type{module, "RingSlot", "A slot that the writer fills."};
    def_host(type, "A writable view for the CPU. Do not write through it after publish().");
    def_on(type, "A writable view for kernels on `stream`. Ties the slot to that stream, so that\n"
                 "readers get the frame only after the work queued there before publish().");
    type.def_ro("index", &RingSlotObject::index)
        .def(
            "begin",
            [](const RingSlotObject &self, std::optional<int64_t> timestamp_ns) {
                detail::check(gpubuf_ring_begin(self.get()->open_ring()->handle(), self.index,
                                                timestamp_ns.value_or(GPUBUF_TIMESTAMP_NOW)));
            },
            "timestamp_ns"_a = nb::none(),
            "Gives the frame to the early readers now. If it is never published, it is abandoned.")
        .def(
            "advance",
            [](const RingSlotObject &self, int64_t nbytes) {
                detail::check(gpubuf_ring_advance(self.get()->open_ring()->handle(), self.index,
                                                  natural(nbytes, "nbytes")));
            },
            "nbytes"_a, "Tells the early readers that the first `nbytes` are final.")
        .def_prop_ro(
            "progress_offset",
            [](const RingSlotObject &self) {
                return detail::get<size_t>(gpubuf_ring_get_progress_offset,
                                           self.get()->open_ring()->handle(), self.index);
            },
            "Of the little-endian 32-bit count that advance() writes, in the ring's buffer.")
        .def("keep_acquired", &RingSlotObject::keep_acquired,
             "Closes this object, but leaves the slot acquired, for an SDK to fill. Publish it "
             "later\n"
             "by passing its address to Ring.publish().");
    def_publish<>(
        type, [](RingSlotObject &self, const PublishOptions &options) { self.publish(options); },
        "Hands the frame to the readers, once its streams have written it, and closes the slot.\n\n"
        "It does not wait. `meta` is bytes that go with the frame, up to the ring's meta_size.\n"
        "`like` is the frame that it was made from, whose timestamp, damage, losses and metadata\n"
        "it takes. The timestamp is otherwise time.monotonic_ns(), and `bytes_used` all of it.\n"
        "A picture whose bytes end inside its planes arrives as damaged.");
    def_closing(type,
                "Gives the slot back unpublished, once no view is left and its streams are done.\n"
                "A frame that has begun is abandoned at once.");
}

void bind_ring_stats(nb::module_ &module) {
    nb::class_<RingStats> type{module, "RingStats", "A ring's counts, since it was made."};
    type.def_ro("readers", &RingStats::readers)
        .def_ro("slot_count", &RingStats::slot_count)
        .def_ro("slots_in_use", &RingStats::slots_in_use, "Held or awaited by a reader.")
        .def_ro("published", &RingStats::published)
        .def_ro("lost_at_source", &RingStats::lost_at_source)
        .def_ro("lost_to_stall", &RingStats::lost_to_stall);
    def_repr(type, {"readers", "slot_count", "slots_in_use", "published", "lost_at_source",
                    "lost_to_stall"});
}

} // namespace

void bind_ring(nb::module_ &module) {
    bind_slot_view(module);
    bind_ring_slot(module);
    bind_ring_stats(module);

    nb::class_<RingObject> type{module, "Ring", "Frames in order, for readers in any process."};
    def_allocating_init<const Format &, int64_t, int64_t, bool, std::optional<double>, bool>(
        type,
        "meta_size: the most bytes of metadata for one frame, up to 65,536.\n"
        "in_order: acquire() gives slots 0, 1, 2, ... in turn, and waits for the next one.\n"
        "stall_timeout: seconds after which a reader that keeps the writer waiting loses its "
        "unread\n"
        "frames. With None, the writer waits.\n"
        "live: the source cannot wait, so acquire() takes back the oldest frame that no reader\n"
        "holds, and only the readers that had not read it lose it.\n"
        "The other keywords are those of Buffer.",
        "format"_a, "slot_count"_a, nb::kw_only(), "meta_size"_a = 0, "in_order"_a = false,
        "stall_timeout"_a = nb::none(), "live"_a = false);
    def_source(type);
    type.def("acquire", &RingObject::acquire, "timeout"_a = nb::none(),
             "Waits for a slot that no reader or view has. Raises Timeout after `timeout` seconds.")
        .def("slots", &RingObject::slots, "Every slot, acquired or not, to register with an SDK.");
    def_publish<int64_t>(
        type,
        [](RingObject &self, const PublishOptions &options, int64_t address) {
            const auto ring = self.get();
            without_gil([&] { ring->publish(reinterpret_cast<const void *>(address), options); });
        },
        "Publishes the slot that has this address in it, after keep_acquired().\n\n"
        "The keywords are those of RingSlot.publish().",
        "address"_a);
    def_closing(type,
                "Ends the stream: with an error, if an exception is in flight or being handled.\n\n"
                "Readers and views keep the memory.",
                leave_source<RingObject>);
}

} // namespace gpubuf::python

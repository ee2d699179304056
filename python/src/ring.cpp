// SPDX-License-Identifier: MIT
#include "source.hpp"
#include "view.hpp"

namespace gpubuf::python {
namespace {

/// What the slots' leases share. An array may outlive its slot's publish, and must not then show a
/// later frame: if the ring offers such a slot again, it is parked until the array has gone.
struct WriterState {
    enum class Use : uint8_t { none, acquired, published, parked };

    Format format;
    std::vector<Use> uses;
    std::shared_ptr<Ring> ring;
    std::shared_ptr<Reader> keeper{}; // has the memory once the ring is closed
};

using Use = WriterState::Use;

class WriterLease final : public Lease {
public:
    WriterLease(std::shared_ptr<WriterState> state, const gpubuf_slot &slot) noexcept
        : state_{std::move(state)}, slot_{slot} {
        use() = Use::acquired;
    }

    ~WriterLease() override {
        if (std::exchange(use(), Use::none) != Use::published && state_->ring) {
            gpubuf_ring_release(state_->ring->handle(), slot_.index);
        }
    }

    [[nodiscard]] Region region() const override {
        const Format &format = state_->format;
        return {
            .host = slot_.host, .size = slot_.size, .planes = {format.planes, format.plane_count}};
    }

    void publish(const PublishOptions &options) {
        if (!state_->ring) {
            throw Error{GPUBUF_END, "the ring has ended"};
        }
        state_->ring->publish(slot_.host, options);
        use() = Use::published;
    }

private:
    Use &use() noexcept { return state_->uses[slot_.index]; }

    std::shared_ptr<WriterState> state_;
    gpubuf_slot slot_;
};

struct RingSlotObject : Closable<WriterLease> {
    size_t index;
};

class RingObject : public Closable<Ring> {
public:
    RingObject(const Format &format, int64_t slot_count, const MemoryOptions &options)
        : Closable{"ring", make_blocking([format, count = natural<size_t>(slot_count, "slot_count"),
                                          options] {
                       return Ring{format, count, options};
                   })},
          gpu{options.gpu}, state_{new WriterState{format, std::vector<Use>(slot_count), get()}} {}

    RingObject(const RingObject &) = delete;
    RingObject &operator=(const RingObject &) = delete;

    ~RingObject() {
        if (!closed() && end_if_dropped_by_failure(
                             ring(), [handle = get()->handle()] { gpubuf_ring_destroy(handle); })) {
            leak();
        }
        close();
    }

    [[nodiscard]] const gpubuf_ring *ring() const { return get()->handle(); }

    [[nodiscard]] RingSlotObject acquire(std::optional<double> timeout) const {
        const auto ring = get();
        const auto state = state_;
        gpubuf_slot slot{};
        const auto attempt = [&](std::chrono::nanoseconds time) {
            return gpubuf_ring_acquire(ring->handle(), detail::timeout_ns(time), &slot);
        };
        detail::check(wait_for("slot of the ring", timeout, attempt, [&](int &status) {
            while (status == GPUBUF_OK && state->uses[slot.index] == Use::published) {
                state->uses[slot.index] = Use::parked;
                status = attempt({});
            }
            return status != GPUBUF_ERROR_TIMEOUT;
        }));
        require_open();
        return {{"slot", std::make_shared<WriterLease>(state, slot)}, slot.index};
    }

    /// The socket goes now even if views remain: a reader keeps the memory without the ring.
    void close() noexcept {
        if (closed()) {
            return;
        }
        const auto ring = get();
        const auto state = std::exchange(state_, nullptr);
        Closable::close();
        gpubuf_ring_end(ring->handle(), GPUBUF_OK, nullptr);
        try {
            if (state.use_count() > 1) {
                state->keeper = own_blocking(new Reader{ring->reader()});
            }
            state->ring.reset();
        } catch (const std::exception &) {
            // The ring is full of readers, or this is a forked child. The views keep the ring itself.
        }
    }

    const int gpu;

private:
    std::shared_ptr<WriterState> state_;
};

void bind_ring_slot(nb::module_ &module) {
    nb::class_<RingSlotObject> type{module, "RingSlot", "A slot that the writer fills."};
    def_host(type, "A writable view for the CPU. Do not write through it after publish().");
    type.def_ro("index", &RingSlotObject::index)
        .def(
            "publish",
            [](RingSlotObject &self, int64_t timestamp_ns, int64_t bytes_used, bool damaged,
               int64_t lost_at_source, int64_t lost_to_stall, bool empty) {
                self.get()->publish({.timestamp_ns = timestamp_ns,
                                     .bytes_used = natural(bytes_used, "bytes_used"),
                                     .damaged = damaged,
                                     .lost_at_source = natural(lost_at_source, "lost_at_source"),
                                     .lost_to_stall = natural(lost_to_stall, "lost_to_stall"),
                                     .empty = empty});
                self.close();
            },
            nb::kw_only(), "timestamp_ns"_a = 0, "bytes_used"_a = 0, "damaged"_a = false,
            "lost_at_source"_a = 0, "lost_to_stall"_a = 0, "empty"_a = false,
            "Hands the frame to the readers at once, and closes the slot.\n\n"
            "A `bytes_used` of 0 is the whole frame, and `empty` publishes one with no bytes.\n"
            "A picture whose bytes end inside its planes arrives as damaged.");
    def_closing(type, "Gives the slot back unpublished, once no view is left.");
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
    bind_ring_slot(module);
    bind_ring_stats(module);

    nb::class_<RingObject> type{module, "Ring", "Frames in order, for readers in any process."};
    def_allocating_init<const Format &, int64_t>(type, "The keywords are those of Buffer.",
                                                 "format"_a, "slot_count"_a, nb::kw_only());
    def_source(type);
    type.def("acquire", &RingObject::acquire, "timeout"_a = nb::none(),
             "Waits for a slot that no reader or view has. Raises Timeout after `timeout` seconds.")
        .def(
            "end",
            [](const RingObject &self, const std::optional<std::string> &error) {
                error ? self.get()->end({GPUBUF_ERROR_SYSTEM, text_of(*error, "error")})
                      : self.get()->end();
            },
            "error"_a = nb::none(),
            "Ends the stream. After their pending frames, readers stop, or raise `error`.");
    def_closing(type, "Ends the stream. Readers and views keep the memory.",
                leave_source<RingObject>);
}

} // namespace gpubuf::python

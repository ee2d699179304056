// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "overdue.hpp"
#include "view.hpp"

namespace gpubuf::python {
namespace {

struct FencedSlot {
    // The library's own release would wait for the GPU during a capture.
    [[nodiscard]] bool release() const {
        return without_gil([this] {
            if (impl::object(pool).is_captured(index)) {
                return false;
            }
            gpubuf_pool_release(pool, index);
            return true;
        });
    }

    void release_blocking() const {
        without_gil([this] { gpubuf_pool_release(pool, index); });
    }

    gpubuf_pool *pool;
    size_t index;
    std::vector<ForeignStream> streams;
};

struct PoolState {
    std::shared_ptr<Pool> pool;
    int gpu;
    Overdue<FencedSlot> overdue{};
};

class SlotLease final : public GpuLease {
public:
    SlotLease(std::shared_ptr<PoolState> state, const gpubuf_slot &slot) noexcept
        : GpuLease{state->gpu}, state_{std::move(state)}, slot_{slot} {}

    ~SlotLease() override {
        if (!streams_.empty()) {
            state_->overdue.release({state_->pool->handle(), slot_.index, std::move(streams_)});
        } else {
            gpubuf_pool_release(state_->pool->handle(), slot_.index);
        }
    }

    [[nodiscard]] Region region() const override { return {slot_.host, slot_.size}; }

    const void *tie(const ForeignStream &stream, int gpu) override {
        remember(streams_, stream);
        return without_gil([&] {
            return detail::get<void *>(gpubuf_pool_tie, state_->pool->handle(), slot_.index,
                                       stream.handle, gpu);
        });
    }

private:
    std::shared_ptr<PoolState> state_;
    gpubuf_slot slot_;
    std::vector<ForeignStream> streams_;
};

struct SlotObject : Closable<SlotLease> {
    size_t index;
};

std::shared_ptr<PoolState> make_pool(size_t size, size_t count, const MemoryOptions &options) {
    return std::shared_ptr<PoolState>{new PoolState{make_blocking([size, count, options] {
                                                        return Pool{size, count, options};
                                                    }),
                                                    options.gpu}};
}

struct PoolObject : Closable<PoolState> {
    PoolObject(int64_t slot_size, int64_t slot_count, const MemoryOptions &options)
        : Closable{"pool", make_pool(natural<size_t>(slot_size, "slot_size"),
                                     natural<size_t>(slot_count, "slot_count"), options)} {}

    [[nodiscard]] SlotObject acquire(std::optional<double> timeout) const {
        auto state = get();
        gpubuf_slot slot{};
        const auto attempt = [&](std::chrono::nanoseconds time) {
            return gpubuf_pool_acquire(state->pool->handle(), detail::timeout_ns(time), &slot);
        };
        detail::check(state->overdue.wait(timeout, attempt, [this] { require_open(); }));
        return {{"slot", std::make_shared<SlotLease>(std::move(state), slot)}, slot.index};
    }
};

void bind_slot(nb::module_ &module) {
    nb::class_<SlotObject> type{module, "Slot",
                                "One of a pool's slots, with whatever its last user left in it."};
    def_host(type, "A writable view for the CPU.");
    def_on(type, "A writable view for kernels on `stream`. Ties the slot to that stream.");
    type.def_ro("index", &SlotObject::index)
        .def(
            "release_after",
            [](SlotObject &self, nb::handle stream, std::optional<int64_t> gpu) {
                view_on(self.get(), stream, gpu);
                self.close();
            },
            "stream"_a.none(), nb::kw_only(), "gpu"_a = nb::none(),
            "Ties the slot to `stream`, and closes it. Does not wait.");
    def_closing(type,
                "Gives the slot back once no view is left, and its streams have got that far.");
}

} // namespace

void bind_pool(nb::module_ &module) {
    bind_slot(module);

    nb::class_<PoolObject> type{module, "Pool", "Equal slots, reused only after the GPU is done."};
    def_allocating_init<int64_t, int64_t>(type, "The keywords are those of Buffer.", "slot_size"_a,
                                          "slot_count"_a, nb::kw_only());
    type.def("acquire", &PoolObject::acquire, "timeout"_a = nb::none(),
             "Waits for a free slot. Raises Timeout after `timeout` seconds.")
        .def(
            "info", [](const PoolObject &self) { return self.get()->pool->buffer().info(); },
            "What kind of memory was given.");
    def_closing(type, "Frees the memory once no slot or view is left.");
}

} // namespace gpubuf::python

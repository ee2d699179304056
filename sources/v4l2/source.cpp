// SPDX-License-Identifier: MIT
// A V4L2 camera. Each slot goes to the driver, is published when the driver has filled it, and goes
// back when the readers have finished with it. With MMAP, each frame is copied into a slot instead.
#include "v4l2/controls.hpp"
#include "v4l2/driver_buffers.hpp"
#include "v4l2/gaps.hpp"
#include "v4l2/input.hpp"

#include <linux/dma-buf.h>
#include <poll.h>

namespace gpubuf::sources {
namespace {

using namespace std::chrono_literals;

// In the order of gpubuf_transport.
constexpr std::array transport_names{"", "DMABUF", "USERPTR", "MMAP"};
constexpr std::array memory_types{V4L2_MEMORY_MMAP, V4L2_MEMORY_DMABUF, V4L2_MEMORY_USERPTR,
                                  V4L2_MEMORY_MMAP};

// The driver would not take memory that it said it could use.
struct Refused : Error {
    explicit Refused(const Error &failure) : Error{failure} {}
};

// Whether another kind of memory could do better.
bool is_about_memory(const Error &failure) {
    return failure.code() == GPUBUF_ERROR_UNSUPPORTED || failure.code() == GPUBUF_ERROR_SYSTEM ||
           failure.code() == GPUBUF_ERROR_PERMISSION || failure.code() == GPUBUF_ERROR_NO_MEMORY;
}

class V4l2 final : public Source {
public:
    explicit V4l2(const Request &request) : V4l2{request.name, request} {
        apply_controls(*this, request);
        choose_transport(request);
        input_.emplace(device_);
        device_.start();
    }

    ~V4l2() override;

    Ring &ring() override { return *ring_; }
    bool produce(int stop_fd) override;

    std::optional<CameraControl> control_after(uint32_t id) override {
        return sources::control_after(device_, id);
    }
    ControlValue get_control(const CameraControl &control) override {
        return exchange_control(device_, control.id, nullptr);
    }
    void set_control(const CameraControl &control, const ControlValue &value) override {
        exchange_control(device_, control.id, &value);
    }

private:
    // Delegated to, so that the destructor undoes whatever has started if a later step fails.
    V4l2(const std::string &path, const gpubuf_camera_options &options)
        : device_{path}, original_{settings_of(device_)}, restores_{(options.flags &
                                                                     GPUBUF_CAMERA_RESTORE) != 0},
          layout_{configure(device_, original_, options)} {}

    void choose_transport(const Request &request);
    void prepare_dmabuf(Request request);
    void prepare(Transport kind, const Request &request);
    void queue(const SlotView &slot);
    void sync(size_t slot, uint64_t stage) const;
    void refill(std::chrono::milliseconds patience);
    const void *take_slot(const V4l2Device::Capture &capture);

    std::optional<Ring> ring_; // before the device, so that it outlasts the capture
    std::vector<SlotView> slots_;
    V4l2Device device_;
    const CameraSettings original_;
    const bool restores_;
    const CameraLayout layout_;
    std::optional<CameraInput> input_;
    std::vector<PrivateFd> dmabufs_; // by slot, then by piece
    std::optional<DriverBuffers> driver_buffers_;
    size_t queued_ = 0;

    Gaps gaps_;
    bool was_short_ = false;      // of slots, after the last frame
    uint64_t lost_at_source_ = 0; // since the last publish
    uint64_t lost_to_stall_ = 0;
};

V4l2::~V4l2() {
    device_.stop();
    if (restores_) {
        try {
            driver_buffers_.reset();
            device_.request_buffers(memory_types.at(size_t(transport)), 0);
            restore(device_, original_);
        } catch (const std::exception &) {
            return; // it was unplugged
        }
    }
}

void V4l2::choose_transport(const Request &request) {
    const bool named = request.transport != GPUBUF_TRANSPORT_AUTO;
    for (auto kind = named ? Transport{request.transport} : Transport::dmabuf;;) {
        try {
            return kind == Transport::dmabuf ? prepare_dmabuf(request) : prepare(kind, request);
        } catch (const Error &failure) {
            if (named || !is_about_memory(failure)) {
                throw;
            }
            transport_reason += concat(transport_reason.empty() ? "" : "; ",
                                       transport_names.at(size_t(kind)), ": ", failure.what());
            if (kind == Transport::mmap) {
                fail(failure.code() == GPUBUF_ERROR_NO_MEMORY ? failure.code()
                                                              : GPUBUF_ERROR_UNSUPPORTED,
                     "no transport works (", transport_reason, ")");
            }
            // USERPTR would be the same pages, with no one to refuse a bounce buffer.
            const bool refused = dynamic_cast<const Refused *>(&failure) != nullptr;
            kind = kind == Transport::dmabuf && !refused ? Transport::userptr : Transport::mmap;
        }
    }
}

// V4L2 does not say why it refuses a buffer. The usual cause is a device with 32 address bits.
void V4l2::prepare_dmabuf(Request request) {
    request.memory.contiguous = true;
    try {
        return prepare(Transport::dmabuf, request);
    } catch (const Refused &) {
        if (std::exchange(request.memory.max_phys_addr, UINT32_MAX) != 0) {
            throw;
        }
    }
    try {
        prepare(Transport::dmabuf, request);
    } catch (const Error &failure) {
        throw Refused{failure};
    }
}

// Makes the ring, and fills the driver's queue.
void V4l2::prepare(Transport kind, const Request &request) {
    const uint32_t wanted = request.slots != 0 ? request.slots : usual_slots;
    const auto granted = device_.request_buffers(memory_types.at(size_t(kind)), wanted);
    if (!granted) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the driver has no ", transport_names.at(size_t(kind)));
    }
    transport = kind;
    queued_ = 0;
    dmabufs_.clear();
    const bool copies = kind == Transport::mmap;
    slots_ = ring_
                 .emplace(layout_.format(), copies ? std::max(wanted, 2U) : *granted,
                          request.memory, ring_options(request, true))
                 .slots();
    if (copies) {
        driver_buffers_.emplace(device_, layout_, *granted);
        for (; queued_ < *granted; ++queued_) {
            device_.queue(static_cast<uint32_t>(queued_), {});
        }
        return;
    }

    for (size_t slot = 0; kind == Transport::dmabuf && slot < slots_.size(); ++slot) {
        for (const CameraLayout::Extent &piece : layout_.extents()) {
            dmabufs_.emplace_back([&] {
                return Fd{detail::get<int>(gpubuf_buffer_export, ring_->buffer().handle(),
                                           slots_[slot].offset() + piece.offset, piece.size, 0U)};
            });
        }
    }
    while (auto slot = ring_->try_acquire()) {
        try {
            queue(slot->keep_acquired());
        } catch (const Error &failure) {
            throw Refused{failure};
        }
    }
}

// Slot N always goes to index N, or the driver would pin and map it all over again.
void V4l2::queue(const SlotView &slot) {
    const auto &extents = layout_.extents();
    std::array<V4l2Device::Place, GPUBUF_MAX_PLANES> places{};
    for (size_t i = 0; i < extents.size(); ++i) {
        places[i] = {.dmabuf =
                         dmabufs_.empty() ? -1 : dmabufs_[slot.index() * extents.size() + i].get(),
                     .host = slot.host().data() + extents[i].offset,
                     .size = static_cast<uint32_t>(extents[i].size)};
    }
    ++queued_;
    device_.queue(static_cast<uint32_t>(slot.index()), {places.data(), extents.size()});
}

// V4L2 leaves a dma-buf's cache maintenance to the importer's user. Where DMA is not coherent, the
// CPU would otherwise read an earlier frame.
void V4l2::sync(size_t slot, uint64_t stage) const {
    const size_t pieces = dmabufs_.empty() ? 0 : layout_.extents().size();
    for (size_t i = 0; i < pieces; ++i) {
        dma_buf_sync request{stage | DMA_BUF_SYNC_READ};
        if (const int error = dmabufs_[slot * pieces + i]
                                  .of("this camera")
                                  .control(DMA_BUF_IOCTL_SYNC, &request)) {
            fail_system(error, "cannot synchronize a slot with the CPU's caches");
        }
    }
}

void V4l2::refill(std::chrono::milliseconds patience) {
    while (auto slot =
               driver_buffers_ ? std::nullopt : ring_->try_acquire(std::exchange(patience, 0ms))) {
        sync(slot->index(), DMA_BUF_SYNC_END);
        queue(slot->keep_acquired());
    }
}

// The slot that has the frame. Null if it had to be copied, and none was free.
const void *V4l2::take_slot(const V4l2Device::Capture &capture) {
    if (!driver_buffers_) {
        --queued_;
        sync(capture.index, DMA_BUF_SYNC_START);
        return slots_.at(capture.index).host().data();
    }
    auto slot = ring_->try_acquire();
    std::byte *host = slot ? slot->keep_acquired().host().data() : nullptr;
    if (slot) {
        driver_buffers_->copy(capture, host);
    }
    device_.queue(capture.index, {});
    return host;
}

// A release wakes no fd. So while the driver lacks a slot, this looks for one between frames, and
// while it has none, this waits for one. Some drivers keep two back, and deliver nothing until
// then.
bool V4l2::produce(int stop_fd) {
    refill(queued_ == 0 ? 100ms : 0ms);
    const int timeout_ms = driver_buffers_ || queued_ == slots_.size() ? -1
                           : queued_ > 1                               ? 50
                                         : 2 * static_cast<int>(queued_);
    std::array fds{pollfd{stop_fd, POLLIN, 0}, pollfd{device_.fd(), POLLIN | POLLPRI, 0}};
    poll(fds.data(), fds.size(), timeout_ms);
    if ((fds[1].revents & POLLPRI) != 0) {
        input_->read_events(queued_);
    }
    auto capture = device_.dequeue();
    if (!capture) {
        if ((fds[1].revents & POLLERR) != 0) {
            poll(fds.data(), 1,
                 1); // some drivers report an error for as long as their queue is empty
        }
        return true;
    }

    // A gap in the driver's sequence is the readers' doing if they had left it short of slots.
    capture->damaged |= !input_->next_frame_is_sound();
    (was_short_ ? lost_to_stall_ : lost_at_source_) += gaps_.before(*capture);
    if (const void *slot = take_slot(*capture)) {
        PublishOptions options = layout_.describe(*capture);
        options.lost_at_source = std::exchange(lost_at_source_, 0);
        options.lost_to_stall = std::exchange(lost_to_stall_, 0);
        ring_->publish(slot, options);
    } else {
        ++lost_to_stall_;
    }
    refill(0ms);
    // Many drivers keep their last slot back, so one is too few, unless the ring is tiny.
    was_short_ = !driver_buffers_ && queued_ <= (slots_.size() > 3 ? 1 : 0);
    return true;
}

} // namespace

std::unique_ptr<Source> open_v4l2(const Request &request) {
    return std::make_unique<V4l2>(request);
}

} // namespace gpubuf::sources

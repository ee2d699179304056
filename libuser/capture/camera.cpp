// SPDX-License-Identifier: MIT
#include "capture/camera.hpp"

#include "capture/gaps.hpp"
#include "memory/dma.hpp"

#include <linux/dma-buf.h>

namespace gpubuf::impl {
namespace {

constexpr uint32_t default_slot_count = 8;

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

} // namespace

// Delegated to, so that the destructor stops whatever has started if a later step fails.
Camera::Camera(const std::string &path, const gpubuf_camera_options &options)
    : path_{path}, device_{path}, original_{settings_of(device_)},
      restores_{(options.flags & GPUBUF_CAMERA_RESTORE) != 0}, layout_{configure(device_, original_,
                                                                                 options)},
      ring_options_{sizeof ring_options_, Writer::camera_flag, 0, options.stall_timeout_ns} {}

Camera::Camera(const std::string &path, const gpubuf_camera_options &options,
               const gpubuf_memory_options &memory)
    : Camera{path, options} {
    if (memory.backend == GPUBUF_BACKEND_DEVICE) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "a camera cannot write device memory; use host memory");
    }
    choose_transport(options, memory);
    input_.emplace(device_);
    device_.start();
    collector_ = run("gpubuf-collect", &Camera::collect);
    if (!driver_buffers_) {
        feeder_ = run("gpubuf-feed", &Camera::feed);
    }
}

Camera::~Camera() {
    if (ring_) {
        (*ring()).end();
    }
    stopping_.raise();
    feeder_.join();
    collector_.join();
    device_.stop();
    if (restores_) {
        try {
            driver_buffers_.reset();
            device_.request_buffers(memory_types.at(transport_), 0);
            restore(device_, original_);
        } catch (const std::exception &) {
            return; // it was unplugged
        }
    }
}

void Camera::choose_transport(const gpubuf_camera_options &options,
                              const gpubuf_memory_options &memory) {
    const uint32_t count = options.slot_count != 0 ? options.slot_count : default_slot_count;
    const bool named = options.transport != GPUBUF_TRANSPORT_AUTO;
    auto transport =
        named ? static_cast<gpubuf_transport>(options.transport) : GPUBUF_TRANSPORT_DMABUF;
    for (;;) {
        try {
            return transport == GPUBUF_TRANSPORT_DMABUF ? prepare_dmabuf(count, memory)
                                                        : prepare(transport, count, memory);
        } catch (const Error &failure) {
            if (named || !is_about_memory(failure)) {
                throw;
            }
            transport_reason_ += concat(transport_reason_.empty() ? "" : "; ",
                                        transport_names.at(transport), ": ", failure.what());
            if (transport == GPUBUF_TRANSPORT_MMAP) {
                fail(failure.code() == GPUBUF_ERROR_NO_MEMORY ? failure.code()
                                                              : GPUBUF_ERROR_UNSUPPORTED,
                     "no transport works (", transport_reason_, ")");
            }
            // USERPTR would be the same pages, with no one to refuse a bounce buffer.
            const bool refused = dynamic_cast<const Refused *>(&failure) != nullptr;
            transport = transport == GPUBUF_TRANSPORT_DMABUF && !refused ? GPUBUF_TRANSPORT_USERPTR
                                                                         : GPUBUF_TRANSPORT_MMAP;
        }
    }
}

// V4L2 does not say why it refuses a buffer. The usual cause is a device with 32 address bits.
void Camera::prepare_dmabuf(uint32_t slot_count, gpubuf_memory_options memory) {
    memory.flags |= GPUBUF_MEMORY_CONTIGUOUS;
    try {
        return prepare(GPUBUF_TRANSPORT_DMABUF, slot_count, memory);
    } catch (const Refused &) {
        if (std::exchange(memory.max_phys_addr, UINT32_MAX) != 0) {
            throw;
        }
    }
    try {
        prepare(GPUBUF_TRANSPORT_DMABUF, slot_count, memory);
    } catch (const Error &failure) {
        throw Refused{failure};
    }
}

// Makes the ring, and fills the driver's queue.
void Camera::prepare(gpubuf_transport transport, uint32_t slot_count,
                     const gpubuf_memory_options &memory) {
    const auto granted = device_.request_buffers(memory_types.at(transport), slot_count);
    if (!granted) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the driver has no ", transport_names.at(transport));
    }
    transport_ = transport;
    queued_ = 0;
    dmabufs_.clear();
    const bool copies = transport == GPUBUF_TRANSPORT_MMAP;
    ring_.emplace(layout_.format(), copies ? std::max(slot_count, 2U) : *granted, memory,
                  ring_options_);
    if (copies) {
        driver_buffers_.emplace(device_, layout_, *granted);
        for (; queued_ < *granted; ++queued_) {
            device_.queue(static_cast<uint32_t>(queued_), {});
        }
        return;
    }

    const Slots &slots = writer().slots();
    for (size_t slot = 0; transport == GPUBUF_TRANSPORT_DMABUF && slot < slots.count(); ++slot) {
        for (const auto [offset, size] : layout_.extents()) {
            dmabufs_.emplace_back([&, at = slots[slot].offset + offset, length = size] {
                return export_range(slots.buffer().memory(), at, length, false);
            });
        }
    }
    while (const auto slot = writer().acquire(0)) {
        try {
            queue(*slot);
        } catch (const Error &failure) {
            throw Refused{failure};
        }
    }
}

// Slot N always goes to index N, or the driver would pin and map it all over again.
void Camera::queue(size_t slot) {
    const auto &extents = layout_.extents();
    std::array<V4l2Device::Place, GPUBUF_MAX_PLANES> places{};
    for (size_t i = 0; i < extents.size(); ++i) {
        places[i] = {.dmabuf = dmabufs_.empty() ? -1 : dmabufs_[slot * extents.size() + i].get(),
                     .host =
                         static_cast<std::byte *>(writer().slots()[slot].host) + extents[i].offset,
                     .size = static_cast<uint32_t>(extents[i].size)};
    }
    ++queued_;
    device_.queue(static_cast<uint32_t>(slot), {places.data(), extents.size()});
}

// V4L2 leaves a dma-buf's cache maintenance to the importer's user. Where DMA is not coherent, the
// CPU would otherwise read an earlier frame.
void Camera::sync(size_t slot, uint64_t stage) const {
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

void Camera::feed() {
    for (;;) {
        const size_t slot = writer().acquire(GPUBUF_FOREVER).value();
        sync(slot, DMA_BUF_SYNC_END);
        queue(slot);
    }
}

// The slot that has the frame. Empty if it had to be copied, and none was free.
std::optional<size_t> Camera::take_slot(const V4l2Device::Capture &capture) {
    if (!driver_buffers_) {
        --queued_;
        sync(capture.index, DMA_BUF_SYNC_START);
        return capture.index;
    }
    const auto slot = writer().acquire(0);
    if (slot) {
        driver_buffers_->copy(capture, static_cast<std::byte *>(writer().slots()[*slot].host));
    }
    device_.queue(capture.index, {});
    return slot;
}

// A gap in the driver's sequence is the readers' doing if they had left it short of slots.
void Camera::collect() {
    Gaps gaps;
    bool was_short = false;
    gpubuf_publish_options options = GPUBUF_PUBLISH_OPTIONS_INIT;

    std::array fds{pollfd{stopping_.fd(), POLLIN, 0}, pollfd{device_.fd(), POLLIN | POLLPRI, 0}};
    while (!poll_until(fds, Deadline{GPUBUF_FOREVER}) || !stopping_.raised()) {
        if ((fds[1].revents & POLLPRI) != 0) {
            input_->read_events(queued_);
        }
        auto capture = device_.dequeue();
        if (!capture) {
            // Some drivers report an error for as long as their queue is empty.
            poll_until({fds.data(), 1}, Deadline{1'000'000});
            continue;
        }

        capture->damaged |= !input_->next_frame_is_sound();
        (was_short ? options.lost_to_stall : options.lost_at_source) += gaps.before(*capture);
        const auto slot = take_slot(*capture);
        was_short = !driver_buffers_ && writer().starves_driver(queued_);
        if (slot) {
            const auto shifts = layout_.describe(*capture, options);
            writer().publish(*slot, options, shifts);
            options = GPUBUF_PUBLISH_OPTIONS_INIT;
        } else {
            ++options.lost_to_stall;
        }
    }
}

// Whatever stops one thread ends the ring, which tells the readers and stops the other.
Thread Camera::run(const char *name, void (Camera::*loop)()) {
    return Thread(name, [this, loop] {
        try {
            (this->*loop)();
        } catch (const Error &failure) {
            writer().end(failure.code(), concat(quote(path_), ": ", failure.what()));
        } catch (const std::exception &error) {
            writer().end(GPUBUF_ERROR_SYSTEM, error.what());
        }
        stopping_.raise();
    });
}

} // namespace gpubuf::impl

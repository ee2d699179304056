// SPDX-License-Identifier: MIT
#include "capture/camera.hpp"

#include "memory/dma.hpp"

namespace gpubuf::impl {
namespace {

constexpr uint32_t default_slot_count = 8;

// The driver would not take memory that it said it could use.
struct Refused : Failure {
    explicit Refused(const Failure &failure) : Failure{failure} {}
};

// Whether another kind of memory could do better.
bool is_about_memory(const Failure &failure) {
    return failure.code() == GPUBUF_ERROR_UNSUPPORTED || failure.code() == GPUBUF_ERROR_SYSTEM ||
           failure.code() == GPUBUF_ERROR_PERMISSION || failure.code() == GPUBUF_ERROR_NO_MEMORY;
}

} // namespace

// Delegated to, so that the destructor stops whatever has started if a later step fails.
Camera::Camera(const std::string &path, const gpubuf_camera_options &options)
    : path_{path}, device_{path}, layout_{device_.configure(options)},
      ring_options_{sizeof ring_options_, Writer::camera_flag, 0, options.stall_timeout_ns} {}

Camera::Camera(const std::string &path, const gpubuf_camera_options &options,
               const gpubuf_memory_options &memory)
    : Camera{path, options} {
    if (memory.backend == GPUBUF_BACKEND_DEVICE) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "a camera cannot write device memory; use host memory");
    }
    choose_transport(options, memory);
    device_.start();
    collector_ = run("gpubuf-collect", &Camera::collect);
    feeder_ = run("gpubuf-feed", &Camera::feed);
}

Camera::~Camera() {
    if (ring_) {
        (*ring()).end();
    }
    stopping_.raise();
    feeder_.join();
    collector_.join();
    device_.stop();
}

void Camera::choose_transport(const gpubuf_camera_options &options,
                              const gpubuf_memory_options &memory) {
    const uint32_t count = options.slot_count != 0 ? options.slot_count : default_slot_count;
    if (options.transport == GPUBUF_TRANSPORT_USERPTR) {
        return prepare(GPUBUF_TRANSPORT_USERPTR, count, memory);
    }

    gpubuf_memory_options contiguous = memory;
    contiguous.flags |= GPUBUF_MEMORY_CONTIGUOUS;
    std::string why_not_dmabuf;
    try {
        return prepare(GPUBUF_TRANSPORT_DMABUF, count, contiguous);
    } catch (const Refused &) {
        // V4L2 does not say why. The usual cause is a device with 32 address bits. USERPTR is then
        // no way out: it would be the same pages, with no one to refuse a bounce buffer.
        if (memory.max_phys_addr != 0) {
            throw;
        }
        contiguous.max_phys_addr = UINT32_MAX;
        return prepare(GPUBUF_TRANSPORT_DMABUF, count, contiguous);
    } catch (const Failure &failure) {
        if (options.transport == GPUBUF_TRANSPORT_DMABUF || !is_about_memory(failure)) {
            throw;
        }
        why_not_dmabuf = failure.what();
    }

    try {
        prepare(GPUBUF_TRANSPORT_USERPTR, count, memory);
    } catch (const Failure &failure) {
        if (!is_about_memory(failure)) {
            throw;
        }
        fail(failure.code() == GPUBUF_ERROR_NO_MEMORY ? failure.code() : GPUBUF_ERROR_UNSUPPORTED,
             "it can use neither DMABUF (", why_not_dmabuf, ") nor USERPTR (", failure.what(),
             "), and gpubuf never copies frames");
    }
}

// Makes the ring, and queues all of it.
void Camera::prepare(gpubuf_transport transport, uint32_t slot_count,
                     const gpubuf_memory_options &memory) {
    const bool dmabuf = transport == GPUBUF_TRANSPORT_DMABUF;
    const auto granted =
        device_.request_buffers(dmabuf ? V4L2_MEMORY_DMABUF : V4L2_MEMORY_USERPTR, slot_count);
    if (!granted) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the driver has no ", dmabuf ? "DMABUF" : "USERPTR");
    }
    transport_ = transport;
    queued_ = 0;
    dmabufs_.clear();
    ring_.emplace(layout_.format(), *granted, memory, ring_options_);

    const Slots &slots = writer().slots();
    for (size_t slot = 0; dmabuf && slot < slots.count(); ++slot) {
        for (const auto [offset, size] : layout_.extents()) {
            dmabufs_.emplace_back([&, at = slots[slot].offset + offset, length = size] {
                return export_range(slots.buffer().memory(), at, length, false);
            });
        }
    }
    while (const auto slot = writer().acquire(0)) {
        try {
            queue(*slot);
        } catch (const Failure &failure) {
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

void Camera::feed() {
    for (;;) {
        queue(writer().acquire(GPUBUF_FOREVER).value());
    }
}

// A gap in the driver's sequence is the readers' doing if they had left it short of slots.
void Camera::collect() {
    std::optional<uint32_t> previous;
    bool was_short = false;

    std::array fds{pollfd{stopping_.fd(), POLLIN, 0}, pollfd{device_.fd(), POLLIN, 0}};
    while (!poll_until(fds, Deadline{GPUBUF_FOREVER}) || !stopping_.raised()) {
        const auto capture = device_.dequeue();
        if (!capture) {
            // Some drivers report an error for as long as their queue is empty.
            poll_until({fds.data(), 1}, Deadline{1'000'000});
            continue;
        }

        gpubuf_publish_options options = GPUBUF_PUBLISH_OPTIONS_INIT;
        const auto shifts = layout_.describe(*capture, options);
        // Two fields may share a number, and some drivers start again from 0.
        const auto step =
            static_cast<int32_t>(capture->sequence - previous.value_or(capture->sequence));
        (was_short ? options.lost_to_stall : options.lost_at_source) = std::max(step, 1) - 1;
        previous = capture->sequence;
        was_short = writer().starves_driver(--queued_);
        writer().publish(capture->index, options, shifts);
    }
}

// Whatever stops one thread ends the ring, which tells the readers and stops the other.
Thread Camera::run(const char *name, void (Camera::*loop)()) {
    return Thread(name, [this, loop] {
        try {
            (this->*loop)();
        } catch (const Failure &failure) {
            writer().end(failure.code(), concat(quote(path_), ": ", failure.what()));
        } catch (const std::exception &error) {
            writer().end(GPUBUF_ERROR_SYSTEM, error.what());
        }
        stopping_.raise();
    });
}

} // namespace gpubuf::impl

// SPDX-License-Identifier: MIT
// DMA by devices to and from the module's buffers, and a GPU's. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/buffer.hpp>

#include <string>
#include <utility>

#include <pthread.h>
#include <unistd.h>

namespace gpubuf {

/// A range of a buffer, exported as a dma-buf. Owns the fd, which keeps the memory allocated.
class DmaBuf {
public:
    explicit DmaBuf(const BufferView &buffer, Access access = Access::read_write)
        : DmaBuf{buffer, 0, buffer.size(), access} {}

    DmaBuf(const BufferView &buffer, size_t offset, size_t size, Access access = Access::read_write)
        : fd_{detail::get<int>(gpubuf_buffer_export, buffer.handle(), offset, size,
                               access == Access::read_only ? GPUBUF_EXPORT_READ_ONLY : 0)} {}

    DmaBuf(DmaBuf &&other) noexcept : fd_{other.take_fd()} {}

    DmaBuf &operator=(DmaBuf other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }

    ~DmaBuf() {
        if (fd_ >= 0) {
            int state = 0; // acting on pthread_cancel() in a destructor would abort the process
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
            ::close(fd_);
            pthread_setcancelstate(state, &state);
        }
    }

    [[nodiscard]] int fd() const noexcept { return fd_; }

    /// Gives up ownership of the fd. The caller must close it.
    [[nodiscard]] int take_fd() noexcept { return std::exchange(fd_, -1); }

private:
    int fd_;
};

/// A buffer mapped for a PCI card that this process drives. Destroying it without detach() clears
/// the card's bus mastering.
class Attachment {
public:
    Attachment(const BufferView &buffer, const std::string &card, unsigned address_bits)
        : handle_{detail::get<gpubuf_attachment *>(gpubuf_attachment_create, buffer.handle(),
                                                   card.c_str(), address_bits)} {}

    /// For any driver's dma-buf. See gpubuf_attachment_create_dmabuf.
    Attachment(int dmabuf, size_t slot_size, const std::string &card, unsigned address_bits)
        : handle_{detail::get<gpubuf_attachment *>(gpubuf_attachment_create_dmabuf, dmabuf,
                                                   slot_size, card.c_str(), address_bits)} {}

    [[nodiscard]] uint64_t bus_addr(size_t offset = 0) const {
        return detail::get<uint64_t>(gpubuf_attachment_bus_addr, handle(), offset);
    }

    /// The same, and the bytes that are contiguous on the bus from there.
    [[nodiscard]] gpubuf_bus_range bus_range(size_t offset = 0) const {
        return detail::get<gpubuf_bus_range>(gpubuf_attachment_bus_range, handle(), offset);
    }

    void sync_for_device(size_t offset, size_t size) const {
        detail::check(gpubuf_attachment_sync_for_device(handle(), offset, size));
    }

    void sync_for_cpu(size_t offset, size_t size) const {
        detail::check(gpubuf_attachment_sync_for_cpu(handle(), offset, size));
    }

    /// Removes the DMA mapping without touching the card. Stop the card's DMA to the buffer first.
    void detach() { detail::check(gpubuf_attachment_detach(handle())); }

    [[nodiscard]] gpubuf_attachment *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_attachment, gpubuf_attachment_destroy> handle_;
};

} // namespace gpubuf

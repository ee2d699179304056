// SPDX-License-Identifier: MIT
#include "v4l2/driver_buffers.hpp"

#include <sys/mman.h>

namespace gpubuf::sources {

void DriverBuffers::Unmap::operator()(std::byte *data) const noexcept {
    munmap(data, size);
}

DriverBuffers::DriverBuffers(const V4l2Device &device, const CameraLayout &layout, uint32_t count)
    : layout_{layout} {
    pieces_.reserve(count * layout.extents().size());
    for (uint32_t index = 0; index < count; ++index) {
        for (size_t piece = 0; piece < layout.extents().size(); ++piece) {
            const auto [offset, size] = device.window_of(index, piece);
            void *data = mmap(nullptr, size, PROT_READ, MAP_SHARED, device.fd(), offset);
            if (data == MAP_FAILED) {
                fail_camera(errno, "cannot map the driver's buffer");
            }
            pieces_.emplace_back(static_cast<std::byte *>(data), Unmap{size});
            madvise(data, size, MADV_DONTFORK); // a child's mapping would keep the camera busy
        }
    }
}

void DriverBuffers::copy(const V4l2Device::Capture &capture, std::byte *slot) const {
    const auto &extents = layout_.extents();
    for (size_t i = 0; i < extents.size(); ++i) {
        const auto &piece = pieces_.at(capture.index * extents.size() + i);
        const size_t room =
            std::min<uint64_t>(extents[i].size, layout_.format().frame_size - extents[i].offset);
        std::copy_n(piece.get(),
                    std::min({size_t{capture.bytes_used[i]}, piece.get_deleter().size, room}),
                    slot + extents[i].offset);
    }
}

} // namespace gpubuf::sources

// SPDX-License-Identifier: MIT
#include "copy.hpp"

#include "context.hpp"
#include "cuda/events.hpp"
#include "os/process.hpp"

namespace gpubuf::python {
namespace {

// From the first byte to the last. A copy keeps the padding between rows.
size_t extent_of(const Layout &layout) noexcept {
    Py_ssize_t extent = layout.item_size;
    for (int i = 0; i < layout.dimensions; ++i) {
        extent += (layout.shape[i] - 1) * layout.strides[i];
    }
    return static_cast<size_t>(extent);
}

template <class T> T laid_out_as(const Layout &layout, T copy) {
    copy.layout = layout;
    copy.layout.offset = 0;
    return copy;
}

class HostCopy final : public Lease {
public:
    HostCopy(const void *data, size_t size)
        : bytes_(static_cast<const std::byte *>(data),
                 static_cast<const std::byte *>(data) + size) {}

    [[nodiscard]] Region region() const override { return {bytes_.data(), bytes_.size()}; }

private:
    std::vector<std::byte> bytes_;
};

// The C API has no call for a copy from device to device, so this uses the library's own layer.
class DeviceCopy final : public GpuLease {
public:
    explicit DeviceCopy(const DeviceView &source)
        : GpuLease{source.gpu}, size_{extent_of(source.layout)}, scratch_{make_blocking(
                                                                     [gpu = source.gpu] {
                                                                         return Scratch{gpu};
                                                                     })} {
        const Stream stream = source.tied.handle;
        on_stream(stream, source.gpu, [&](const cuda::Context &context) {
            cuda::check(cuda::api.cuMemcpyAsync(reinterpret_cast<uintptr_t>(memory_for(stream)),
                                                reinterpret_cast<uintptr_t>(source.data()), size_,
                                                stream),
                        "cannot copy the view");
            copied_->emplace(context, 1);
            cuda::check(cuda::api.cuEventRecord(copied_->value()[0], stream),
                        "cannot order the copy");
        });
    }

    [[nodiscard]] Region region() const override { return {nullptr, size_}; }

    const void *tie(const ForeignStream &stream, int gpu) override {
        return on_stream(stream.handle, gpu, [&](const cuda::Context & /*context*/) {
            const void *memory = memory_for(stream.handle);
            cuda::check(cuda::api.cuStreamWaitEvent(stream.handle, copied_->value()[0], 0),
                        "cannot order the copy");
            return memory;
        });
    }

private:
    void *memory_for(Stream stream) { return scratch_->get(std::max<size_t>(size_, 1), stream); }

    size_t size_;
    std::shared_ptr<Scratch> scratch_;
    impl::ParentOnly<std::optional<cuda::Events>> copied_;
};

} // namespace

HostView copy_of(const HostView &view, std::optional<intptr_t> /*consumer_stream*/) {
    const auto lease = std::make_shared<HostCopy>(view.data(), extent_of(view.layout));
    return laid_out_as(view.layout, HostView{lease});
}

DeviceView copy_of(const DeviceView &view, std::optional<intptr_t> consumer_stream) {
    const ForeignStream stream = consumer_stream_of(consumer_stream).value_or(view.tied);
    return laid_out_as(view.layout,
                       DeviceView{std::make_shared<DeviceCopy>(view), stream, view.gpu});
}

} // namespace gpubuf::python

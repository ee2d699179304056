// SPDX-License-Identifier: MIT
#include "copy.hpp"

#include "abi/handles.hpp"
#include "context.hpp"
#include "cuda/events.hpp"

#include <list>

namespace gpubuf::python {

struct UploadBlock {
    explicit UploadBlock(int ordinal) : gpu{ordinal}, scratch{ordinal} {
        impl::owned(scratch.handle()).leave_order_to_caller();
    }

    /// Marks how far `stream` has got. Its context must be current.
    void mark(Stream stream, const cuda::Context &context) {
        (void)cuda::live_stream_id(stream);
        const cuda::Events &mark = marks->emplace_back(context, 1);
        cuda::check(cuda::api.cuEventRecord(mark[0], stream), "cannot order the copy");
    }

    void wait_for_marks(Stream stream) {
        for (const cuda::Events &mark : *marks) {
            if (!mark.context().destroyed()) {
                cuda::check(cuda::api.cuStreamWaitEvent(stream, mark[0], 0),
                            "cannot order the copy");
            }
        }
    }

    int gpu;
    Scratch scratch;
    impl::ParentOnly<std::list<cuda::Events>> marks; // the next user must come after these
};

namespace {

// From the first byte to the last. A copy keeps the padding between rows.
size_t extent_of(const Layout &layout) noexcept {
    Py_ssize_t extent = layout.type->size;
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

    [[nodiscard]] Region region() const override {
        return {.host = bytes_.data(), .size = bytes_.size(), .on_device = false};
    }

    [[nodiscard]] bool is_slot() const noexcept override { return false; }

private:
    std::vector<std::byte> bytes_;
};

class DeviceCopy final : public GpuLease {
public:
    DeviceCopy(const Region &source, const ForeignStream &stream,
               std::shared_ptr<SpareBlocks> spares, const std::function<Filled(Scratch &)> &fill)
        : GpuLease{stream.gpu}, format_{detail::format_or_none(source.format)},
          planes_{source.planes.begin(), source.planes.end()}, size_{source.size},
          spares_{std::move(spares)}, block_{take_block(stream.gpu)} {
        on_stream(stream.handle, stream.gpu, [&](const cuda::Context &context) {
            (void)cuda::live_stream_id(stream.handle);
            block_->wait_for_marks(stream.handle);
            block_->marks->clear();
            filled_ = fill(block_->scratch);
            block_->mark(stream.handle, context);
        });
    }

    ~DeviceCopy() override {
        if (!spares_ || block_->marks.origin().forked()) {
            return;
        }
        try {
            for (const auto &[stream, context] : users_) {
                context.require("cannot order the copy");
                const cuda::Current current{context};
                block_->mark(stream, context);
            }
            spares_->push_back(block_);
        } catch (const std::exception &) {
            return; // as during a capture: the block is freed instead, which waits for its users
        }
    }

    [[nodiscard]] Region region() const override {
        return {.host = nullptr, .size = size_, .planes = planes_, .format = &format_};
    }

    const void *tie(const ForeignStream &stream, int gpu) override {
        const std::pair user = on_stream(stream.handle, gpu, [&](const cuda::Context &context) {
            (void)block_->scratch.get(1, stream.handle); // so that freeing waits for the context
            block_->wait_for_marks(stream.handle);
            return std::pair{stream.handle, context};
        });
        remember(streams_, stream);
        if (std::ranges::count(users_, user) == 0) {
            users_.push_back(user);
        }
        return filled_.data;
    }

    [[nodiscard]] impl::Input input_of(Stream /*stream*/) const override { return filled_.input; }

private:
    std::shared_ptr<UploadBlock> take_block(int gpu) {
        if (spares_) {
            const auto found = std::ranges::find(*spares_, gpu, &UploadBlock::gpu);
            if (found != spares_->end()) {
                auto block = std::move(*found);
                spares_->erase(found);
                return block;
            }
        }
        return make_blocking([gpu] { return UploadBlock{gpu}; });
    }

    Format format_;
    std::vector<gpubuf_plane> planes_;
    size_t size_;
    std::shared_ptr<SpareBlocks> spares_;
    std::shared_ptr<UploadBlock> block_;
    Filled filled_{};
    std::vector<ForeignStream> streams_;
    std::vector<std::pair<Stream, cuda::Context>> users_;
};

} // namespace

HostView copy_of(const HostView &view) {
    const auto lease = std::make_shared<HostCopy>(view.data(), extent_of(view.layout));
    return laid_out_as(view.layout, HostView{lease});
}

// The C API has no call for this copy, so it uses the library's own layer.
DeviceView copy_of(const DeviceView &view) {
    const size_t size = extent_of(view.layout);
    const impl::Input input = static_cast<const GpuLease &>(*view.lease).input_of(view.tied.handle);
    const auto fill = [&](Scratch &scratch) {
        void *target = scratch.get(std::max<size_t>(size, 1), view.tied.handle);
        cuda::check(cuda::api.cuMemcpyAsync(reinterpret_cast<uintptr_t>(target),
                                            reinterpret_cast<uintptr_t>(view.data()), size,
                                            view.tied.handle),
                    "cannot copy the view");
        return Filled{target, input};
    };
    const auto lease = std::make_shared<DeviceCopy>(
        Region{nullptr, size}, ForeignStream{view.tied.handle, view.gpu, {}}, nullptr, fill);
    return laid_out_as(view.layout, DeviceView{lease, view.tied, view.gpu});
}

DeviceView upload(const Region &region, const ForeignStream &stream,
                  const std::shared_ptr<SpareBlocks> &spares,
                  const std::function<Filled(Scratch &)> &fill) {
    return {std::make_shared<DeviceCopy>(region, stream, spares, fill), stream, stream.gpu};
}

} // namespace gpubuf::python

// SPDX-License-Identifier: MIT
// Copies of views, for DLPack's copy=True and for Frame.upload().
#pragma once

#include "view.hpp"

#include <functional>

namespace gpubuf::python {

/// These keep no slot, and are writable.
HostView copy_of(const HostView &view);
DeviceView copy_of(const DeviceView &view);

/// Device memory for a reader's uploads. Freeing it would wait for the GPU, so when the views of an
/// upload are gone, its memory serves a later one, in stream order.
struct UploadBlock;
using SpareBlocks = std::vector<std::shared_ptr<UploadBlock>>;

struct Filled {
    void *data;
    impl::Input input; // see GpuLease::input_of()
};

/// `fill` queues the copy into the scratch memory.
DeviceView upload(const Region &region, const ForeignStream &stream,
                  const std::shared_ptr<SpareBlocks> &spares,
                  const std::function<Filled(Scratch &)> &fill);

} // namespace gpubuf::python

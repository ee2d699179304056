// SPDX-License-Identifier: MIT
// A reader's frame as a GstBuffer.
#pragma once

#include "caps.hpp"

namespace gst {

/// What downstream can read.
struct Downstream {
    gpubuf::Format layout; // of a buffer with no GstVideoMeta
    bool takes_video_meta;
};

/// The slot itself, read-only, if downstream can use it. The buffer then keeps the reader alive.
/// Otherwise it is a copy.
Owned<GstBuffer> buffer_of(gpubuf::Frame frame, const std::shared_ptr<gpubuf::Reader> &reader,
                           const Downstream &downstream);

} // namespace gst

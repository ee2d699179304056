// SPDX-License-Identifier: MIT
// A reader's frame as a GstBuffer.
#pragma once

#include "caps.hpp"

namespace gst {

/// What downstream can read.
struct Downstream {
    gpubuf::Format layout; // of a buffer with no GstVideoMeta
    bool takes_video_meta;
    bool is_viewer; // it takes the latest frame, and must never hold the writer up
};

/// The slot itself, read-only, if downstream can use it. The buffer then keeps the reader alive.
/// Otherwise it is a copy.
Owned<GstBuffer> buffer_of(gpubuf::Frame frame, const std::shared_ptr<gpubuf::Reader> &reader,
                           const Downstream &downstream);

} // namespace gst

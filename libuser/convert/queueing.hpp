// SPDX-License-Identifier: MIT
// The copies, waits and launches that make up a conversion on a stream.
#pragma once

#include "convert/job.hpp"
#include "ring/reader/session.hpp"

namespace gpubuf::impl::convert {

/// Call both with the tie's context current. The job's boxes, and an array's bytes, are still at
/// the caller's addresses. A frame is tied to the stream already.
void queue_array(Job job, const Tie &tie);
void queue_frame(Job job, Session &session, const gpubuf_frame &frame, const Tie &tie);

} // namespace gpubuf::impl::convert

// SPDX-License-Identifier: MIT
// Waiting for a frame that is still arriving, without missing a request to stop.
#pragma once

#include "common/stop.hpp"

#include <gpubuf/gpubuf.hpp>

#include <chrono>

namespace grab {

/// Waits for the first `bytes` bytes, or with none until the frame is published. False if that will
/// never happen, or after a stop.
template <class... Bytes> bool wait_for_arrival(gpubuf::Frame &frame, Bytes... bytes) {
    try {
        while (!frame.try_wait(bytes..., std::chrono::milliseconds{50})) {
            if (stop::requested()) {
                return false;
            }
        }
        return true;
    } catch (const gpubuf::Error &error) {
        if (error.code() != GPUBUF_ERROR_INCOMPLETE) {
            throw;
        }
        return false;
    }
}

} // namespace grab

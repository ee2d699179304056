// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"

using namespace gpubuf::impl;

namespace {

// Once the frame is known to be held.
std::shared_ptr<Arrivals> arrivals_for(gpubuf_reader *reader, const gpubuf_frame *frame) {
    const auto session = session_of(reader, frame);
    session->holds().require(*frame);
    return {session, &session->holds().arrivals()};
}

} // namespace

int gpubuf_ring_begin(gpubuf_ring *ring, size_t index, int64_t timestamp_ns) {
    return guarded([&] { owned(ring).writer()->begin(index, timestamp_ns); });
}

int gpubuf_ring_advance(gpubuf_ring *ring, size_t index, uint64_t bytes) {
    return guarded_briefly([&] { owned(ring).writer()->advance(index, bytes); });
}

int gpubuf_ring_abandon(gpubuf_ring *ring, size_t index) {
    return guarded([&] { owned(ring).writer()->abandon(index); });
}

int gpubuf_ring_get_progress_offset(const gpubuf_ring *ring, size_t index, size_t *offset) {
    return guarded([&] {
        const Writer &writer = *owned(ring).writer();
        writer.slots().require_index(index);
        required(offset, "offset") = writer.progress_offset(index);
    });
}

int gpubuf_reader_arrived(gpubuf_reader *reader, const gpubuf_frame *frame, uint64_t *bytes) {
    return guarded_briefly(
        [&] { required(bytes, "bytes") = arrivals_for(reader, frame)->arrived(*frame); });
}

int gpubuf_reader_wait_bytes(gpubuf_reader *reader, const gpubuf_frame *frame, uint64_t bytes,
                             int64_t timeout_ns) {
    return guarded([&] {
        return or_timeout(arrivals_for(reader, frame)->wait_bytes(*frame, bytes, timeout_ns),
                          "the frame's bytes did not arrive in time");
    });
}

int gpubuf_reader_wait_published(gpubuf_reader *reader, gpubuf_frame *frame, int64_t timeout_ns) {
    return guarded([&] {
        return or_timeout(
            session_of(reader, frame)->wait_published(sized(frame, "frame"), timeout_ns),
            "the frame was not published in time");
    });
}

int gpubuf_reader_wait_on(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                          int gpu, uint64_t bytes) {
    return guarded([&] {
        const auto session = session_of(reader, frame);
        Holds &holds = session->holds();
        holds.arrivals().require_within_frame(bytes);
        const auto [tie, data] = holds.tie(*frame, stream, gpu);
        Arrivals &arrivals = holds.arrivals();
        arrivals.queue_wait(*frame, tie, arrivals.progress(*frame, tie, data, bytes), bytes);
    });
}

int gpubuf_reader_progress(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                           int gpu, gpubuf_progress *progress) {
    return produce(progress, "progress", [&] {
        const auto session = session_of(reader, frame);
        Holds &holds = session->holds();
        const auto [tie, data] = holds.tie(*frame, stream, gpu);
        return holds.arrivals().progress(*frame, tie, data, std::nullopt);
    });
}

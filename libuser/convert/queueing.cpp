// SPDX-License-Identifier: MIT
#include "convert/queueing.hpp"

#include "convert/run.hpp"
#include "convert/source.hpp"
#include "cuda/pointers.hpp"
#include "cuda/staging.hpp"
#include "ring/reader/stages.hpp"

namespace gpubuf::impl::convert {
namespace {

using Staged = std::optional<cuda::Staging>;

bool is_on_host(cuda::Place place) {
    return place == cuda::Place::pageable || place == cuda::Place::pinned;
}

// Boxes in host memory may change once the call has returned, so they are copied.
void reach_boxes(Job &job, Staged &staged, const Tie &tie) {
    if (job.boxes.data == nullptr) {
        return;
    }
    if (!is_on_host(cuda::place_of(job.boxes.data))) {
        job.boxes.data = cuda::reachable(job.boxes.data, "`boxes`");
        return;
    }
    thread_local std::vector<Box> boxes; // pageable, so the copy reads it at once
    boxes.resize(job.boxes.count);
    for (int i = 0; i < job.boxes.count; ++i) {
        boxes[i] = box_at(job.boxes, i);
    }
    const size_t size = std::span{boxes}.size_bytes();
    job.boxes = {staged.emplace(tie.context.value(), tie.stream, size).upload(boxes.data(), size),
                 job.boxes.count, GPUBUF_DTYPE_FLOAT64, sizeof(Box), sizeof(double)};
}

// For the output's rows up to this one of the picture.
uint64_t needed_for(const Job &job, int row) {
    return bytes_for(job, span_of(job.filter, job.axes.y, {row, row}).last);
}

// Most of a large frame is converted while the rest is still being copied.
void convert_a_copy(Job job, const void *host, cuda::Staging &staging, const Tie &tie) {
    constexpr size_t least_to_split = 4 << 20;
    const auto size = static_cast<size_t>(job.progress.limit);
    const Span picture = job.axes.y.picture;
    const int middle = picture.first + picture.size() * 4 / 5;
    const auto first_part =
        size < least_to_split ? size : static_cast<size_t>(needed_for(job, middle));
    job.source.bytes = staging.upload(host, first_part);
    if (first_part < size) {
        staging.upload_aside(host, first_part, size);
        job.rows = {0, middle};
        queue(job, tie.context.value(), tie.stream);
        staging.join();
        job.rows = {middle + 1, job.axes.y.size - 1};
    }
    if (job.rows.size() > 0) {
        queue(job, tie.context.value(), tie.stream);
    }
}

// Each stage is a wait for some rows, and a launch that converts them in place.
void follow(Job job, Arrivals &arrivals, const gpubuf_frame &frame, const Tie &tie) {
    const cuda::Context &context = tie.context.value();
    const Axis &axis = job.axes.y;
    if (job.boxes.data != nullptr) {
        arrivals.queue_wait(frame, tie, job.progress, bytes_for(job, axis.frame_size - 1));
        queue(job, context, tie.stream);
        return;
    }

    int made = 0;
    const auto make_rows_before = [&](int end) {
        if (end > made) {
            job.rows = {std::exchange(made, end), end - 1};
            queue(job, context, tie.stream);
        }
    };

    // First what needs no wait: the bar below the picture, and the rows that are there already.
    const int end = axis.picture.last + 1;
    if (end < axis.size) {
        job.rows = {end, axis.size - 1};
        queue(job, context, tie.stream);
    }
    int ready = axis.picture.first;
    for (int step = 1 << 16; step != 0; step /= 2) {
        ready += ready + step <= end && needed_for(job, ready + step - 1) <= job.progress.arrived
                     ? step
                     : 0;
    }
    make_rows_before(ready);

    if (made < end && arrivals.spins() && can_follow(context)) {
        job.rows = {made, end - 1};
        queue_following(job, context, tie.stream);
        return;
    }
    const uint64_t row_size =
        job.progress.limit * axis.crop.size() / axis.frame_size / axis.picture.size();
    while (made < end) {
        const int stage_end = end - static_cast<int>(left_after_stage(end - made, row_size));
        arrivals.queue_wait(frame, tie, job.progress, needed_for(job, stage_end - 1));
        make_rows_before(stage_end);
    }
}

} // namespace

void queue_array(Job job, const Tie &tie) {
    Staged boxes;
    reach_boxes(job, boxes, tie);
    Staged copy;
    if (const cuda::Place place = cuda::place_of(job.source.bytes); is_on_host(place)) {
        const auto size = static_cast<size_t>(job.progress.limit);
        job.source.bytes =
            copy.emplace(tie.context.value(), tie.stream, size).upload(job.source.bytes, size);
        if (place == cuda::Place::pinned) { // which the copy has not read yet
            cuda::check(cuda::api.cuStreamSynchronize(tie.stream),
                        "cannot copy the array to the GPU");
        }
    } else {
        job.source.bytes = cuda::reachable(job.source.bytes, "the array");
    }
    queue(job, tie.context.value(), tie.stream);
}

void queue_frame(Job job, Session &session, const gpubuf_frame &frame, const Tie &tie) {
    Staged staged;
    reach_boxes(job, staged, tie);
    if (session.is_early()) {
        prepare(tie.context.value()); // first, since loading would wait behind a wait
        Arrivals &arrivals = session.holds().arrivals();
        job.progress = arrivals.progress(frame, tie,
                                         reinterpret_cast<const std::byte *>(job.source.bytes), {});
        if (job.progress.arrived < job.progress.limit) {
            follow(job, arrivals, frame, tie);
            return;
        }
        job.progress.cancel = nullptr;
    }
    if (frame.host == nullptr || !gains_from_a_copy(job)) {
        queue(job, tie.context.value(), tie.stream);
        return;
    }
    try {
        staged.emplace(tie.context.value(), tie.stream, static_cast<size_t>(job.progress.limit));
    } catch (const Error &) { // the GPU's memory may be full, and the copy is only for speed
        queue(job, tie.context.value(), tie.stream);
        return;
    }
    convert_a_copy(job, frame.host, *staged, tie);
}

} // namespace gpubuf::impl::convert

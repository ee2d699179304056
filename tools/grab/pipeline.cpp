// SPDX-License-Identifier: MIT
// The stages overlap: the feed fills one frame, this thread has the one before filtered, and the
// writer's thread writes the one before that. Waiting for a free slot is the only flow control.
#include "pipeline.hpp"

#include "arrival.hpp"
#include "common/stop.hpp"
#include "feed.hpp"
#include "filter.hpp"
#include "output.hpp"
#include "ring_format.hpp"
#include "text.hpp"
#include "writer.hpp"

#include <gpubuf/gpubuf.hpp>

namespace grab {
namespace {

std::unique_ptr<Filter> choose_filter(const Options &options, Summary &summary) {
    if (!options.edges) {
        return nullptr;
    }
    if (options.processor != Processor::cpu) {
        try {
            return make_gpu_filter(options.gpu, max_slots, options.band_rows);
        } catch (const std::runtime_error &error) {
            if (options.processor == Processor::gpu) {
                fail("cannot filter on GPU {}: {}", options.gpu, error.what());
            }
            summary.processor_reason = error.what();
            say("filtering on the CPU: " + summary.processor_reason);
        }
    }
    return make_cpu_filter(options.band_rows);
}

// The depth is known only once the feed is open, and the feed needs to know the GPU.
std::unique_ptr<Filter> choose_deep_filter(const Options &options, Summary &summary) {
    const auto reason =
        text::format("the GPU filter takes 8-bit luma, and this has {} bits", summary.format.bits);
    if (options.processor == Processor::gpu) {
        fail("cannot filter on GPU {}: {}", options.gpu, reason);
    }
    if (std::exchange(summary.gpu, gpubuf::no_gpu) != gpubuf::no_gpu) {
        summary.processor_reason = reason;
        say("filtering on the CPU: " + reason);
    }
    return make_deep_filter(summary.format);
}

std::unique_ptr<Feed> open_feed(const Options &options, Source *source, int gpu) {
    if (source != nullptr) {
        return make_source_feed(options, *source, gpu);
    }
    return options.kind == Kind::camera ? make_camera_feed(options, gpu)
                                        : make_socket_feed(options, gpu);
}

void describe(const Options &options, const Feed &feed, Summary &summary) {
    try {
        summary.format = from_ring_format(feed.format(), options.needs_luma());
    } catch (const std::runtime_error &error) {
        fail("{}: {}", quote(options.source), error.what());
    }
    if (options.edges) {
        summary.format.range = Range::full; // gradients span black to white whatever the input did
    }
    summary.fourcc = feed.format().fourcc;
    summary.memory = feed.memory();
    summary.transport = feed.transport();
}

// For a frame that was not completed. Its result's slot must not be freed under a running kernel.
void discard(Feed &feed, Filter *filter, const std::optional<gpubuf::Slot> &edges) {
    if (stop::requested()) {
        feed.cancel();
    }
    if (edges) {
        filter->wait(*edges);
    }
}

} // namespace

Summary run_pipeline(const Options &options, Source *source) {
    Summary summary;
    auto filter = choose_filter(options, summary);
    summary.gpu = filter ? filter->gpu() : gpubuf::no_gpu;
    const auto feed = open_feed(options, source, summary.gpu);
    describe(options, *feed, summary);
    if (filter && summary.format.bits > 8) {
        filter = choose_deep_filter(options, summary);
    }
    const Packing packing = luma_packing(summary.fourcc).value_or(Packing{});

    stop::catch_signals(); // first, or a signal would leave the socket behind
    feed->share();

    std::optional<gpubuf::Pool> results;
    if (filter) {
        const size_t size = summary.format.luma_size();
        results.emplace(size, slots_for(size), memory_options(options, summary.gpu));
    }

    // Last, so that no failure above costs the user an existing file.
    std::optional<Output> output;
    if (options.output) {
        output.emplace(*options.output, summary.format);
    }

    feed->start();
    Progress progress;
    // With no filter the queue holds the ring's own frames. No stall timeout could take those back
    // from an output that blocks, so there are only two: one that is being written, and the next.
    Writer writer{filter.get(), output ? &*output : nullptr, packing, filter ? max_slots : 1};
    try {
        for (uint64_t count = 0; count < options.frames.value_or(UINT64_MAX);) {
            writer.wait_for_room();
            auto frame = feed->next();
            if (!stop::requested()) { // after a stop, frames that were not read count as dropped
                summary.skipped = feed->stats().dropped;
            }
            if (!frame) {
                break;
            }
            std::optional<gpubuf::Slot> edges;
            const bool started =
                !filter || filter->start(*frame, packing, edges.emplace(results->acquire()));
            if (!started || !wait_for_arrival(*frame)) {
                discard(*feed, filter.get(), edges);
                continue;
            }
            summary.damaged += frame->damaged() ? 1 : 0;
            const FrameInfo info = load_info(*frame);
            if (edges) {
                frame->release();
                writer.push(std::move(*edges), info);
            } else {
                writer.push(std::move(*frame), info);
            }
            progress.update(++count);
        }
        stop::request(); // a camera would go on, and stall its other readers
    } catch (const std::exception &error) {
        summary.error = error.what();
        stop::request_after_failure();
    }
    try {
        writer.finish();
    } catch (const std::exception &error) {
        summary.error = error.what(); // it concerns an earlier frame than the reader's error
    }

    summary.frames = writer.frames();
    summary.lost_at_source = feed->stats().lost_at_source;
    summary.lost_to_stall = feed->stats().lost_to_stall;
    summary.seconds = progress.seconds();
    if (!summary.error.empty()) {
        summary.end = "error";
    } else if (stop::caught_signal() != 0) {
        summary.end = "interrupted";
    } else if (writer.pipe_closed()) {
        summary.end = "output closed";
    }
    return summary;
}

} // namespace grab

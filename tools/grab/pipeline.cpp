// SPDX-License-Identifier: MIT
// The stages overlap: the source fills one frame, this thread has the one before filtered, and the
// writer's thread writes the one before that. Waiting for a free slot is the only flow control.
#include "pipeline.hpp"

#include "arrival.hpp"
#include "common/progress.hpp"
#include "common/stop.hpp"
#include "filter.hpp"
#include "input.hpp"
#include "output.hpp"
#include "text.hpp"
#include "writer.hpp"

#include <gpubuf/gpubuf.hpp>

#include <functional>

namespace grab {
namespace {

constexpr size_t max_slots = 8;

std::unique_ptr<Filter> fall_back_to_cpu(const Options &options, Summary &summary,
                                         const std::string &reason) {
    if (options.processor == Processor::gpu) {
        fail("cannot filter on GPU {}: {}", options.gpu, reason);
    }
    summary.gpu = gpubuf::no_gpu;
    summary.processor_reason = reason;
    say("filtering on the CPU: " + reason);
    return make_cpu_filter(options.band_rows);
}

std::unique_ptr<Filter> choose_filter(const Options &options, Summary &summary) {
    if (options.processor == Processor::cpu) {
        return make_cpu_filter(options.band_rows);
    }
    try {
        summary.gpu = options.gpu;
        return make_gpu_filter(options.gpu, max_slots, options.band_rows);
    } catch (const std::runtime_error &error) {
        return fall_back_to_cpu(options, summary, error.what());
    }
}

// Four slots keep every stage busy. More absorb jitter, where frames are small.
gpubuf::Pool make_results(const Options &options, const Summary &summary) {
    gpubuf::MemoryOptions memory = options.camera.memory;
    memory.gpu = summary.gpu;
    const size_t size = summary.luma.size();
    return {size, std::clamp<size_t>((64 << 20) / size, 4, max_slots), memory};
}

// For a frame that was not completed. Its result's slot must not be freed under a running kernel.
void discard(gpubuf::Reader &reader, Filter *filter, const std::optional<gpubuf::Slot> &edges) {
    if (stop::requested()) {
        reader.stop();
    }
    if (edges) {
        filter->wait(*edges);
    }
}

} // namespace

Summary run_pipeline(const Options &options) {
    Summary summary;
    auto filter = options.edges ? choose_filter(options, summary) : nullptr;
    Input input{options, summary};
    const Luma luma = summary.luma = luma_in(input.format, options);
    summary.fourcc = input.format.fourcc;
    // The depth is known only once the input is open, and the input needs to know the GPU.
    if (summary.gpu != gpubuf::no_gpu && luma.bits > 8) {
        filter = fall_back_to_cpu(
            options, summary,
            text::format("the GPU filter takes 8-bit luma, and this has {} bits", luma.bits));
    }

    stop::catch_signals(); // first, or a signal would leave the socket behind
    input.share();

    std::optional<gpubuf::Pool> results;
    gpubuf::Format written = input.format;
    if (filter) {
        results = make_results(options, summary);
        // Gradients span black to white whatever the input did.
        written.video.range = GPUBUF_RANGE_FULL;
    }

    // Last, so that no failure above costs the user an existing file.
    std::optional<Output> output;
    if (options.output) {
        output.emplace(*options.output, written, luma);
    }

    input.start();
    terminal::Progress progress{std::chrono::milliseconds{100}};
    // With no filter the queue holds the ring's own frames. No writer could take those back
    // from an output that blocks, so there are only two: one that is being written, and the next.
    Writer writer{filter.get(), output ? &*output : nullptr, filter ? max_slots : 1};
    try {
        for (uint64_t count = 0; count < options.frames.value_or(UINT64_MAX);) {
            writer.wait_for_room();
            auto frame = input.next();
            if (!stop::requested()) { // after a stop, frames that were not read count as dropped
                summary.skipped = input.reader().stats().dropped;
            }
            if (!frame) {
                break;
            }
            if (count == 0 && options.wait_for_readers != 0) {
                progress.restart();
            }
            std::optional<gpubuf::Slot> edges;
            const bool started =
                !filter || filter->start(*frame, luma, edges.emplace(results->acquire()));
            if (!started || !wait_for_arrival(*frame)) {
                discard(input.reader(), filter.get(), edges);
                continue;
            }
            summary.damaged += frame->damaged() ? 1 : 0;
            const std::string tag = interlacing_of(*frame);
            if (edges) {
                frame->release();
                writer.push(std::move(*edges), tag);
            } else {
                writer.push(std::move(*frame), tag);
            }
            progress.show(std::bind_front(progress_line, ++count));
        }
        stop::request(); // a camera would go on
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
    summary.lost_at_source = input.reader().stats().lost_at_source;
    summary.lost_to_stall = input.reader().stats().lost_to_stall;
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

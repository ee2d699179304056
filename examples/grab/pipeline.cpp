// SPDX-License-Identifier: MIT
// Three frames are under way at once: this thread reads one, the GPU filters the one before, and
// the writer's thread writes the one before that. Waiting for a free slot is the only flow control.
#include "pipeline.hpp"

#include "filter.hpp"
#include "output.hpp"
#include "stop.hpp"
#include "text.hpp"
#include "writer.hpp"

#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <limits>

namespace grab {
namespace {

// Four keep every stage busy. More absorb jitter, where frames are small enough to afford them.
size_t slots_for(const Format &format) {
    constexpr size_t budget = size_t{64} << 20;
    return std::clamp<size_t>(budget / format.luma_size(), 4, 8);
}

std::unique_ptr<Filter> choose_filter(const Options &options, size_t slots, Summary &summary) {
    if (!options.edges) {
        return nullptr;
    }
    if (options.processor != Processor::cpu) {
        try {
            return make_gpu_filter(options.gpu, slots);
        } catch (const std::runtime_error &error) {
            if (options.processor == Processor::gpu) {
                fail("cannot filter on GPU {}: {}", options.gpu, error.what());
            }
            summary.processor_reason = error.what();
            say("filtering on the CPU: " + summary.processor_reason);
        }
    }
    return make_cpu_filter();
}

void pump(Source &source, gpubuf::Pool &pool, Filter *filter, Writer &writer, uint64_t limit,
          Progress &progress) {
    const Format &format = source.format();
    const auto pitch = static_cast<size_t>(format.width);
    const Layout layout{format.width, format.height, pitch, pitch};

    for (uint64_t count = 0; count < limit && !stop::requested(); ++count) {
        auto frame = pool.acquire();
        const auto info = source.read(frame.host());
        if (!info) {
            return;
        }
        if (filter == nullptr) {
            writer.push(std::move(frame), *info);
        } else {
            auto edges = pool.acquire();
            filter->start(std::move(frame), edges, layout);
            writer.push(std::move(edges), *info);
        }
        progress.update(count + 1);
    }
}

} // namespace

Summary run_pipeline(const Options &options, Source &source) {
    Summary summary{.format = source.format()};
    if (options.edges) {
        summary.format.range = Range::full; // gradients span 0 to 255 whatever the input did
    }

    const size_t slots = slots_for(summary.format);
    const auto filter = choose_filter(options, slots, summary);
    summary.gpu = filter ? filter->gpu() : gpubuf::no_gpu;
    gpubuf::Pool pool{summary.format.luma_size(),
                      slots,
                      {.gpu = summary.gpu, .backend = options.backend, .label = "gpubuf-grab"}};
    summary.memory = pool.buffer().info();

    // Last, so that no failure above costs the user an existing file.
    std::optional<Output> output;
    if (options.output) {
        output.emplace(*options.output, summary.format);
    }

    stop::catch_signals();
    Progress progress;
    Writer writer{filter.get(), output ? &*output : nullptr, slots};
    try {
        pump(source, pool, filter.get(), writer,
             options.frames.value_or(std::numeric_limits<uint64_t>::max()), progress);
    } catch (const std::exception &error) {
        summary.error = error.what();
    }
    try {
        writer.finish();
    } catch (const std::exception &error) {
        summary.error = error.what(); // it concerns an earlier frame than the reader's error
    }

    summary.frames = writer.frames();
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

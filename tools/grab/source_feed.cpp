// SPDX-License-Identifier: MIT
// A file, a pipe or the pattern writes a ring, and waits when its readers hold every slot.
#include "own_feed.hpp"
#include "ring_format.hpp"

#include <chrono>
#include <exception>

namespace grab {
namespace {

gpubuf::Ring make_ring(const Options &options, const Source &source, int gpu) {
    // The chroma is worth reading only if another process may want it.
    const uint32_t fourcc = options.share ? source.fourcc() : grey_fourcc(source.format().bits);
    const auto format = to_ring_format(source.format(), fourcc);
    return {format,
            slots_for(format.frame_size),
            memory_options(options, gpu),
            {.stall_timeout = options.stall_timeout}};
}

int64_t now_ns() {
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

class SourceFeed final : public OwnFeed<gpubuf::Ring> {
public:
    SourceFeed(const Options &options, Source &source, int gpu)
        : OwnFeed{make_ring(options, source, gpu), options, gpu}, source_{source} {}

    ~SourceFeed() override {
        if (gpubuf::Ring *ring = join()) {
            end_badly(*ring, "the sharing grabber could not start");
        }
    }

    std::optional<gpubuf::Frame> next() override {
        try {
            return OwnFeed::next();
        } catch (const gpubuf::Error &) {
            join();
            if (error_) {
                std::rethrow_exception(error_); // the ring cuts a long message short
            }
            throw;
        }
    }

private:
    static void end_badly(gpubuf::Ring &ring, const char *message) noexcept {
        gpubuf_ring_end(ring.handle(), GPUBUF_ERROR_SYSTEM, message);
    }

    void write(gpubuf::Ring &ring) noexcept override {
        try {
            if (!fill(ring) && stop::failed()) {
                end_badly(ring, "the sharing grabber failed to filter or write its own output");
            }
        } catch (const std::exception &error) {
            error_ = std::current_exception();
            end_badly(ring, error.what());
        }
    }

    Bands bands_of(gpubuf::RingSlot &slot, size_t size) const {
        if (!options_.band_rows) {
            return {size, [](size_t /*bytes*/) {}};
        }
        return {size_t(*options_.band_rows) * source_.format().row_size(),
                [&slot](size_t bytes) { bytes == 0 ? slot.begin(now_ns()) : slot.advance(bytes); }};
    }

    // False if a stop cut the stream short.
    bool fill(gpubuf::Ring &ring) {
        const size_t size = picture_size(ring.format());
        for (uint64_t left = options_.frames.value_or(UINT64_MAX); left != 0;) {
            if (stop::requested()) {
                return false;
            }
            if (auto slot = ring.try_acquire(stop_latency)) {
                const auto info = source_.read(slot->host().first(size), bands_of(*slot, size));
                if (!info) {
                    return !stop::requested();
                }
                slot->publish({.timestamp_ns = options_.band_rows ? 0 : now_ns(),
                               .bytes_used = store_info(*info, ring.format(), slot->host<char>())});
                --left;
            }
        }
        return true;
    }

    Source &source_;
    std::exception_ptr error_; // the thread's, until it is joined
};

} // namespace

std::unique_ptr<Feed> make_source_feed(const Options &options, Source &source, int gpu) {
    return std::make_unique<SourceFeed>(options, source, gpu);
}

} // namespace grab

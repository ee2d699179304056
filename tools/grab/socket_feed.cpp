// SPDX-License-Identifier: MIT
// Every frame of a ring that another process shares.
#include "common/stop.hpp"
#include "feed.hpp"
#include "luma.hpp"
#include "ring_format.hpp"
#include "text.hpp"

namespace grab {
namespace {

class SocketFeed final : public Feed {
public:
    SocketFeed(const Options &options, int gpu)
        : path_{options.source}, reader_{path_, reader_options(options, gpu)},
          first_{reader_.format()}, needs_luma_{options.needs_luma()} {
        require_host_memory();
    }

    [[nodiscard]] const gpubuf::Format &format() const override { return reader_.format(); }
    [[nodiscard]] gpubuf::BufferInfo memory() const override { return reader_.buffer().info(); }
    [[nodiscard]] gpubuf::ReaderStats stats() const override { return reader_.stats(); }
    void cancel() override { reader_.stop(); }

    std::optional<gpubuf::Frame> next() override {
        try {
            while (!reader_.ended() && stop::wait_readable(reader_.fd())) {
                if (auto frame = reader_.try_next()) {
                    if (frame->epoch() != epoch_) {
                        epoch_ = frame->epoch();
                        require_host_memory();
                        require_same_pictures(frame->format());
                    }
                    return frame;
                }
            }
            return std::nullopt;
        } catch (const gpubuf::Error &error) {
            fail("{}: {}", quote(path_), error.what());
        }
    }

private:
    void require_host_memory() const {
        if (memory().backend == gpubuf::Backend::device) {
            fail("{}: the ring is in device memory, and the grabber reads only host memory",
                 quote(path_));
        }
    }

    // The output's header and the filter's memory are made for the first writer's pictures.
    void require_same_pictures(const gpubuf::Format &format) const {
        if (format.fourcc != first_.fourcc || format.width != first_.width ||
            format.height != first_.height) {
            fail("{}: the new writer gives {}x{} {}, and the first gave {}x{} {}; start the "
                 "grabber again",
                 quote(path_), format.width, format.height, quote(fourcc_name(format.fourcc)),
                 first_.width, first_.height, quote(fourcc_name(first_.fourcc)));
        }
        (void)from_ring_format(format, needs_luma_); // which checks its planes
    }

    std::string path_;
    gpubuf::Reader reader_;
    gpubuf::Format first_;
    bool needs_luma_;
    uint64_t epoch_ = 0;
};

} // namespace

std::unique_ptr<Feed> make_socket_feed(const Options &options, int gpu) {
    return std::make_unique<SocketFeed>(options, gpu);
}

} // namespace grab

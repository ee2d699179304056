// SPDX-License-Identifier: MIT
// Every frame of a ring that another process shares.
#include "feed.hpp"
#include "stop.hpp"
#include "text.hpp"

namespace grab {
namespace {

class SocketFeed final : public Feed {
public:
    SocketFeed(const Options &options, int gpu)
        : path_{options.source}, reader_{path_, reader_options(options, gpu)} {
        if (memory().backend == gpubuf::Backend::device) {
            fail("{}: the ring is in device memory, and the grabber reads only host memory",
                 quote(path_));
        }
    }

    [[nodiscard]] const gpubuf::Format &format() const override { return reader_.format(); }
    [[nodiscard]] gpubuf::BufferInfo memory() const override { return reader_.buffer().info(); }
    [[nodiscard]] gpubuf::ReaderStats stats() const override { return reader_.stats(); }
    void cancel() override { reader_.stop(); }

    std::optional<gpubuf::Frame> next() override {
        try {
            while (!reader_.ended() && stop::wait_readable(reader_.fd())) {
                if (auto frame = reader_.try_next()) {
                    return frame;
                }
            }
            return std::nullopt;
        } catch (const gpubuf::Error &error) {
            fail("{}: {}", quote(path_), error.what());
        }
    }

private:
    std::string path_;
    gpubuf::Reader reader_;
};

} // namespace

std::unique_ptr<Feed> make_socket_feed(const Options &options, int gpu) {
    return std::make_unique<SocketFeed>(options, gpu);
}

} // namespace grab

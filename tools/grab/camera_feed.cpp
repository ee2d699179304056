// SPDX-License-Identifier: MIT
// A V4L2 camera writes a ring, and drops frames when its readers hold every slot.
#include "luma.hpp"
#include "own_feed.hpp"
#include "text.hpp"

namespace grab {
namespace {

gpubuf::Camera open_camera(const Options &options, int gpu) {
    const Size size = options.size.value_or(Size{0, 0});
    gpubuf::CameraOptions wanted{.width = static_cast<uint32_t>(size.width),
                                 .height = static_cast<uint32_t>(size.height),
                                 .fourcc = options.pixel_format,
                                 .transport = options.transport,
                                 .memory = memory_options(options, gpu),
                                 .stall_timeout = options.stall_timeout};
    gpubuf::Format found{};
    {
        gpubuf::Camera camera{options.source, wanted};
        found = camera.format();
        if (luma_packing(found.fourcc)) {
            return camera;
        }
    }

    // Each refusal may leave the driver at another size.
    wanted.width = options.size ? wanted.width : found.width;
    wanted.height = options.size ? wanted.height : found.height;
    for (const uint32_t fourcc : luma_fourccs()) {
        try {
            wanted.fourcc = fourcc;
            return gpubuf::Camera{options.source, wanted};
        } catch (const gpubuf::Error &error) {
            if (error.code() != GPUBUF_ERROR_UNSUPPORTED) {
                throw;
            }
        }
    }
    fail("{} gives {}, and has no pixel format with an 8-bit luma; see v4l2-ctl --list-formats",
         quote(options.source), quote(fourcc_name(found.fourcc)));
}

class CameraFeed final : public OwnFeed<gpubuf::Camera> {
public:
    CameraFeed(gpubuf::Transport transport, gpubuf::Camera camera, const Options &options, int gpu)
        : OwnFeed{std::move(camera), options, gpu}, transport_{transport} {}

    ~CameraFeed() override { join(); }

    [[nodiscard]] std::optional<gpubuf::Transport> transport() const override { return transport_; }

private:
    void write(gpubuf::Camera & /*camera*/) noexcept override { stop::wait(); }

    gpubuf::Transport transport_;
};

} // namespace

std::unique_ptr<Feed> make_camera_feed(const Options &options, int gpu) {
    auto camera = open_camera(options, gpu);
    const auto transport = camera.transport();
    return std::make_unique<CameraFeed>(transport, std::move(camera), options, gpu);
}

} // namespace grab

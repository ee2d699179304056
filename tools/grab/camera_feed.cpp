// SPDX-License-Identifier: MIT
// A V4L2 camera writes a ring, and drops frames when its readers hold every slot.
#include "luma.hpp"
#include "own_feed.hpp"
#include "report.hpp"
#include "text.hpp"

namespace grab {
namespace {

// A format that the user did not ask for is used only for this run.
gpubuf::Camera open_camera(const Options &options, int gpu) {
    const Size size = options.size.value_or(Size{0, 0});
    gpubuf::CameraOptions wanted{.width = static_cast<uint32_t>(size.width),
                                 .height = static_cast<uint32_t>(size.height),
                                 .fourcc = options.pixel_format,
                                 .transport = options.transport,
                                 .memory = memory_options(options, gpu),
                                 .stall_timeout = options.stall_timeout,
                                 .pitch = options.pitch.value_or(0)};
    gpubuf::Format found{};
    {
        gpubuf::Camera camera{options.source, wanted};
        found = camera.format();
        if (!options.needs_luma() || luma_packing(found.fourcc)) {
            return camera;
        }
    }

    wanted.restore = true;
    for (const uint32_t fourcc : luma_fourccs()) {
        try {
            wanted.fourcc = fourcc;
            gpubuf::Camera camera{options.source, wanted};
            say(text::format("{} gives {}, which has no luma; using {} for this run",
                             quote(options.source), quote(fourcc_name(found.fourcc)),
                             quote(fourcc_name(fourcc))));
            return camera;
        } catch (const gpubuf::Error &error) {
            if (error.code() != GPUBUF_ERROR_UNSUPPORTED) {
                throw;
            }
        }
    }
    fail("{} gives {}, and has no pixel format with a luma, which -o and --filter need; see gpubuf "
         "cameras",
         quote(options.source), quote(fourcc_name(found.fourcc)));
}

class CameraFeed final : public OwnFeed<gpubuf::Camera> {
public:
    CameraFeed(Transport transport, gpubuf::Camera camera, const Options &options, int gpu)
        : OwnFeed{std::move(camera), options, gpu}, transport_{std::move(transport)} {}

    ~CameraFeed() override { join(); }

    [[nodiscard]] std::optional<Transport> transport() const override { return transport_; }

private:
    void write(gpubuf::Camera & /*camera*/) noexcept override { stop::wait(); }

    Transport transport_;
};

} // namespace

std::unique_ptr<Feed> make_camera_feed(const Options &options, int gpu) {
    auto camera = open_camera(options, gpu);
    const Transport transport{camera.transport(), camera.transport_reason()};
    if (transport.kind == gpubuf::Transport::mmap && !transport.reason.empty()) {
        say(text::format("copying each frame, because the driver cannot write the slots ({})",
                         transport.reason));
    }
    return std::make_unique<CameraFeed>(transport, std::move(camera), options, gpu);
}

} // namespace grab

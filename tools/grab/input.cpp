// SPDX-License-Identifier: MIT
#include "input.hpp"

#include "common/stop.hpp"
#include "luma.hpp"
#include "output.hpp"
#include "text.hpp"

namespace grab {
namespace {

// The chroma of a file is worth reading only if another process may want it.
gpubuf::Camera open_stream(const Options &options, gpubuf::CameraOptions wanted) {
    wanted.fourcc = options.share ? 0 : gpubuf::fourcc("GREY");
    wanted.frames = options.frames.value_or(options.is_pattern ? default_pattern_frames : 0);
    wanted.band_rows = options.band_rows.value_or(0);
    wanted.wait_for_readers = options.wait_for_readers + 1; // the grabber is one too
    return gpubuf::Camera{options.source, wanted};
}

// A format that the user did not ask for is used only for this run.
gpubuf::Camera open_camera(const Options &options, gpubuf::CameraOptions wanted) {
    uint32_t found = 0;
    {
        gpubuf::Camera camera{options.source, wanted};
        found = camera.format().fourcc;
        if (!options.needs_luma() || has_luma(found)) {
            return camera;
        }
    }

    wanted.restore = true;
    for (const gpubuf::PixelFormat &pixels : gpubuf::pixel_formats()) {
        try {
            if (has_luma(wanted.fourcc = pixels.fourcc)) {
                gpubuf::Camera camera{options.source, wanted};
                say(text::format("{} gives {}, which has no luma; using {} for this run",
                                 quote(options.source), quote(fourcc_name(found)),
                                 quote(pixels.v4l2)));
                return camera;
            }
        } catch (const gpubuf::Error &error) {
            if (error.code() != GPUBUF_ERROR_UNSUPPORTED) {
                throw;
            }
        }
    }
    fail("{} gives {}, and has no pixel format with a luma, which -o and --filter need; see gpubuf "
         "cameras",
         quote(options.source), quote(fourcc_name(found)));
}

} // namespace

Input::Input(const Options &options, Summary &summary)
    : options_{options}, reading_{.gpu = summary.gpu,
                                  .early = options.band_rows.has_value(),
                                  .name = options.name,
                                  .wait = options.wait_for_writer,
                                  .reconnect = options.reconnect,
                                  .reconnect_after_end = options.reconnect_after_end,
                                  .keep_damaged = true} {
    if (options.kind == Kind::socket) {
        format = reader_.emplace(options.source, reading_).format();
        summary.memory = reader_->buffer().info();
        check_ring(format);
        return;
    }

    gpubuf::CameraOptions wanted = options.camera;
    wanted.gpu = summary.gpu;
    camera_ =
        options.kind == Kind::camera ? open_camera(options, wanted) : open_stream(options, wanted);
    format = camera_->format();
    summary.memory = camera_->buffer().info();
    summary.transport = camera_->transport();
    summary.transport_reason = camera_->transport_reason();
    if (summary.transport == gpubuf::Transport::mmap && !summary.transport_reason.empty()) {
        say(text::format("copying each frame, because the driver cannot write the slots ({})",
                         summary.transport_reason));
    }
    warn_of_news();
    if (has_guessed_encoding(format)) {
        say(text::format("the stream names no colour matrix; taking {} from its size, which "
                         "--encoding overrides",
                         format.video.encoding == GPUBUF_ENCODING_BT709 ? "bt709" : "bt601"));
    }
    if (options.kind != Kind::camera) {
        reader_ = camera_->reader(reading_); // before any other reader can start the frames
    }
}

Input::~Input() {
    stop::request();
    if (closer_.joinable()) {
        closer_.join();
    }
}

void Input::warn_of_news() {
    if (const std::string before = std::exchange(warning_, camera_->warning());
        warning_ != before && !warning_.empty()) {
        say(warning_);
    }
}

void Input::share() const {
    if (options_.share) {
        camera_->share(*options_.share, options_.share_group);
    }
}

void Input::start() {
    if (!reader_) {
        constexpr std::chrono::milliseconds stop_latency{100};
        while (options_.wait_for_readers != 0 && !stop::requested() &&
               !camera_->wait_for_readers(options_.wait_for_readers, stop_latency)) {
        }
        reader_ = camera_->reader(reading_);
    }
    if (camera_) {
        closer_ = std::thread{[this] {
            stop::wait();
            gpubuf_camera_end(camera_->handle(), stop::failed() ? GPUBUF_ERROR_SYSTEM : GPUBUF_OK,
                              "the sharing grabber failed to filter or write its own output");
            warn_of_news();
            camera_.reset();
        }};
    }
}

std::optional<gpubuf::Frame> Input::next() {
    if (options_.kind != Kind::socket) {
        return reader_->next();
    }
    try {
        while (!reader_->ended() && stop::wait_readable(reader_->fd())) {
            if (auto frame = reader_->try_next()) {
                if (std::exchange(epoch_, frame->epoch()) != frame->epoch()) {
                    check_ring(frame->format());
                }
                return frame;
            }
        }
        return std::nullopt;
    } catch (const gpubuf::Error &error) {
        fail("{}: {}", quote(options_.source), error.what());
    }
}

// The output's header and the filter's memory are made for the first writer's pictures.
void Input::check_ring(const gpubuf::Format &now) const {
    if (reader_->buffer().info().backend == gpubuf::Backend::device) {
        fail("{}: the ring is in device memory, and the grabber reads only host memory",
             quote(options_.source));
    }
    if (now.fourcc != format.fourcc || now.width != format.width || now.height != format.height) {
        fail("{}: the new writer gives {}, and the first gave {}; start the grabber again",
             quote(options_.source), gpubuf::to_string(now), gpubuf::to_string(format));
    }
    (void)luma_in(now, options_); // which checks its planes
}

} // namespace grab

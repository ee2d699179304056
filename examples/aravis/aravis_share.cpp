// SPDX-License-Identifier: MIT
// A GenICam camera fills gpubuf slots through Aravis, and other processes read them there.
//
//   aravis-share Fake_1 camera.sock 100 &
//   gpubuf-grab camera.sock --filter edges -o edges.y4m
#include <gpubuf/gpubuf.hpp>

#include <arv.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

struct Unref {
    void operator()(void *object) const noexcept { g_object_unref(object); }
};

template <class T> using Object = std::unique_ptr<T, Unref>;

// Calls an Aravis function whose last parameter receives an error, and throws that.
template <class Function, class... Args> auto call(Function function, Args... args) {
    struct Check {
        GError *error = nullptr;
        ~Check() noexcept(false) {
            if (error != nullptr) {
                const std::string message = error->message;
                g_error_free(error);
                throw std::runtime_error{message};
            }
        }
    } check;
    return function(args..., &check.error);
}

Object<ArvCamera> open_camera(const std::string &name) {
    if (name.starts_with("Fake")) { // it lives in this process, so search no network and no bus
        arv_enable_interface("Fake");
        arv_disable_interface("GigEVision");
        arv_disable_interface("USB3Vision");
    }
    Object<ArvCamera> camera{call(arv_camera_new, name.c_str())};
    call(arv_camera_set_pixel_format, camera.get(), ARV_PIXEL_FORMAT_MONO_8);
    call(arv_camera_set_acquisition_mode, camera.get(), ARV_ACQUISITION_MODE_CONTINUOUS);
    return camera;
}

gpubuf::Format format_of(ArvCamera *camera) {
    int width = 0;
    int height = 0;
    call(arv_camera_get_region, camera, nullptr, nullptr, &width, &height);
    auto format = gpubuf::make_format(gpubuf::fourcc("GREY"), width, height);
    format.frame_size = call(arv_camera_get_payload, camera); // chunk data may follow the pixels
    return format;
}

void capture(ArvCamera *camera, gpubuf::Ring &ring, uint64_t frames) {
    // Announce each slot. Given memory, an ArvBuffer neither allocates nor frees any.
    std::vector<Object<ArvBuffer>> buffers;
    for (const auto &slot : ring.slots()) {
        buffers.emplace_back(arv_buffer_new(slot.size(), slot.host().data()));
    }
    const Object<ArvStream> stream{call(arv_camera_create_stream, camera, nullptr, nullptr)};
    const auto queue_free_slots = [&] {
        while (auto slot = ring.try_acquire()) {
            ArvBuffer *buffer = buffers[slot->keep_acquired().index()].get();
            arv_stream_push_buffer(stream.get(), ARV_BUFFER(g_object_ref(buffer)));
        }
    };
    queue_free_slots();
    call(arv_camera_start_acquisition, camera);

    for (guint64 reported = 0; frames != 0; queue_free_slots()) {
        // The timeout, in microseconds, is for when the readers hold every slot.
        const Object<ArvBuffer> buffer{arv_stream_timeout_pop_buffer(stream.get(), 10'000)};
        if (!buffer) {
            continue;
        }
        guint64 underruns = 0;
        arv_stream_get_statistics(stream.get(), nullptr, nullptr, &underruns);
        const auto *pixels =
            static_cast<const std::byte *>(arv_buffer_get_data(buffer.get(), nullptr));
        ring.publish(pixels,
                     {.timestamp_ns = static_cast<int64_t>(arv_buffer_get_timestamp(buffer.get())),
                      .damaged = arv_buffer_get_status(buffer.get()) != ARV_BUFFER_STATUS_SUCCESS,
                      .lost_to_stall = underruns - std::exchange(reported, underruns)});
        std::printf("frame %" G_GUINT64_FORMAT " is at byte %td of the ring's %zu\n",
                    arv_buffer_get_frame_id(buffer.get()), pixels - ring.buffer().host().data(),
                    ring.buffer().size());
        --frames;
    }
    call(arv_camera_stop_acquisition, camera);
}

} // namespace

int main(int argc, char **argv) try {
    guint64 frames = 0;
    if (argc != 4 || !g_ascii_string_to_unsigned(argv[3], 10, 1, G_MAXUINT64, &frames, nullptr)) {
        std::fputs("usage: aravis-share CAMERA SOCKET FRAMES\n", stderr);
        return 2;
    }
    const auto camera = open_camera(argv[1]);
    gpubuf::Ring ring{format_of(camera.get()), 8, {.label = "aravis-share"}};
    ring.share(argv[2]);
    ring.wait_for_readers(1);
    try {
        capture(camera.get(), ring, frames);
    } catch (const std::exception &error) {
        ring.end({GPUBUF_ERROR_SYSTEM, error.what()});
        throw;
    }
    ring.end();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "aravis-share: %s\n", error.what());
    return 1;
}

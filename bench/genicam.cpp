// SPDX-License-Identifier: MIT
// gpubuf-bench-genicam: the CPU time for each frame of a GigE Vision camera, beside a bare Aravis
// loop with the same socket. `make bench-genicam` runs it on Aravis's fake camera.
#include "measure.hpp"

#include <gpubuf/gpubuf.hpp>

#include <arv.h>

#include <cstdio>
#include <memory>

namespace {

constexpr int side = 2048;
constexpr int frame_rate = 25;
constexpr int frames = 50;
constexpr int first_frames = 10; // are not counted, since they touch new memory

template <class T> using Owned = std::unique_ptr<T, void (*)(void *)>;

// Of the whole process. `take` waits for a frame, and says whether it is a good one.
double milliseconds_a_frame(const std::function<bool()> &take) {
    std::clock_t start = 0;
    for (int frame = -first_frames; frame < frames; ++frame) {
        start = frame == 0 ? std::clock() : start;
        bench::require(take() || frame < 0, "a damaged frame");
    }
    return static_cast<double>(std::clock() - start) * 1000 / CLOCKS_PER_SEC / frames;
}

double with_gpubuf(const std::string &address) {
    const gpubuf::Camera camera{"genicam:" + address,
                                {.width = side, .height = side, .frame_rate = {frame_rate, 1}}};
    gpubuf::Reader reader = camera.reader({.keep_damaged = true});
    return milliseconds_a_frame([&] { return !reader.next().value().damaged(); });
}

// The camera is still set as above.
double bare(const std::string &address) {
    const Owned<ArvCamera> camera{arv_camera_new(address.c_str(), nullptr), g_object_unref};
    bench::require(camera != nullptr, "no camera");
    arv_camera_gv_set_stream_options(camera.get(), ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    const Owned<ArvStream> stream{arv_camera_create_stream(camera.get(), nullptr, nullptr, nullptr),
                                  g_object_unref};
    g_object_set(stream.get(), "socket-buffer", ARV_GV_STREAM_SOCKET_BUFFER_FIXED,
                 "socket-buffer-size", 2 * side * side, nullptr);
    for (int buffer = 0; buffer < 8; ++buffer) {
        arv_stream_push_buffer(stream.get(), arv_buffer_new(size_t{side} * side, nullptr));
    }
    arv_camera_start_acquisition(camera.get(), nullptr);
    const double time = milliseconds_a_frame([&] {
        ArvBuffer *buffer = arv_stream_pop_buffer(stream.get());
        const bool is_good = arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS;
        arv_stream_push_buffer(stream.get(), buffer);
        return is_good;
    });
    arv_camera_stop_acquisition(camera.get(), nullptr);
    return time;
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::fputs("usage: gpubuf-bench-genicam ADDRESS\n", stderr);
        return 2;
    }
    const std::string address = argv[1];
    const auto series = bench::interleave({{"gpubuf", [&] { return with_gpubuf(address); }},
                                           {"Aravis", [&] { return bare(address); }}},
                                          7);
    std::printf("{\"gpubuf_ms\": %.3f, \"aravis_ms\": %.3f, \"genicam_cpu_vs_aravis\": %.3f}\n",
                series[0].median(), series[1].median(), series[0].median() / series[1].median());
} catch (const std::exception &error) {
    std::fprintf(stderr, "gpubuf-bench-genicam: %s\n", error.what());
    return 1;
}

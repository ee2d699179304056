// SPDX-License-Identifier: MIT
// Records a camera, and then converts one frame of the file. Link with gpubuf-recording.
#include <gpubuf/recording.hpp>

#include <cstdio>

int main(int argc, char **argv) try {
    if (argc != 3) {
        std::fputs("usage: record-and-read SOURCE FILE\n", stderr);
        return 2;
    }
    gpubuf::Camera camera{argv[1]};
    gpubuf::Recorder recorder{
        {{camera.reader({.keep_damaged = true}), "/camera"}}, argv[2], {.frames = 10}};
    recorder.wait();
    recorder.close();

    const gpubuf::RecordedFrames frames = gpubuf::Recording{argv[2]}["/camera"];
    const gpubuf::RecordedFrame frame = frames.at(frames[7].timestamp_ns());
    const gpubuf::Converter convert{
        frames.format(), 1, 1, {.dtype = gpubuf::DType::uint8, .channels = 1}};
    uint8_t brightness = 0;
    convert(frame, convert.array(&brightness));
    std::printf("%zu frames; frame %d has a brightness of %d\n", frames.size(),
                static_cast<int>(frame.sequence()), brightness);
} catch (const std::exception &error) {
    std::fprintf(stderr, "record-and-read: %s\n", error.what());
    return 1;
}

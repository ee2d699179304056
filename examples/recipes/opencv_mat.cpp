// SPDX-License-Identifier: MIT
// A cv::Mat over a slot and over a frame, with no copy. Neither may outlive what it lies over.
#include <gpubuf/gpubuf.hpp>

#include <opencv2/core.hpp>

#include <cstdio>

// OpenCV has no read-only Mat. Do not write to this one: other readers have the same pixels.
static cv::Mat as_mat(const gpubuf::Plane<const uint8_t> &plane) {
    const int depth = plane.channel_size == 2 ? CV_16U : CV_8U;
    return {static_cast<int>(plane.height), static_cast<int>(plane.width),
            CV_MAKETYPE(depth, plane.channels), const_cast<uint8_t *>(plane.data), plane.pitch};
}

int main() try {
    constexpr int pitch = 2048;
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("BGR3"), 640, 480, pitch), 2};
    gpubuf::Reader reader = ring.reader();

    gpubuf::RingSlot slot = ring.acquire();
    cv::Mat(480, 640, CV_8UC3, slot.host().data(), pitch).setTo(cv::Scalar{10, 20, 30});
    slot.publish();

    const gpubuf::Frame frame = reader.next().value();
    const cv::Scalar mean = cv::mean(as_mat(frame.host().plane(0)));
    std::printf("mean colour %.1f %.1f %.1f\n", mean[0], mean[1], mean[2]);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

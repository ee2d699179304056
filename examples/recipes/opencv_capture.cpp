// SPDX-License-Identifier: MIT
// OpenCV's VideoCapture reads the ring at a socket, through the GStreamer plug-in.
#include <opencv2/videoio.hpp>

#include <iostream>

int main(int argc, char **argv) {
    const std::string socket = argc > 1 ? argv[1] : "camera.ring";
    cv::VideoCapture capture{"gpubufsrc path=" + socket +
                                 " ! videoconvert ! video/x-raw,format=BGR ! appsink sync=false",
                             cv::CAP_GSTREAMER};
    for (cv::Mat image; capture.read(image);) {
        const cv::Scalar mean = cv::mean(image);
        std::cout << image.cols << 'x' << image.rows << ", mean BGR " << mean[0] << ' ' << mean[1]
                  << ' ' << mean[2] << std::endl;
    }
    return capture.isOpened() ? 0 : 1;
}

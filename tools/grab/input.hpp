// SPDX-License-Identifier: MIT
// The reader that the grabber takes its frames from: of its own camera, or of another process's
// ring.
#pragma once

#include "report.hpp"

#include <thread>

namespace grab {

/// Must outlive its frames.
class Input {
public:
    /// Registers the frames with the summary's GPU, if it has one, and describes the first ring
    /// there.
    Input(const Options &options, Summary &summary);
    ~Input();

    void share() const;

    /// Lets the frames flow, once the readers that the options ask for have joined.
    void start();

    /// Waits. Empty at the end, or soon after a stop.
    std::optional<gpubuf::Frame> next();

    /// From start() on.
    gpubuf::Reader &reader() { return *reader_; }

    gpubuf::Format format{}; // of the first ring

private:
    void warn_of_news();
    void check_ring(const gpubuf::Format &now) const;

    const Options &options_;
    const gpubuf::ReaderOptions reading_;
    std::optional<gpubuf::Camera> camera_;
    std::optional<gpubuf::Reader> reader_;
    uint64_t epoch_ = 0;

    // From start() on it has the camera, and destroys it after a stop. So the socket goes even
    // while the output is stalled.
    std::string warning_; // the last that was printed
    std::thread closer_;
};

} // namespace grab

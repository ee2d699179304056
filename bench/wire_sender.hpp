// SPDX-License-Identifier: MIT
// Sends YCbCr 4:2:2 by RFC 4175 to a free port on loopback, at an even pace.
#pragma once

#include "measure.hpp"

#include <gpubuf/gpubuf.hpp>

#include <fd.hpp>

#include <filesystem>

#include <netinet/in.h>

namespace bench {

class WireSender {
public:
    struct Stream {
        uint32_t height; // of 16:9
        uint32_t depth;
        uint32_t frame_rate;
    };

    struct Way {
        size_t batch = 1;    // packets in each system call
        bool joined = false; // as one message, as a network card's GRO gives them
        size_t threads = 1;
    };

    explicit WireSender(Stream stream);
    WireSender(const WireSender &) = delete;
    WireSender &operator=(const WireSender &) = delete;
    ~WireSender();

    [[nodiscard]] std::string sdp_file() const { return file_; }
    [[nodiscard]] uint16_t port() const noexcept { return ntohs(address_.sin_port); }

    /// The number of a frame's picture. There are fewer than slots, so old contents are wrong.
    static size_t picture_of(uint64_t frame) { return frame % 3; }
    std::vector<std::vector<uint8_t>> pictures;

    uint64_t frames_sent = 0;

    /// Returns the time just before the last system call.
    int64_t send(uint64_t frames, Way way);

private:
    void send_batch(uint64_t first, size_t count, bool joined, int64_t &began_ns) const;

    const Stream stream_;
    const size_t row_size_;
    const size_t payload_; // divides a row
    const size_t packets_; // in a frame
    const gpubuf::impl::Fd socket_;
    sockaddr_in address_{};
    std::filesystem::path file_;
};

} // namespace bench

// SPDX-License-Identifier: MIT
#include "wire_sender.hpp"

#include "gpu.hpp"

#include <atomic>
#include <fstream>
#include <future>

#include <netinet/udp.h>

namespace bench {

WireSender::WireSender(Stream stream)
    : stream_{stream}, row_size_{size_t{stream.height} * 16 / 9 * stream.depth / 4},
      payload_{stream.depth == 10 ? 1200U : 1280U}, packets_{row_size_ / payload_ * stream.height},
      socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)} {
    for (uint64_t number = 0; number == 0 || picture_of(number) != 0; ++number) {
        fill_random(pictures.emplace_back(row_size_ * stream.height), number);
    }
    address_ = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto *address = reinterpret_cast<sockaddr *>(&address_);
    socklen_t size = sizeof address_;
    const gpubuf::impl::Fd probe{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    require(bind(probe.get(), address, size) == 0 &&
                getsockname(probe.get(), address, &size) == 0 &&
                connect(socket_.get(), address, size) == 0,
            "a socket on loopback");
    std::string name = std::filesystem::temp_directory_path() / "gpubuf-bench-XXXXXX.sdp";
    require(bool{gpubuf::impl::Fd{mkstemps(name.data(), 4)}}, "a temporary file");
    std::ofstream{file_ = name} << "m=video " << port()
                                << " RTP/AVP 96\nc=IN IP4 127.0.0.1\na=rtpmap:96 raw/90000\n"
                                << "a=fmtp:96 sampling=YCbCr-4:2:2; width="
                                << stream.height * 16 / 9 << "; height=" << stream.height
                                << "; depth=" << stream.depth << "\n";
}

WireSender::~WireSender() {
    unlink(file_.c_str());
}

void WireSender::send_batch(uint64_t first, size_t count, bool joined, int64_t &began_ns) const {
    constexpr size_t most = 48;
    std::array<std::array<uint16_t, 10>, most> headers;
    std::array<iovec, 2 * most> vectors;
    std::array<mmsghdr, most> messages;
    for (size_t i = 0; i < count; ++i) {
        const uint64_t frame = (first + i) / packets_;
        const size_t at = (first + i) % packets_ * payload_;
        const uint64_t time = frame * 90'000 / stream_.frame_rate;
        const bool is_last = at + payload_ == pictures[0].size();
        const std::array<uint64_t, 10> fields{is_last ? 0x80e0U : 0x8060U,
                                              first + i,
                                              time >> 16,
                                              time,
                                              0,
                                              1,
                                              0,
                                              payload_,
                                              at / row_size_,
                                              at % row_size_ * 4 / stream_.depth};
        std::ranges::transform(fields, headers.at(i).begin(),
                               [](uint64_t field) { return htons(static_cast<uint16_t>(field)); });
        vectors[2 * i] = {&headers[i], sizeof headers[i]};
        vectors[2 * i + 1] = {const_cast<uint8_t *>(&pictures[picture_of(frame)][at]), payload_};
        messages[i] = {{nullptr, 0, &vectors[2 * i], joined ? 2 * count : 2, nullptr, 0, 0}, 0};
    }
    const int calls = joined ? 1 : static_cast<int>(count);
    began_ns = now_ns();
    require(sendmmsg(socket_.get(), messages.data(), calls, 0) == calls, "sending");
}

int64_t WireSender::send(uint64_t frames, Way way) {
    const int segment = way.joined ? static_cast<int>(payload_) + 20 : 0;
    require(setsockopt(socket_.get(), SOL_UDP, UDP_SEGMENT, &segment, sizeof segment) == 0,
            "UDP_SEGMENT");
    const uint64_t first = frames_sent * packets_;
    const uint64_t end = first + frames * packets_;
    const double gap_ns = 1e9 / stream_.frame_rate / static_cast<double>(packets_);
    const int64_t start_ns = now_ns();
    std::atomic<uint64_t> next = first;
    const auto work = [&] {
        int64_t began_ns = 0;
        for (uint64_t at = 0; (at = next.fetch_add(way.batch)) < end;) {
            while (static_cast<double>(now_ns() - start_ns) <
                   static_cast<double>(at - first) * gap_ns) {
            }
            send_batch(at, std::min<uint64_t>(way.batch, end - at), way.joined, began_ns);
        }
        return began_ns;
    };
    std::vector<std::future<int64_t>> others;
    while (others.size() + 1 < way.threads) {
        others.push_back(std::async(std::launch::async, work));
    }
    int64_t last_ns = work();
    for (auto &other : others) {
        last_ns = std::max(last_ns, other.get());
    }
    frames_sent += frames;
    return last_ns;
}

} // namespace bench

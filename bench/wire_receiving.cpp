// SPDX-License-Identifier: MIT
// The RTP receiver alone: its CPU time beside GStreamer's, and the highest rate that it carries.
#include "common/formatting.hpp"
#include "parts.hpp"
#include "process.hpp"
#include "wire_sender.hpp"

#include <fstream>
#include <future>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;

// Whether the kernel has a UDP socket on this port.
bool is_listening(uint16_t port) {
    const std::string table{std::istreambuf_iterator{std::ifstream{"/proc/net/udp"}.rdbuf()}, {}};
    return table.find(text::format(":{:04X} 00000000:0000", port)) != table.npos;
}

// Sends frames, and returns whether they left on time and all came whole.
bool carries(WireSender::Stream stream, WireSender::Way way) {
    WireSender sender{stream};
    gpubuf::Camera camera{sender.sdp_file()};
    gpubuf::Reader reader = camera.reader();
    constexpr double duration = 2;
    const auto frames = static_cast<uint64_t>(duration * stream.frame_rate);
    auto whole = std::async(std::launch::async, [&] {
        uint64_t count = 0;
        for (std::optional<gpubuf::Frame> frame; count < frames && (frame = reader.next());
             ++count) {
        }
        return count;
    });
    const double time = seconds([&] { sender.send(frames, way); });
    whole.wait_for(200ms);
    camera.end();
    return whole.get() == frames && time < duration * 1.02;
}

} // namespace

void measure_wire_cpu(Report &report) {
    constexpr WireSender::Stream stream{1080, 10, 30};
    constexpr uint64_t frames = 15;
    WireSender to_theirs{stream};
    const std::string pipeline = text::format(
        "exec gst-launch-1.0 -q udpsrc address=127.0.0.1 port={} buffer-size=10368000 "
        "caps='application/x-rtp,media=video,"
        "clock-rate=90000,encoding-name=RAW,sampling=YCbCr-4:2:2,depth=(string)10,"
        "width=(string)1920,height=(string)1080' ! rtpvrawdepay ! fakesink >/dev/null 2>&1",
        to_theirs.port());
    const Process gstreamer{[&] { execlp("sh", "sh", "-c", pipeline.c_str(), nullptr); }};
    for (int tries = 0; !is_listening(to_theirs.port()); ++tries) {
        if (tries == 100) {
            report.skipped.emplace_back(
                "wire-cpu: gst-launch-1.0 did not start with udpsrc and rtpvrawdepay");
            return;
        }
        std::this_thread::sleep_for(50ms);
    }
    clockid_t their_clock{};
    require(clock_getcpuclockid(gstreamer.id(), &their_clock) == 0, "GStreamer's CPU time");

    WireSender to_ours{stream};
    const gpubuf::Camera camera{to_ours.sdp_file(), {.slots = frames + 4}};
    gpubuf::Reader reader = camera.reader({.keep_damaged = true});
    const auto cost = [&](WireSender &sender, const auto &used) {
        const double before = used();
        sender.send(frames, {});
        std::this_thread::sleep_for(50ms);
        return (used() - before) * 1e3 / frames;
    };
    const auto ours = [&] {
        const double time = cost(to_ours, cpu_seconds_of_other_threads);
        for (uint64_t number = to_ours.frames_sent - frames; number < to_ours.frames_sent;
             ++number) {
            const auto frame = reader.try_next();
            require(frame && std::ranges::equal(frame->bytes<uint8_t>(),
                                                to_ours.pictures[WireSender::picture_of(number)]),
                    "a frame over RTP; " + camera.warning());
        }
        return time;
    };
    const auto theirs = [&] { return cost(to_theirs, [&] { return cpu_seconds(their_clock); }); };
    const Measurement cpu =
        report.add({"CPU time to receive a 10-bit 1080p frame over RTP", "ms", Better::lower,
                    interleave({{"gpubuf", ours}, {"udpsrc ! rtpvrawdepay", theirs}}, 7)});
    report.ratios.push_back({"rtp_cpu_vs_gstreamer", cpu.advantage(1), 2});
}

void measure_wire_rate(Report &report) {
    constexpr std::array<WireSender::Stream, 10> steps{{{1080, 10, 30},
                                                        {1080, 10, 60},
                                                        {1080, 10, 120},
                                                        {2160, 10, 45},
                                                        {2160, 10, 60},
                                                        {2160, 10, 90},
                                                        {2160, 10, 120},
                                                        {2160, 10, 180},
                                                        {2160, 10, 240},
                                                        {2160, 10, 360}}};
    const size_t threads = std::clamp(std::thread::hardware_concurrency() / 4, 1U, 4U);
    std::vector<Series> ways;
    for (const bool joined : {false, true}) {
        double highest = 0;
        std::string name = "none";
        for (const WireSender::Stream &step : steps) {
            if (!carries(step, {joined ? 48U : 16U, joined, threads})) {
                break;
            }
            highest = 16.0 / 9 * step.height * step.height * 20 * step.frame_rate * 1e-9;
            name = text::format("{}p{}", step.height, step.frame_rate);
        }
        ways.push_back(
            {(joined ? "packets joined by GRO: " : "single packets: ") + name, {highest}});
    }
    report.add({"10-bit video over RTP that one thread receives with no loss", "Gb/s",
                Better::higher, ways});
}

} // namespace bench

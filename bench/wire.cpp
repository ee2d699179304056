// SPDX-License-Identifier: MIT
// The time from sending a frame's last RTP packet to the GPU's result, over loopback.
#include "centroid.hpp"
#include "parts.hpp"
#include "stages.hpp"
#include "wire_sender.hpp"

#include <cstring>
#include <future>
#include <numeric>

namespace bench {
namespace {

// Each call has one frame sent, checks the result, and returns the microseconds from just before
// the last packet was sent until the CPU saw that result.
class WireFollower {
public:
    explicit WireFollower(uint32_t depth) : sender_{{1080, depth, 60}} {
        load_centroid_kernels();
        check(cudaMemsetAsync(tally_.get(), 0, sizeof(Tally), stream()));
        const DeviceMemory copy = device_memory(size_);
        for (const std::vector<uint8_t> &pixels : sender_.pictures) {
            byte_sums_.push_back(std::accumulate(pixels.begin(), pixels.end(), uint64_t{0}));
            const auto *words = reinterpret_cast<const uint32_t *>(pixels.data());
            word_sums_.push_back(std::accumulate(words, words + size_ / 4, uint32_t{0}));
            check(cudaMemcpyAsync(copy.get(), pixels.data(), size_, cudaMemcpyDefault, stream()));
            convert_(gpubuf::Array{{GPUBUF_DTYPE_UINT8, 1, {size_}}, {}, copy.get()},
                     convert_.array(tensors_.emplace_back(device_memory(tensor_size_)).get()),
                     stream());
        }
        raise_flag(results(), stream()); // so that both kernels are loaded
        flag_difference(results() + 1, out_.get(), out_.get(), tensor_size_, stream());
        check(cudaStreamSynchronize(stream()));
    }

    double follow() {
        const double time = one_frame(true, [&](gpubuf::Frame &frame) {
            const gpubuf_plane &plane = frame.format().planes[0];
            Luma bytes = frame.on(stream()).plane(0);
            bytes.width = plane.pitch;
            bytes.channels = 1;
            launch_brightness(results(), bytes, frame.progress(stream()), stream());
        });
        require(results()[0] == byte_sums_[shown()], "the sum of a frame that was followed");
        return time;
    }

    double whole() {
        const double time = one_frame(true, [&](gpubuf::Frame &frame) {
            const uint8_t *pixels = frame.on(stream()).data();
            frame.wait(size_);
            answer(results(), reinterpret_cast<Tally *>(tally_.get()), pixels, size_, stream());
        });
        require(static_cast<uint32_t>(results()[0]) == (total_ += word_sums_[shown()]),
                "the sum of a whole frame");
        return time;
    }

    double tensor(bool spins, bool waits) {
        const double time = one_frame(spins, [&](gpubuf::Frame &frame) {
            if (waits) {
                frame.wait(size_);
            }
            convert_(frame, convert_.array(out_.get()), stream());
            raise_flag(results(), stream());
        });
        flag_difference(results() + 1, out_.get(), tensors_[shown()].get(), tensor_size_, stream());
        check(cudaStreamSynchronize(stream()));
        require(results()[1] == 0, "a frame's tensor");
        return time;
    }

private:
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
    [[nodiscard]] uint64_t *results() const { return reinterpret_cast<uint64_t *>(results_.get()); }
    [[nodiscard]] size_t shown() const { return WireSender::picture_of(sender_.frames_sent - 1); }

    template <class Queue> double one_frame(bool spins, Queue queue) {
        results()[0] = results()[1] = 0;
        auto last_packet_ns = std::async(std::launch::async, [&] { return sender_.send(1, {}); });
        gpubuf::Frame frame = readers_[spins ? 1 : 0].next().value();
        queue(frame);
        spin_until("the result", [&] { return std::atomic_ref{results()[0]}.load() != 0; });
        const int64_t seen_ns = now_ns();
        require(frame.confirm(), "a frame over RTP; " + camera_.warning());
        check(cudaStreamSynchronize(stream()));
        (void)readers_[spins ? 0 : 1].next();
        return static_cast<double>(seen_ns - last_packet_ns.get()) * 1e-3;
    }

    WireSender sender_;
    const size_t size_ = sender_.pictures[0].size();
    const Stream stream_ = make_stream();
    const gpubuf::Camera camera_{sender_.sdp_file(), {.gpu = 0}};
    std::array<gpubuf::Reader, 2> readers_{
        camera_.reader({.gpu = 0, .early = true}),
        camera_.reader({.gpu = 0, .spin = std::chrono::seconds{1}, .early = true})};
    const gpubuf::Converter convert_{
        camera_.format(), 640, 360, {.dtype = gpubuf::DType::float16, .gpu = 0}};
    const size_t tensor_size_ = convert_.format().frame_size;
    const PinnedMemory results_ = pinned_memory(4096);
    const DeviceMemory tally_ = device_memory(sizeof(Tally));
    const DeviceMemory out_ = device_memory(tensor_size_);
    std::vector<DeviceMemory> tensors_;
    std::vector<uint64_t> byte_sums_;
    std::vector<uint32_t> word_sums_;
    uint32_t total_ = 0;
};

} // namespace

void measure_wire(Report &report) {
    constexpr size_t batch = 25;
    const size_t rounds = std::max<size_t>(report.row_frames / 1000, 5);
    for (const uint32_t depth : {8, 10}) {
        WireFollower follower{depth};
        const std::string work = "Last packet of " + std::to_string(depth) + "-bit 1080p60 to ";
        const Measurement sums = report.add(
            {work + "a kernel's sum", "us", Better::lower,
             interleave({{"gpubuf, following the rows", [&] { return follower.follow(); }},
                         {"the whole frame", [&] { return follower.whole(); }}},
                        rounds, batch),
             true});
        depth == 8
            ? report.ratios.push_back({"wire_follow_vs_whole", sums.advantage(1), 8})
            : report.other_ratios.push_back({"wire_10_bit_follow_vs_whole", sums.advantage(1)});
        report.add(
            {work + "a tensor", "us", Better::lower,
             interleave({{"gpubuf, by default", [&] { return follower.tensor(false, false); }},
                         {"gpubuf, with spin", [&] { return follower.tensor(true, false); }},
                         {"the whole frame", [&] { return follower.tensor(true, true); }}},
                        rounds, batch),
             true});
    }
}

} // namespace bench

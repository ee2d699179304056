// SPDX-License-Identifier: MIT
// The converter: from a whole frame, and from the last row of one that another process writes.
#include "parts.hpp"
#include "sensor.hpp"
#include "stages.hpp"

#include <cuda_fp16.h>

#include <cmath>

namespace bench {
namespace {

constexpr int64_t readout_ns = 8'000'000;

gpubuf::Converter converter_for(const gpubuf::Format &format, uint32_t across, uint32_t down) {
    return {format,
            across,
            down,
            {.dtype = gpubuf::DType::float16,
             .mean = {0.485F, 0.456F, 0.406F},
             .std = {0.229F, 0.224F, 0.225F},
             .gpu = 0}};
}

gpubuf::Array array_of(const uint8_t *bytes, size_t size) {
    return {{GPUBUF_DTYPE_UINT8, 1, {size}}, {}, const_cast<uint8_t *>(bytes)};
}

void require_close(const uint8_t *on_gpu, std::span<const __half> from_cpu, cudaStream_t stream) {
    std::vector<__half> got(from_cpu.size());
    check(cudaMemcpyAsync(got.data(), on_gpu, from_cpu.size_bytes(), cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    require(std::ranges::equal(got, from_cpu,
                               [](float a, float b) { return std::abs(a - b) < 0.003F; }),
            "the GPU's tensor is not the CPU's");
}

// Each call asks the sensor for one frame, and returns the microseconds from its last row until the
// CPU sees a flag, which a kernel sets after the work. The result is then compared, bit for bit.
class TensorFollower {
public:
    explicit TensorFollower(const Sensor &sensor) : sensor_{sensor} {
        std::vector<__half> from_cpu(tensor_bytes_ / sizeof(__half));
        for (size_t number = 0; number < picture_count; ++number) {
            const std::vector<uint8_t> pixels = picture(readers_[0].format(), number);
            uint8_t *frame = frames_.emplace_back(device_memory(frame_size_)).get();
            uint8_t *tensor = tensors_.emplace_back(device_memory(tensor_bytes_)).get();
            check(cudaMemcpyAsync(frame, pixels.data(), frame_size_, cudaMemcpyDefault, stream()));
            convert_(array_of(frame, frame_size_), convert_.array(tensor), stream());
            convert_(array_of(pixels.data(), frame_size_), convert_.array(from_cpu.data()));
            require_close(tensor, from_cpu, stream());
        }
        raise_flag(flags_, stream()); // so that both kernels are loaded
        flag_difference(flags_ + 1, out_.get(), out_.get(), tensor_bytes_, stream());
        check(cudaStreamSynchronize(stream()));
        sensor_.script->results[0] = 0;
    }

    double tensor(bool spins, bool whole) {
        return one_frame(spins, whole, tensors_, tensor_bytes_, [&](gpubuf::Frame &frame) {
            convert_(frame, convert_.array(out_.get()), stream());
            return out_.get();
        });
    }

    double upload(bool spins, bool whole) {
        return one_frame(spins, whole, frames_, frame_size_, [&](gpubuf::Frame &frame) {
            return frame.upload(scratch_, stream()).data();
        });
    }

private:
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

    template <class Queue>
    double one_frame(bool spins, bool whole, const std::vector<DeviceMemory> &expected, size_t size,
                     Queue queue) {
        auto &flags = sensor_.script->results;
        const double time = sensor_.time(readers_[spins ? 1 : 0], [&](gpubuf::Frame &frame) {
            if (whole) {
                frame.wait(frame_size_);
            }
            const uint8_t *result = queue(frame);
            raise_flag(flags_, stream());
            flag_difference(flags_ + 1, result, expected[sensor_.shown()].get(), size, stream());
            spin_until("the flag", [&] { return flags[0] != 0; });
        });
        check(cudaStreamSynchronize(stream()));
        flags[0] = 0;
        require(flags[1] == 0, "a frame's tensor or copy");
        (void)readers_[spins ? 0 : 1].next();
        return time;
    }

    const Sensor &sensor_;
    const Stream stream_ = make_stream();
    uint64_t *const flags_ =
        reinterpret_cast<uint64_t *>(sensor_.script.device(offsetof(Script, results)));
    gpubuf::Scratch scratch_;
    std::array<gpubuf::Reader, 2> readers_{sensor_.reader(false), sensor_.reader(true)};
    const size_t frame_size_ = readers_[0].format().frame_size;
    const gpubuf::Converter convert_ = converter_for(readers_[0].format(), 640, 360);
    const size_t tensor_bytes_ = convert_.format().frame_size;
    const DeviceMemory out_ = device_memory(tensor_bytes_);
    std::vector<DeviceMemory> frames_;
    std::vector<DeviceMemory> tensors_;
};

// From a published frame in a ring until the stream has finished.
void measure_whole_frame(Report &report, const char *fourcc, const std::string &name,
                         size_t box_count, Ratio ratio) {
    const gpubuf::Format format =
        gpubuf::make_format(gpubuf::parse_fourcc(fourcc), frame_width, frame_height);
    const Stream stream = make_stream(); // first, since the frame is tied to it
    gpubuf::Ring ring{format, 2, {.gpu = 0}};
    gpubuf::Reader reader = ring.reader({.gpu = 0});
    gpubuf::RingSlot slot = ring.acquire();
    fill_random(slot.host<uint8_t>(), 1);
    slot.publish();
    gpubuf::Frame frame = reader.next().value();

    std::vector<float> boxes;
    for (size_t i = 0; i < box_count; ++i) { // from 100 to 565 pixels wide
        const auto at = static_cast<float>(i);
        boxes.insert(boxes.end(), {100 * at, 50 * at, 100 + 15 * at, 500 - 10 * at});
    }
    const DeviceMemory device_boxes = device_memory(4096);
    check(cudaMemcpyAsync(device_boxes.get(), boxes.data(), std::span{boxes}.size_bytes(),
                          cudaMemcpyDefault, stream.get()));
    const auto convert =
        box_count != 0 ? converter_for(format, 224, 224) : converter_for(format, 640, 360);
    const auto run = [&](const gpubuf::Converter::Input &input, void *out, void *its_boxes,
                         auto... on) {
        box_count != 0
            ? convert(input, convert.batch(out, box_count),
                      gpubuf::Array{{GPUBUF_DTYPE_FLOAT32, 2, {box_count, 4}}, {}, its_boxes},
                      on...)
            : convert(input, convert.array(out), on...);
    };
    std::vector<__half> from_cpu(std::max<size_t>(box_count, 1) * convert.format().frame_size /
                                 sizeof(__half));
    run(frame, from_cpu.data(), boxes.data());

    const DeviceMemory out = device_memory(std::span{from_cpu}.size_bytes());
    const DeviceMemory copy = device_memory(format.frame_size);
    const auto conversion = [&](const gpubuf::Converter::Input &input) {
        check(cudaMemsetAsync(out.get(), 0, std::span{from_cpu}.size_bytes(), stream.get()));
        check(cudaStreamSynchronize(stream.get()));
        const double time =
            seconds_on(stream, [&] { run(input, out.get(), device_boxes.get(), stream.get()); });
        require_close(out.get(), from_cpu, stream.get());
        return time * 1e6;
    };
    const auto plain_copy = [&] {
        return 1e6 * seconds_on(stream, [&] {
                   check(cudaMemcpyAsync(copy.get(), frame.host().data(), format.frame_size,
                                         cudaMemcpyHostToDevice, stream.get()));
               });
    };
    plain_copy();
    ratio.value =
        report
            .add(
                {name, "us", Better::lower,
                 interleave({{"gpubuf", [&] { return conversion(frame); }},
                             {"a plain copy of the frame", plain_copy},
                             {"gpubuf, from device memory",
                              [&] { return conversion(array_of(copy.get(), format.frame_size)); }}},
                            box_count != 0 ? 20 : 100)})
            .advantage(1);
    (ratio.target ? report.ratios : report.other_ratios).push_back(ratio);
}

} // namespace

void measure_whole_tensors(Report &report) {
    measure_whole_frame(report, "YUYV", "4K YUYV to 640x360", 0, {"tensor_vs_bus", 0, 0.85});
    measure_whole_frame(report, "pRCC", "4K 12-bit Bayer to 640x360", 0,
                        {"tensor_bayer_vs_bus", 0});
    measure_whole_frame(report, "YUYV", "32 boxes of 4K YUYV to 224x224", 32,
                        {"tensor_boxes_vs_bus", 0});
}

void measure_tensors(Report &report) {
    Sensor sensor{gpubuf::fourcc("YUYV"), readout_ns};
    TensorFollower follower{sensor};
    const Contender follow{"gpubuf, by default", [&] { return follower.tensor(false, false); }};
    const Contender spin{"gpubuf, with spin", [&] { return follower.tensor(true, false); }};
    const Contender whole{"the whole frame", [&] { return follower.tensor(true, true); }};
    const Contender upload{"gpubuf's upload, by default",
                           [&] { return follower.upload(false, false); }};

    constexpr size_t batch = 25;
    const size_t rounds = (report.row_frames / 10 + batch - 1) / batch + 1;
    const Measurement tensors =
        report.add({"Last row of 4K YUYV to a tensor", "us", Better::lower,
                    interleave({follow, spin, whole}, rounds, batch), true});
    report.ratios.push_back({"tensor_follow_vs_whole", tensors.advantage(2), 15});
    report.ratios.push_back(
        {"tensor_spin_vs_whole", tensors.series[2].median() / tensors.series[1].median(), 25});

    const Measurement uploads = report.add(
        {"Last row of 4K YUYV to device memory", "us", Better::lower,
         interleave({upload,
                     {"gpubuf's upload, with spin", [&] { return follower.upload(true, false); }},
                     {"a copy of the whole frame", [&] { return follower.upload(true, true); }}},
                    rounds, batch),
         true});
    report.ratios.push_back({"upload_follow_vs_whole", uploads.advantage(2), 15});

    const Contender cost{follow.name, [&] {
                             const double before = cpu_seconds_of_other_threads();
                             for (size_t frame = 0; frame < batch; ++frame) {
                                 follow.sample();
                             }
                             return (cpu_seconds_of_other_threads() - before) / batch * 60 * 100;
                         }};
    report.add({"CPU time of the reader's threads at 60 frames a second", "% of a core",
                Better::lower, interleave({cost}, 3)});

    const auto shares = sensor.finish_beside_neighbour(report, "Last row to a tensor",
                                                       {follow, spin, whole, upload});
    report.ratios.push_back({"follow_gpu_share", shares[0], 0.75});
}

} // namespace bench

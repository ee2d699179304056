// SPDX-License-Identifier: MIT
// The kernel reads one gpubuf slot and writes another where they lie: there is no copy, and no
// device memory.
#include "filter.hpp"
#include "sobel.cuh"

#include <stdexcept>
#include <string>
#include <vector>

namespace grab {
namespace {

void check(cudaError_t status, const char *what) {
    if (status != cudaSuccess) {
        throw std::runtime_error{std::string{"cannot "} + what + ": " + cudaGetErrorString(status)};
    }
}

struct Destroy {
    void operator()(cudaStream_t stream) const noexcept { cudaStreamDestroy(stream); }
    void operator()(cudaEvent_t event) const noexcept { cudaEventDestroy(event); }
};

using Stream = std::unique_ptr<CUstream_st, Destroy>;
using Event = std::unique_ptr<CUevent_st, Destroy>;

Stream make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a CUDA stream");
    return Stream{stream};
}

Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
          "create a CUDA event");
    return Event{event};
}

class GpuFilter final : public Filter {
public:
    GpuFilter(int gpu, size_t slot_count, std::optional<int> band_rows)
        : gpu_{gpu}, band_rows_{band_rows} {
        select_gpu();
        check(load_sobel(), "load the edge kernel");
        stream_ = make_stream();
        while (written_.size() < slot_count) {
            written_.push_back(make_event());
        }
    }

    bool start(gpubuf::Frame &src, const Luma &luma, const gpubuf::Slot &dst) override {
        select_gpu();
        const Plane in = src.on(stream_.get()).plane(0);
        auto *out = dst.device<uint8_t>();
        const auto width = static_cast<int>(in.width);
        const auto height = static_cast<int>(in.height);
        check(band_rows_ ? launch_sobel_following(in, luma.first, src.progress(stream_.get()),
                                                  *band_rows_, out, stream_.get())
              : luma.step == 1
                  ? launch_sobel(in.data, in.pitch, out, in.width, width, height, stream_.get())
                  : launch_sobel_packed(in.data, in.pitch, luma.first, out, in.width, width, height,
                                        stream_.get()),
              "launch the edge kernel");
        check(cudaEventRecord(written_.at(dst.index()).get(), stream_.get()),
              "record a CUDA event");
        return true;
    }

    void wait(const gpubuf::Slot &dst) override {
        select_gpu();
        check(cudaEventSynchronize(written_.at(dst.index()).get()), "run the edge kernel");
    }

private:
    // For each thread: one that never chose would create a context on GPU 0.
    void select_gpu() const { check(cudaSetDevice(gpu_), "start CUDA"); }

    int gpu_;
    std::optional<int> band_rows_;
    Stream stream_;
    std::vector<Event> written_; // by the index of the destination slot
};

} // namespace

std::unique_ptr<Filter> make_gpu_filter(int gpu, size_t slot_count, std::optional<int> band_rows) {
    // Asked first, because the runtime reports a missing driver as one that is too old.
    const int count = gpubuf::gpu_count();
    if (count == 0) {
        throw std::runtime_error{gpubuf_last_error()};
    }
    if (gpu >= count) {
        throw std::runtime_error{"the last GPU of this machine is number " +
                                 std::to_string(count - 1)};
    }
    return std::make_unique<GpuFilter>(gpu, slot_count, band_rows);
}

} // namespace grab

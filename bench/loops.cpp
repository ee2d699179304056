// SPDX-License-Identifier: MIT
#include "loops.hpp"

namespace bench {
namespace {

void invert_and_copy_out(uint8_t *host, uint8_t *device, size_t size, cudaStream_t stream) {
    invert(device, device, size, wide, stream);
    check(cudaMemcpyAsync(host, device, size, cudaMemcpyDeviceToHost, stream));
}

} // namespace

void Loop::check_last() {
    const auto is_inverse = [](uint8_t in, uint8_t out) { return (in ^ out) == 0xff; };
    require(std::equal(last_.in.begin(), last_.in.end(), last_.out.begin(), is_inverse),
            "an inverted frame");
    last_.out.front() = last_.in.front();
    last_.out.back() = last_.in.back();
}

void Loop::finish(const Plan &plan) const {
    for (size_t lane = 0; lane < plan.streams; ++lane) {
        check(cudaStreamSynchronize(streams_[lane].get()));
    }
}

RingLoop::RingLoop(size_t size)
    : Loop{size}, ring_{gpubuf::raw_format(size), loop_slots, {.gpu = 0}}, outputs_{size,
                                                                                    loop_slots,
                                                                                    {.gpu = 0}} {
    fill_random(ring_.buffer().host<uint8_t>(), 1);
}

void RingLoop::queue_frame(const Plan &plan) {
    if (plan.in_place) {
        return queue_kernel(plan, [&](uint8_t *out, const uint8_t *in, cudaStream_t stream) {
            invert(out, in, size_, *plan.in_place, stream);
        });
    }
    with_frame(plan, [&](gpubuf::Frame &frame, const gpubuf::Slot &out, size_t lane) {
        const uint8_t *copy = frame.upload(scratch_[lane], streams_[lane].get()).data();
        invert_and_copy_out(out.host<uint8_t>().data(), const_cast<uint8_t *>(copy), size_,
                            streams_[lane].get());
    });
}

BareLoop::BareLoop(size_t size)
    : Loop{size}, stride_{(size + 4095) / 4096 * 4096}, in_{pinned_memory(stride_ * loop_slots)},
      out_{pinned_memory(stride_ * loop_slots)}, device_{device_memory(stride_ * most_streams)} {
    fill_random({in_.get(), stride_ * loop_slots}, 1);
    std::generate(done_.begin(), done_.end(), make_event);
}

void BareLoop::queue_frame(const Plan &plan) {
    const bool guarded = !plan.waits;
    const size_t slot = frames_ % loop_slots;
    const size_t lane = next_lane(plan);
    cudaStream_t stream = streams_[lane].get();
    const uint8_t *in = in_.get() + slot * stride_;
    uint8_t *out = out_.get() + (guarded ? slot * stride_ : 0); // a pool reuses its first, too
    if (guarded) {
        check(cudaEventSynchronize(done_[slot].get()));
    }
    if (plan.in_place) {
        invert(out, in, size_, *plan.in_place, stream);
    } else {
        uint8_t *copy = device_.get() + lane * stride_;
        check(cudaMemcpyAsync(copy, in, size_, cudaMemcpyHostToDevice, stream));
        invert_and_copy_out(out, copy, size_, stream);
    }
    if (guarded) {
        check(cudaEventRecord(done_[slot].get(), stream));
    } else {
        finish(plan);
    }
    last_ = {{in, size_}, {out, size_}};
}

NaiveLoop::NaiveLoop(size_t size) : Loop{size}, in_(size * loop_slots), out_(size) {
    fill_random(in_, 1);
}

void NaiveLoop::run_frame() {
    last_ = {std::span{in_}.subspan(frames_++ % loop_slots * size_, size_), out_};
    const DeviceMemory copy = device_memory(size_);
    check(cudaMemcpy(copy.get(), last_.in.data(), size_, cudaMemcpyHostToDevice));
    invert(copy.get(), copy.get(), size_, wide, nullptr);
    check(cudaMemcpy(out_.data(), copy.get(), size_, cudaMemcpyDeviceToHost));
}

} // namespace bench

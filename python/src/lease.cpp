// SPDX-License-Identifier: MIT
#include "lease.hpp"

#include "context.hpp"
#include "cuda/events.hpp"
#include "forking.hpp"

namespace gpubuf::python {
namespace {

bool is_captured(Stream stream) {
    int status = cuda::capture_status_none;
    return cuda::api.cuStreamIsCapturing(stream, &status) == cuda::capture_implicit ||
           status != cuda::capture_status_none;
}

} // namespace

Lease::~Lease() {
    forget_at_forks(*this);
}

// An event cannot cross into or out of a graph capture. A slot refuses such a stream by itself.
void GpuLease::follow(const ForeignStream &leader, const ForeignStream &follower) {
    tie(follower, follower.gpu);
    without_gil([from = leader.handle, to = follower.handle, gpu = follower.gpu,
                 input = input_of(leader.handle)] {
        const cuda::Context source = cuda::context_of(from, gpu, gpu);
        const cuda::Context target = cuda::context_of(to, gpu, gpu);
        const cuda::OutsideCapture outside;
        const cuda::Events mark{source, 1};
        const cuda::Current at_source{source};
        if (is_captured(from)) {
            return;
        }
        cuda::check(cuda::api.cuEventRecord(mark[0], from), "cannot order the streams");
        if (const cuda::Current at_target{target}; !is_captured(to)) {
            cuda::check(cuda::api.cuStreamWaitEvent(to, mark[0], 0), "cannot order the streams");
            if (input.fate) {
                const impl::Tie own{to, target, cuda::live_stream_id(to)};
                impl::StreamInputs::on_tie(own, input.fate.get());
                impl::StreamInputs::add(own, input);
            }
        }
    });
}

} // namespace gpubuf::python

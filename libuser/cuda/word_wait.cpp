// SPDX-License-Identifier: MIT
#include "cuda/word_wait.hpp"

#include "cuda/kernels.hpp"

namespace gpubuf::impl::cuda {
namespace {

// The next kernel on the stream starts after this one has ended, so the loads need no ordering.
// The cancel word and the clock are read once in 256 polls.
constexpr const char *word_wait_ptx = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry gpubuf_wait(.param .align 8 .b8 args[32]) {
    .reg .b64 %word, %cancel, %least, %limit, %value, %start, %now;
    .reg .b32 %loaded, %polls;
    .reg .pred %p;
    ld.param.u64 %word, [args];
    ld.param.u64 %cancel, [args+8];
    ld.param.u64 %least, [args+16];
    ld.param.u64 %limit, [args+24];
    mov.u64 %start, %globaltimer;
ROUND:
    mov.u32 %polls, 256;
POLL:
    ld.volatile.u32 %loaded, [%word];
    cvt.u64.u32 %value, %loaded;
    setp.ge.u64 %p, %value, %least;
    @%p ret;
    sub.u32 %polls, %polls, 1;
    setp.ne.u32 %p, %polls, 0;
    @%p bra POLL;
    ld.volatile.u32 %loaded, [%cancel];
    setp.ne.u32 %p, %loaded, 0;
    @%p ret;
    setp.eq.u64 %p, %limit, 0;
    @%p bra ROUND;
    mov.u64 %now, %globaltimer;
    sub.u64 %now, %now, %start;
    setp.le.u64 %p, %now, %limit;
    @%p bra ROUND;
    trap;
})";

} // namespace

void prepare_word_wait(const Context &context) {
    kernel_in(context, word_wait_ptx, word_wait_kernel);
}

void queue_word_wait(const Context &context, Stream stream, WordWait wait) {
    CUfunc_st *function = kernel_in(context, word_wait_ptx, word_wait_kernel);
    const Current current{context};
    void *parameters[] = {&wait};
    check(api.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr),
          "cannot make the stream wait for the frame");
}

} // namespace gpubuf::impl::cuda

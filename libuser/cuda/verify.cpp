// SPDX-License-Identifier: MIT
#include "cuda/verify.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <memory>

namespace gpubuf::impl::cuda {
namespace {

// device[i] += verify_addend(i). As PTX, so that building needs no toolkit; and by the byte,
// because wrapped memory may start and end anywhere.
constexpr const char *ptx = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry gpubuf_verify(.param .align 8 .b8 args[16]) {
    .reg .b64 %device, %size, %i, %stride, %at;
    .reg .b32 %threads, %word, %addend;
    .reg .pred %done;
    ld.param.u64 %device, [args];
    ld.param.u64 %size, [args+8];
    mov.u32 %threads, %ntid.x;
    mov.u32 %word, %nctaid.x;
    mul.wide.u32 %stride, %word, %threads;
    mov.u32 %word, %ctaid.x;
    mul.wide.u32 %i, %word, %threads;
    mov.u32 %word, %tid.x;
    cvt.u64.u32 %at, %word;
    add.u64 %i, %i, %at;
NEXT:
    setp.ge.u64 %done, %i, %size;
    @%done ret;
    cvt.u32.u64 %addend, %i;
    mul.lo.u32 %addend, %addend, 0x9e3779b1;
    shr.u32 %addend, %addend, 24;
    or.b32 %addend, %addend, 1;
    add.u64 %at, %device, %i;
    ld.u8 %word, [%at];
    add.u32 %word, %word, %addend;
    st.u8 [%at], %word;
    add.u64 %i, %i, %stride;
    bra NEXT;
})";

constexpr unsigned blocks = 64;
constexpr unsigned threads = 256;

uint8_t pattern(size_t offset) {
    return static_cast<uint8_t>(verify_hash(offset) >> 16);
}

void run_kernel(VerifyArguments arguments, int gpu) {
    const Current current{Context::primary(gpu)};
    const OutsideCapture outside;

    CUmod_st *module = nullptr;
    check(api.cuModuleLoadData(&module, ptx),
          "cannot load the test kernel, which needs the driver's libnvidia-ptxjitcompiler");
    const std::unique_ptr<CUmod_st, Result (*)(CUmod_st *)> loaded{module, api.cuModuleUnload};
    CUfunc_st *function = nullptr;
    check(api.cuModuleGetFunction(&function, module, verify_kernel), "cannot find the test kernel");

    Stream stream = nullptr;
    check(api.cuStreamCreate(&stream, stream_non_blocking), "cannot create a stream");
    const std::unique_ptr<CUstream_st, Result (*)(Stream)> created{stream, api.cuStreamDestroy};
    void *parameters[] = {&arguments};
    check(api.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, nullptr),
          "cannot launch the test kernel");
    check(api.cuStreamSynchronize(stream), "the test kernel failed");
}

} // namespace

void verify(std::span<std::byte> host, std::byte *device, int gpu) {
    for (size_t i = 0; i < host.size(); ++i) {
        host[i] = std::byte{pattern(i)};
    }
    run_kernel({.device = reinterpret_cast<uintptr_t>(device), .size = host.size()}, gpu);
    for (size_t i = 0; i < host.size(); ++i) {
        const auto expected = static_cast<uint8_t>(pattern(i) + verify_addend(i));
        if (host[i] != std::byte{expected}) {
            fail(GPUBUF_ERROR_GPU, "GPU ", gpu, " and the CPU disagree: byte ", i, " is ",
                 hex_text(std::to_integer<uint8_t>(host[i])), ", not ", hex_text(expected),
                 "; look for Xid and IOMMU faults in dmesg");
        }
    }
    std::ranges::fill(host, std::byte{});
}

} // namespace gpubuf::impl::cuda

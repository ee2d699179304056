// SPDX-License-Identifier: MIT
#include "app.hpp"
#include "driver_api.hpp"

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

using namespace gpubuf::impl::cuda;

namespace {

// app::Work's kernel, as PTX so that no toolkit is needed. The stand-in ignores this text.
constexpr const char *work_ptx = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry work(.param .align 8 .b8 args[48]) {
    .reg .b64 %to, %from, %size, %until, %gate, %now, %i, %at;
    .reg .b32 %addend, %word;
    .reg .pred %p;
    ld.param.u64 %to, [args];
    ld.param.u64 %from, [args+8];
    ld.param.u64 %size, [args+16];
    ld.param.u64 %until, [args+24];
    ld.param.u64 %gate, [args+32];
    ld.param.u32 %addend, [args+40];
    setp.eq.u64 %p, %gate, 0;
    @%p bra OPEN;
    mov.u64 %at, %globaltimer;
    add.u64 %at, %at, 60000000000;
GATE:
    mov.u64 %now, %globaltimer;
    setp.gt.u64 %p, %now, %at;
    @%p trap;
    ld.volatile.u32 %word, [%gate];
    setp.eq.u32 %p, %word, 0;
    @%p bra GATE;
OPEN:
    mov.u64 %now, %globaltimer;
    add.u64 %until, %until, %now;
DELAY:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %p, %now, %until;
    @%p bra DELAY;
    ld.param.u32 %word, [args+44];
    setp.ne.u32 %p, %word, 0;
    @%p trap;
    mov.u32 %word, %tid.x;
    cvt.u64.u32 %i, %word;
NEXT:
    setp.ge.u64 %p, %i, %size;
    @%p ret;
    add.u64 %at, %from, %i;
    ld.volatile.u8 %word, [%at];
    add.u32 %word, %word, %addend;
    add.u64 %at, %to, %i;
    st.u8 [%at], %word;
    add.u64 %i, %i, 1024;
    bra NEXT;
})";

static_assert(sizeof(app::Work) == 48);

void check(Result result, const char *call) {
    if (result != success) {
        throw std::runtime_error{std::string{call} + " gave " + std::to_string(result)};
    }
}

#define CHECK(call) check(call, #call)

CUfunc_st *work_function() {
    static std::mutex mutex;
    static std::map<Id, CUfunc_st *> loaded;
    Id context = 0;
    CHECK(cuCtxGetId(nullptr, &context));

    const std::lock_guard lock{mutex};
    CUfunc_st *&function = loaded[context];
    if (function == nullptr) {
        CUmod_st *module = nullptr;
        CHECK(cuModuleLoadData(&module, work_ptx));
        CHECK(cuModuleGetFunction(&function, module, "work"));
    }
    return function;
}

} // namespace

void app::use_gpu(int gpu) {
    RawContext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, gpu));
    CHECK(cuCtxSetCurrent(context));
    work_function(); // loading it later could wait for a running kernel
}

gpubuf_stream app::make_stream() {
    Stream stream = nullptr;
    CHECK(cuStreamCreate(&stream, stream_non_blocking));
    return stream;
}

void app::destroy_stream(gpubuf_stream stream) {
    CHECK(cuStreamDestroy_v2(stream));
}

void app::launch(gpubuf_stream stream, const Work &work) {
    Work copy = work;
    void *arguments[] = {&copy};
    CHECK(cuLaunchKernel(work_function(), 1, 1, 1, 1024, 1, 1, 0, stream, arguments, nullptr));
}

bool app::can_follow() {
    return false;
}

void app::follow(gpubuf_stream /*stream*/, const gpubuf_progress & /*progress*/, uint32_t /*size*/,
                 uint32_t /*band*/, unsigned /*blocks*/, void * /*to*/, uint32_t * /*outcome*/) {
    throw std::logic_error{"a following kernel needs nvcc"};
}

void app::visit(gpubuf_stream /*stream*/, const gpubuf_progress & /*progress*/,
                const gpubuf_plane & /*plane*/, unsigned /*blocks*/, uint32_t * /*sums*/,
                uint32_t * /*outcome*/) {
    throw std::logic_error{"a following kernel needs nvcc"};
}

int app::finish(gpubuf_stream stream) {
    return cuStreamSynchronize(stream);
}

void app::record_event() {
    Event event = nullptr;
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventRecord(event, nullptr));
}

void app::reset_gpu(int gpu) {
    CHECK(cuDevicePrimaryCtxReset_v2(gpu));
}

void app::begin_capture(gpubuf_stream stream) {
    CHECK(cuStreamBeginCapture_v2(stream, 0));
}

bool app::end_capture(gpubuf_stream stream) {
    CUgraph_st *graph = nullptr;
    return cuStreamEndCapture(stream, &graph) == success;
}

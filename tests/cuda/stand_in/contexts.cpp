// SPDX-License-Identifier: MIT
// Start-up, devices and contexts.
#include "state.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace stand_in {
namespace {

std::atomic<pid_t> started_in;
// Nothing here has a destructor, since calls still come while the process exits.
thread_local std::array<RawContext, 8> context_stack;
thread_local size_t depth;
thread_local int capture_mode;

RawContext begin_life(RawContext context, int device, RawContext green_parent = nullptr) {
    context->id = ++state().last_id;
    context->device = device;
    context->green_parent = green_parent;
    context->default_stream.queue = make_queue(context);
    return context;
}

void end_life(Lock &lock, RawContext context) {
    drain(lock, context);
    const auto is_reset = [=](Stream stream) { return stream->queue->context == context; };
    std::ranges::copy_if(state().streams, std::back_inserter(state().reset_streams), is_reset);
    std::erase_if(state().streams, is_reset);
    std::erase_if(state().regions, [=](const auto &one) { return one.second.owner == context; });
    for (Event event : state().events) {
        event->context = event->context == context ? nullptr : event->context;
    }
    *context = {};
}

} // namespace

bool read_only_is(std::string_view kind) {
    const char *chosen = std::getenv("STAND_IN_READ_ONLY");
    return kind == (chosen != nullptr ? chosen : "supported");
}

State &state() {
    static auto &never_destroyed = *new State;
    return never_destroyed;
}

void misuse(const char *what) {
    std::fprintf(stderr, "libcuda stand-in: %s\n", what);
    std::abort();
}

Lock enter() {
    if (started_in != getpid()) {
        misuse("a call before cuInit, or in a forked child");
    }
    return Lock{state().mutex};
}

Result status_of(RawContext context) {
    if (context == nullptr) {
        return invalid_context;
    }
    return context->id == 0 ? context_is_destroyed : context->fault;
}

RawContext current() {
    return context_stack.at(depth);
}

bool spoils_capture() {
    const bool spoils = state().captures != 0 && capture_mode != capture_mode_relaxed;
    state().capture_spoiled |= spoils;
    return spoils;
}

} // namespace stand_in

namespace gpubuf::impl::cuda {

using namespace stand_in;

Result cuInit(unsigned /*flags*/) {
    constexpr Result no_device = 100;
    if (const char *visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible && *visible == '\0') {
        return no_device;
    }
    pid_t starter = 0;
    return started_in.compare_exchange_strong(starter, getpid()) || starter == getpid()
               ? success
               : not_initialized;
}

Result cuGetErrorName(int /*error*/, const char **name) {
    *name = "CUDA_ERROR_IN_THE_STAND_IN";
    return success;
}

Result cuDeviceGetCount(int *count) {
    const Lock lock = enter();
    *count = gpus;
    return success;
}

Result cuDeviceGet(int *device, int ordinal) {
    const Lock lock = enter();
    *device = ordinal;
    return ordinal >= 0 && ordinal < gpus ? success : invalid_value;
}

Result cuDriverGetVersion(int *version) {
    *version = 12040;
    return success;
}

Result cuDeviceGetName(char *name, int size, int device) {
    const Lock lock = enter();
    std::snprintf(name, size, "Stand-in %d", device);
    return success;
}

Result cuDeviceTotalMem_v2(size_t *bytes, int /*device*/) {
    const Lock lock = enter();
    *bytes = memory_of_a_gpu;
    return success;
}

Result cuDeviceGetAttribute(int *value, int attribute, int device) {
    const Lock lock = enter();
    switch (attribute) {
    case has_memory_pools: // only GPU 0, so that both answers get tested
    case exports_dmabufs:
        *value = device == 0 ? 1 : 0;
        return success;
    case can_map_host_memory:
    case exports_fds:
        *value = 1;
        return success;
    case compute_capability_major: // GPU 1 is too old for the converter's waiting kernel
        *value = device == 0 ? 9 : 6;
        return success;
    case can_register_read_only:
        *value = read_only_is("supported") ? 1 : 0;
        return success;
    case uses_host_page_tables:
        *value = read_only_is("host-page-tables") ? 1 : 0;
        return success;
    case shared_memory_per_block:
        *value = 48 << 10;
        return success;
    case shared_memory_opt_in:
        *value = 96 << 10;
        return success;
    default:
        return invalid_value;
    }
}

// A test in a guest can make a GPU stand where one of the guest's cards does.
Result cuDeviceGetPCIBusId(char *address, int size, int /*device*/) {
    const Lock lock = enter();
    const char *chosen = std::getenv("STAND_IN_PCI_ADDRESS");
    std::snprintf(address, size, "%s", chosen != nullptr ? chosen : "FFFF:FF:00.0");
    return success;
}

// STAND_IN_SWAPPED plays a process that numbers the GPUs the other way round, and
// STAND_IN_OTHER_GPUS one that sees two others.
Result cuDeviceGetUuid_v2(Uuid *uuid, int device) {
    const Lock lock = enter();
    *uuid = {static_cast<uint8_t>(std::getenv("STAND_IN_SWAPPED") != nullptr ? 1 - device : device),
             std::getenv("STAND_IN_OTHER_GPUS") != nullptr, 1};
    return success;
}

Result cuMemGetInfo_v2(size_t *free, size_t *total) {
    const Lock lock = enter();
    *free = *total = memory_of_a_gpu;
    for (const auto &[address, region] : state().regions) {
        *free -= region.on_device ? std::min(region.size, *free) : 0;
    }
    return success;
}

Result cuDevicePrimaryCtxRetain(RawContext *context, int device) {
    const Lock lock = enter();
    *context = &state().contexts[device];
    if ((*context)->id == 0) {
        begin_life(*context, device);
    }
    return success;
}

Result cuDevicePrimaryCtxReset_v2(int device) {
    Lock lock = enter();
    end_life(lock, &state().contexts[device]);
    return success;
}

Result cuCtxCreate_v2(RawContext *context, unsigned /*flags*/, int device) {
    const Lock lock = enter();
    *context = context_stack.at(++depth) =
        begin_life(&state().other_contexts.emplace_back(), device);
    return success;
}

Result cuCtxDestroy_v2(RawContext context) {
    Lock lock = enter();
    end_life(lock, context);
    depth -= depth != 0 && current() == context ? 1 : 0;
    return success;
}

Result cuDeviceGetDevResource(int /*device*/, void * /*resource*/, int /*type*/) {
    return success;
}

Result cuDevResourceGenerateDesc(void **description, void *resources, unsigned /*count*/) {
    *description = resources;
    return success;
}

Result cuGreenCtxCreate(void **green, void * /*description*/, int device, unsigned /*flags*/) {
    const Lock lock = enter();
    *green = begin_life(&state().other_contexts.emplace_back(), device, &state().contexts[device]);
    return success;
}

Result cuCtxFromGreenCtx(RawContext *context, void *green) {
    *context = static_cast<RawContext>(green);
    return success;
}

Result cuCtxGetId(RawContext context, Id *id) {
    const Lock lock = enter();
    context = context != nullptr ? context : current();
    *id = context != nullptr ? context->id : 0;
    return *id != 0 ? success : status_of(context);
}

Result cuCtxGetDevice(int *device) {
    const Lock lock = enter();
    *device = current() != nullptr ? current()->device : 0;
    return status_of(current());
}

Result cuCtxGetCurrent(RawContext *context) {
    const Lock lock = enter();
    *context = current();
    return success;
}

Result cuCtxSetCurrent(RawContext context) {
    const Lock lock = enter();
    context_stack.at(depth) = context;
    return success;
}

Result cuCtxPushCurrent_v2(RawContext context) {
    const Lock lock = enter();
    context_stack.at(++depth) = context;
    return success;
}

Result cuCtxPopCurrent_v2(RawContext *context) {
    const Lock lock = enter();
    if (depth == 0) {
        misuse("a pop with no push");
    }
    *context = current();
    --depth;
    return success;
}

Result cuCtxSynchronize() {
    Lock lock = enter();
    if (state().captures != 0) { // in any capture mode
        state().capture_spoiled = true;
        return capture_unsupported;
    }
    if (status_of(current()) == success) {
        drain(lock, current());
    }
    return status_of(current());
}

Result cuThreadExchangeStreamCaptureMode(int *mode) {
    const Lock lock = enter();
    std::swap(*mode, capture_mode);
    return success;
}

} // namespace gpubuf::impl::cuda

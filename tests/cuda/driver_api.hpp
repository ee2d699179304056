// SPDX-License-Identifier: MIT
// The driver calls that the tests make, beyond the library's own. Both sets are declared here under
// their symbols' names, for the stand-in to define and the tests to call.
#pragma once

#include "cuda/api.hpp"

struct CUgraph_st;

#define GPUBUF_TEST_CUDA_CONSTANTS(X)                                                              \
    X(illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                            \
    X(not_registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713)                                  \
    X(launch_failed, CUDA_ERROR_LAUNCH_FAILED, 719)                                                \
    X(capture_unsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                             \
    X(capture_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                             \
    X(buffer_id, CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)

#define GPUBUF_TEST_CUDA_FUNCTIONS(X)                                                              \
    X(cuCtxSetCurrent, cuCtxSetCurrent, (RawContext))                                              \
    X(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2, (int))                                  \
    X(cuMemGetInfo, cuMemGetInfo_v2, (size_t *, size_t *))                                         \
    X(cuStreamBeginCapture, cuStreamBeginCapture_v2, (Stream, int))                                \
    X(cuStreamEndCapture, cuStreamEndCapture, (Stream, CUgraph_st **))

namespace gpubuf::impl::cuda {

#define GPUBUF_CONSTANT(name, theirs, value) inline constexpr int name = value;
GPUBUF_TEST_CUDA_CONSTANTS(GPUBUF_CONSTANT)
#undef GPUBUF_CONSTANT

#ifndef CUDA_VERSION
#define GPUBUF_DECLARE(name, symbol, parameters) extern "C" Result symbol parameters;
GPUBUF_CUDA_FUNCTIONS(GPUBUF_DECLARE)
GPUBUF_TEST_CUDA_FUNCTIONS(GPUBUF_DECLARE)
#undef GPUBUF_DECLARE

// These have opaque types here, and are checked only by running on the real driver.
extern "C" {
Result cuCtxCreate_v2(RawContext *context, unsigned flags, int device);
Result cuCtxDestroy_v2(RawContext context);
Result cuDeviceGetDevResource(int device, void *resource, int type);
Result cuDevResourceGenerateDesc(void **description, void *resources, unsigned count);
Result cuGreenCtxCreate(void **green, void *description, int device, unsigned flags);
Result cuCtxFromGreenCtx(RawContext *context, void *green);
}
#endif

} // namespace gpubuf::impl::cuda

// SPDX-License-Identifier: MIT
// The part of CUDA's driver API that the library uses, so that building needs no toolkit. Enums
// are ints here. tests/cuda/declarations.cpp holds all of this to cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace gpubuf::impl::cuda {

using Result = int;
using RawContext = CUctx_st *;
using Event = CUevent_st *;
using Stream = CUstream_st *;
using Id = unsigned long long;
using DevicePointer = std::conditional_t<sizeof(void *) == 8, unsigned long long, unsigned>;

using Allocation = unsigned long long; // CUmemGenericAllocationHandle
using Uuid = std::array<uint8_t, 16>;

struct AllocationProperties { // CUmemAllocationProp
    int type;
    int handle_types;
    int location_type;
    int device;
    void *windows_only;
    std::array<uint8_t, 8> flags;
};

struct AccessDescription { // CUmemAccessDesc
    int location_type;
    int device;
    int flags;
};

// X(our name, cuda.h's name, value)
#define GPUBUF_CUDA_CONSTANTS(X)                                                                   \
    X(success, CUDA_SUCCESS, 0)                                                                    \
    X(invalid_value, CUDA_ERROR_INVALID_VALUE, 1)                                                  \
    X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                  \
    X(not_initialized, CUDA_ERROR_NOT_INITIALIZED, 3)                                              \
    X(deinitialized, CUDA_ERROR_DEINITIALIZED, 4)                                                  \
    X(invalid_context, CUDA_ERROR_INVALID_CONTEXT, 201)                                            \
    X(operating_system, CUDA_ERROR_OPERATING_SYSTEM, 304)                                          \
    X(invalid_handle, CUDA_ERROR_INVALID_HANDLE, 400)                                              \
    X(not_ready, CUDA_ERROR_NOT_READY, 600)                                                        \
    X(context_is_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                                  \
    X(already_registered, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)                          \
    X(not_supported, CUDA_ERROR_NOT_SUPPORTED, 801)                                                \
    X(capture_implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                   \
    X(unknown_error, CUDA_ERROR_UNKNOWN, 999)                                                      \
    X(register_portable, CU_MEMHOSTREGISTER_PORTABLE, 1)                                           \
    X(register_device_map, CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                        \
    X(register_read_only, CU_MEMHOSTREGISTER_READ_ONLY, 8)                                         \
    X(event_disable_timing, CU_EVENT_DISABLE_TIMING, 2)                                            \
    X(capture_status_none, CU_STREAM_CAPTURE_STATUS_NONE, 0)                                       \
    X(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                     \
    X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                                              \
    X(memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                            \
    X(memory_type_device, CU_MEMORYTYPE_DEVICE, 2)                                                 \
    X(is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                              \
    X(device_pointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                                      \
    X(shared_memory_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                 \
    X(compute_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                  \
    X(wait_until_at_least, CU_STREAM_WAIT_VALUE_GEQ, 0)                                            \
    X(can_map_host_memory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 19)                            \
    X(uses_host_page_tables, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,     \
      100)                                                                                         \
    X(shared_memory_opt_in, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)             \
    X(can_register_read_only, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 113)          \
    X(exports_fds, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103)           \
    X(exports_dmabufs, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 124)                                 \
    X(handle_is_dmabuf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1)                                    \
    X(allocation_pinned, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                         \
    X(handle_is_fd, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)                                   \
    X(location_device, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                             \
    X(minimum_granularity, CU_MEM_ALLOC_GRANULARITY_MINIMUM, 0)                                    \
    X(access_read, CU_MEM_ACCESS_FLAGS_PROT_READ, 1)                                               \
    X(access_read_write, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                                    \
    X(has_memory_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)

// X(the name that programs write, the symbol that it stands for, parameters)
#define GPUBUF_CUDA_FUNCTIONS(X)                                                                   \
    X(cuInit, cuInit, (unsigned))                                                                  \
    X(cuGetErrorName, cuGetErrorName, (int, const char **))                                        \
    X(cuDriverGetVersion, cuDriverGetVersion, (int *))                                             \
    X(cuDeviceGetName, cuDeviceGetName, (char *, int, int))                                        \
    X(cuDeviceTotalMem, cuDeviceTotalMem_v2, (size_t *, int))                                      \
    X(cuDeviceGetCount, cuDeviceGetCount, (int *))                                                 \
    X(cuDeviceGet, cuDeviceGet, (int *, int))                                                      \
    X(cuDeviceGetAttribute, cuDeviceGetAttribute, (int *, int, int))                               \
    X(cuDeviceGetPCIBusId, cuDeviceGetPCIBusId, (char *, int, int))                                \
    X(cuDeviceGetUuid, cuDeviceGetUuid_v2, (Uuid *, int))                                          \
    X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (RawContext *, int))                     \
    X(cuCtxGetId, cuCtxGetId, (RawContext, Id *))                                                  \
    X(cuCtxGetDevice, cuCtxGetDevice, (int *))                                                     \
    X(cuCtxGetCurrent, cuCtxGetCurrent, (RawContext *))                                            \
    X(cuCtxPushCurrent, cuCtxPushCurrent_v2, (RawContext))                                         \
    X(cuCtxPopCurrent, cuCtxPopCurrent_v2, (RawContext *))                                         \
    X(cuCtxSynchronize, cuCtxSynchronize, ())                                                      \
    X(cuMemHostRegister, cuMemHostRegister_v2, (void *, size_t, unsigned))                         \
    X(cuMemHostUnregister, cuMemHostUnregister, (void *))                                          \
    X(cuMemHostGetDevicePointer, cuMemHostGetDevicePointer_v2,                                     \
      (DevicePointer *, void *, unsigned))                                                         \
    X(cuMemAlloc, cuMemAlloc_v2, (DevicePointer *, size_t))                                        \
    X(cuMemFree, cuMemFree_v2, (DevicePointer))                                                    \
    X(cuMemAllocAsync, cuMemAllocAsync, (DevicePointer *, size_t, Stream))                         \
    X(cuMemFreeAsync, cuMemFreeAsync, (DevicePointer, Stream))                                     \
    X(cuMemGetAllocationGranularity, cuMemGetAllocationGranularity,                                \
      (size_t *, const AllocationProperties *, int))                                               \
    X(cuMemCreate, cuMemCreate,                                                                    \
      (Allocation *, size_t, const AllocationProperties *, unsigned long long))                    \
    X(cuMemRelease, cuMemRelease, (Allocation))                                                    \
    X(cuMemAddressReserve, cuMemAddressReserve,                                                    \
      (DevicePointer *, size_t, size_t, DevicePointer, unsigned long long))                        \
    X(cuMemAddressFree, cuMemAddressFree, (DevicePointer, size_t))                                 \
    X(cuMemMap, cuMemMap, (DevicePointer, size_t, size_t, Allocation, unsigned long long))         \
    X(cuMemUnmap, cuMemUnmap, (DevicePointer, size_t))                                             \
    X(cuMemSetAccess, cuMemSetAccess, (DevicePointer, size_t, const AccessDescription *, size_t))  \
    X(cuMemExportToShareableHandle, cuMemExportToShareableHandle,                                  \
      (void *, Allocation, int, unsigned long long))                                               \
    X(cuMemImportFromShareableHandle, cuMemImportFromShareableHandle, (Allocation *, void *, int)) \
    X(cuMemGetHandleForAddressRange, cuMemGetHandleForAddressRange,                                \
      (void *, DevicePointer, size_t, int, unsigned long long))                                    \
    X(cuMemsetD8Async, cuMemsetD8Async, (DevicePointer, unsigned char, size_t, Stream))            \
    X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, (DevicePointer, const void *, size_t, Stream))      \
    X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, (void *, DevicePointer, size_t, Stream))            \
    X(cuMemcpyAsync, cuMemcpyAsync, (DevicePointer, DevicePointer, size_t, Stream))                \
    X(cuPointerGetAttribute, cuPointerGetAttribute, (void *, int, DevicePointer))                  \
    X(cuEventCreate, cuEventCreate, (Event *, unsigned))                                           \
    X(cuEventDestroy, cuEventDestroy_v2, (Event))                                                  \
    X(cuEventRecord, cuEventRecord, (Event, Stream))                                               \
    X(cuEventQuery, cuEventQuery, (Event))                                                         \
    X(cuModuleLoadData, cuModuleLoadData, (CUmod_st **, const void *))                             \
    X(cuModuleUnload, cuModuleUnload, (CUmod_st *))                                                \
    X(cuModuleGetFunction, cuModuleGetFunction, (CUfunc_st **, CUmod_st *, const char *))          \
    X(cuLaunchKernel, cuLaunchKernel,                                                              \
      (CUfunc_st *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,  \
       void **, void **))                                                                          \
    X(cuStreamCreate, cuStreamCreate, (Stream *, unsigned))                                        \
    X(cuStreamDestroy, cuStreamDestroy_v2, (Stream))                                               \
    X(cuStreamGetCtx, cuStreamGetCtx, (Stream, RawContext *))                                      \
    X(cuStreamGetId, cuStreamGetId, (Stream, Id *))                                                \
    X(cuStreamIsCapturing, cuStreamIsCapturing, (Stream, int *))                                   \
    X(cuStreamWaitEvent, cuStreamWaitEvent, (Stream, Event, unsigned))                             \
    X(cuStreamWaitValue32, cuStreamWaitValue32_v2, (Stream, DevicePointer, uint32_t, unsigned))    \
    X(cuStreamSynchronize, cuStreamSynchronize, (Stream))                                          \
    X(cuThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int *))

#define GPUBUF_CONSTANT(name, theirs, value) inline constexpr int name = value;
GPUBUF_CUDA_CONSTANTS(GPUBUF_CONSTANT)
#undef GPUBUF_CONSTANT

struct Api {
#define GPUBUF_POINTER(name, symbol, parameters) std::add_pointer_t<Result parameters> name;
    GPUBUF_CUDA_FUNCTIONS(GPUBUF_POINTER)
#undef GPUBUF_POINTER
};

} // namespace gpubuf::impl::cuda

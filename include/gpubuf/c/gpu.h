/* SPDX-License-Identifier: MIT */
/* GPU properties, and a test of a GPU's access to a buffer. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_GPU_H
#define GPUBUF_C_GPU_H

#include <gpubuf/c/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sizes are in bytes. */
typedef struct gpubuf_gpu_info {
    uint32_t struct_size;
    int32_t driver_version;           /* the driver's CUDA version: 12040 is 12.4 */
    int32_t node;                     /* the nearest NUMA node, or GPUBUF_ANY_NODE */
    int32_t host_mapping;             /* 1 if kernels can use host memory in place */
    int32_t read_only_registration;   /* 1 if that memory may be mapped read-only */
    uint32_t shared_memory_per_block; /* the default limit */
    uint64_t shared_memory_opt_in;    /* the limit per block for a kernel that opts in to more */
    uint64_t memory;
    char pci_address[32]; /* as lspci -D and sysfs write it */
    char name[256];
    int32_t dmabuf_export; /* 1 if its own memory can be a dma-buf, for a card to write */
} gpubuf_gpu_info;

/* Initializes the CUDA driver, but creates no context. Errors: CUDA errors. */
int gpubuf_gpu_get_info(int gpu, gpubuf_gpu_info *info);

/*
 * Fills the buffer with a pattern, has a kernel on `gpu` change every byte in place, and checks the
 * result. This overwrites the buffer, and zeroes it on success. It loads a kernel and blocks, so
 * call it at start-up, before anything else uses the buffer.
 *
 * Errors: GPU if the result is wrong (the message names the first wrong byte); INVALID for a
 * read-only buffer; UNSUPPORTED for device memory; those of gpubuf_buffer_device().
 */
int gpubuf_buffer_self_test(const gpubuf_buffer *buffer, int gpu);

#ifdef __cplusplus
}
#endif

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The C API of libgpubuf: host memory that devices fill and CUDA kernels use in place.
 *
 * A call that returns int returns GPUBUF_OK or a negative gpubuf_status. Any thread may use any
 * handle, except while it is being destroyed. Destroying NULL does nothing. The library never
 * prints or exits, and leaves the caller's current CUDA context as it was. No call is a
 * cancellation point for pthread_cancel().
 *
 * Initialize an options struct with its _INIT macro. Before the library fills in a struct that has
 * a struct_size, set that to the struct's sizeof.
 *
 * Each call lists its own errors after "Errors:", without the GPUBUF_ERROR_ prefix. Besides those,
 * any call can return INVALID for a NULL argument or a wrong struct_size, and NO_MEMORY, PERMISSION
 * or SYSTEM if an allocation or a system call fails, or LIMIT under a limit on file size or locked
 * memory. In a child of fork(), using the parent's pool, ring, reader, aligner, scratch or
 * attachment returns FORKED.
 *
 * "CUDA errors" in a list means: NO_GPU if there is no driver or no such GPU; INVALID for a
 * negative GPU number or a bad stream; GPU_RESET after cudaDeviceReset(); FORKED if the parent
 * process started CUDA; NO_MEMORY or UNSUPPORTED if CUDA reports that; and GPU for any other CUDA
 * failure.
 */
#ifndef GPUBUF_H
#define GPUBUF_H

#include <gpubuf/c/align.h>
#include <gpubuf/c/buffer.h>
#include <gpubuf/c/camera.h>
#include <gpubuf/c/convert.h>
#include <gpubuf/c/core.h>
#include <gpubuf/c/dma.h>
#include <gpubuf/c/format.h>
#include <gpubuf/c/gpu.h>
#include <gpubuf/c/module.h>
#include <gpubuf/c/pixels.h>
#include <gpubuf/c/pool.h>
#include <gpubuf/c/progress.h>
#include <gpubuf/c/reader.h>
#include <gpubuf/c/report.h>
#include <gpubuf/c/ring.h>
#include <gpubuf/c/scratch.h>
#include <gpubuf/c/source.h>

#endif

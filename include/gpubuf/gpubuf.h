/* SPDX-License-Identifier: MIT */
/*
 * The C ABI of libgpubuf: host memory that devices fill and CUDA kernels use in place.
 *
 * A call that returns int gives GPUBUF_OK or a negative gpubuf_status. Any thread may use any
 * handle, except while it is being destroyed. Destroying NULL does nothing. The library never
 * prints or exits, and leaves the caller's current CUDA context as it was.
 *
 * Structs that start with struct_size can grow. Start options from their _INIT macro, and set
 * struct_size in a struct that the library fills in.
 */
#ifndef GPUBUF_H
#define GPUBUF_H

#include <gpubuf/c/buffer.h>
#include <gpubuf/c/camera.h>
#include <gpubuf/c/core.h>
#include <gpubuf/c/dma.h>
#include <gpubuf/c/format.h>
#include <gpubuf/c/gpu.h>
#include <gpubuf/c/module.h>
#include <gpubuf/c/pool.h>
#include <gpubuf/c/reader.h>
#include <gpubuf/c/ring.h>
#include <gpubuf/c/scratch.h>

#endif

# SPDX-License-Identifier: MIT
"""Streams and gated kernels on the stand-in for libcuda."""

import contextlib
import ctypes

import numpy as np

import gpubuf

Pointer = ctypes.c_void_p


@contextlib.contextmanager
def current_gpu(cuda, gpu):
    context = Pointer()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    yield
    assert cuda.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0


class Stream:
    """As CuPy's: it has `ptr`, and goes with its object."""

    device_id = 0

    def __init__(self, cuda):
        self.cuda, self.handle = cuda, Pointer()
        assert cuda.cuStreamCreate(ctypes.byref(self.handle), 1) == 0
        self.ptr = self.handle.value

    def __del__(self):
        self.cuda.cuStreamDestroy_v2(self.handle)


class Gate:
    """block(stream) queues a kernel that ends at open()."""

    def __init__(self, cuda):
        self.cuda, self.word, self.kernel = cuda, gpubuf.Buffer(4, gpu=0), Pointer()
        module = Pointer()
        assert cuda.cuModuleLoadData(ctypes.byref(module), b"work") == 0
        assert cuda.cuModuleGetFunction(ctypes.byref(self.kernel), module, b"work") == 0

    def block(self, stream, gpu=0):
        word = self.word.on(None, gpu=gpu).address
        work = (ctypes.c_uint64 * 6)(0, 0, 0, 0, word)  # app::Work
        arguments = (Pointer * 1)(ctypes.addressof(work))
        handle = stream and stream.handle
        assert self.cuda.cuLaunchKernel(self.kernel, *[1] * 6, 0, handle, arguments, None) == 0

    def open(self):
        np.asarray(self.word.host).fill(1)

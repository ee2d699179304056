# SPDX-License-Identifier: MIT
"""NVIDIA's NPP, from the CUDA toolkit, as a peer of the converter."""

import ctypes as c
from collections.abc import Callable
from ctypes.util import find_library

import torch

LINEAR = 2  # NPPI_INTER_LINEAR


class Size(c.Structure):
    _fields_ = (("width", c.c_int), ("height", c.c_int))


class Rect(c.Structure):
    _fields_ = (("x", c.c_int), ("y", c.c_int), ("size", Size))


class StreamContext(c.Structure):
    _fields_ = (
        ("stream", c.c_void_p),
        ("device", c.c_int),
        ("multiprocessors", c.c_int),
        ("threads_per_multiprocessor", c.c_int),
        ("threads_per_block", c.c_int),
        ("shared_memory_per_block", c.c_size_t),
        ("major", c.c_int),
        ("minor", c.c_int),
        ("stream_flags", c.c_uint),
        ("reserved", c.c_int),
    )


def has_npp() -> bool:
    return find_library("nppicc") is not None


def rgb_from_yuyv(
    frame: tuple[int, int], size: tuple[int, int]
) -> Callable[[torch.Tensor], torch.Tensor]:
    """Converts the colour and resizes on PyTorch's current stream, into reused memory."""
    to_rgb = c.CDLL(find_library("nppicc")).nppiYCbCr422ToRGB_8u_C2C3R_Ctx
    resize = c.CDLL(find_library("nppig")).nppiResize_8u_C3R_Ctx
    gpu = torch.cuda.get_device_properties(0)
    context = StreamContext(
        stream=torch.cuda.current_stream().cuda_stream,
        multiprocessors=gpu.multi_processor_count,
        threads_per_multiprocessor=gpu.max_threads_per_multi_processor,
        threads_per_block=1024,
        shared_memory_per_block=48 << 10,
        major=gpu.major,
        minor=gpu.minor,
    )
    whole, small = (
        torch.empty((height, width, 3), dtype=torch.uint8, device="cuda")
        for width, height in (frame, size)
    )
    source, target = (
        (c.c_void_p(image.data_ptr()), image.stride(0), Size(*sides), Rect(0, 0, Size(*sides)))
        for image, sides in ((whole, frame), (small, size))
    )

    def convert(data: torch.Tensor) -> torch.Tensor:
        status = to_rgb(c.c_void_p(data.data_ptr()), 2 * frame[0], *source[:3], context)
        if size != frame:
            status = status or resize(*source, *target, LINEAR, context)
        if status != 0:
            raise RuntimeError(f"NPP failed with status {status}")
        return (small if size != frame else whole).permute(2, 0, 1)

    return convert

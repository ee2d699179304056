# SPDX-License-Identifier: MIT
"""Camera and FPGA frames as NumPy, PyTorch and CuPy arrays, with no copy.

A Camera or a Ring has Readers, which give Frames. A Pool gives Slots, and a Buffer is plain
memory. Each of those has `host`, a view for NumPy, and `on(stream)`, a view for the GPU. A view,
and any array made from it, keeps its memory and its slot for as long as it lives.
"""

from ._core import (
    Aligner,
    Buffer,
    BufferInfo,
    Camera,
    CameraControl,
    Converter,
    DeviceView,
    Format,
    Frame,
    HostView,
    Plane,
    Pool,
    Reader,
    ReaderInfo,
    ReaderStats,
    RecordedFrame,
    RecordedFrames,
    RecordedRingStats,
    Recorder,
    Recording,
    Ring,
    RingReport,
    RingSlot,
    RingStats,
    Slot,
    SlotView,
    Status,
    align,
    gpu_count,
    query_ring,
    query_rings,
)
from ._core import version as _version
from ._errors import Error, Timeout

__version__: str = _version()

__all__ = [
    "Aligner",
    "Buffer",
    "BufferInfo",
    "Camera",
    "CameraControl",
    "Converter",
    "DeviceView",
    "Error",
    "Format",
    "Frame",
    "HostView",
    "Plane",
    "Pool",
    "Reader",
    "ReaderInfo",
    "ReaderStats",
    "RecordedFrame",
    "RecordedFrames",
    "RecordedRingStats",
    "Recorder",
    "Recording",
    "Ring",
    "RingReport",
    "RingSlot",
    "RingStats",
    "Slot",
    "SlotView",
    "Status",
    "Timeout",
    "align",
    "gpu_count",
    "query_ring",
    "query_rings",
]

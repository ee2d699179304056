# SPDX-License-Identifier: MIT
"""A ring's other end through the C ABI, for layouts and losses that no file has."""

import ctypes as c
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from grabber import BUILD, TIMEOUT
from video import Frames

TIMEOUT_NS = c.c_int64(TIMEOUT * 10**9)


def struct(*groups: tuple[Any, str]) -> Any:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Struct", (c.Structure,), {"_fields_": fields})


U32, U64 = c.c_uint32, c.c_uint64
Plane = struct((U64, "offset"), (U32, "width height pitch"), (c.c_uint16, "channels channel_size"))
Format = struct(
    (U32, "fourcc width height plane_count numerator denominator"),
    (U64, "frame_size"),
    (Plane * 4, "planes"),
    (c.c_char * 256, "metadata"),
    (U64 * 7, "tensor_and_video"),
)
Slot = struct((c.c_void_p, "host device"), (c.c_size_t, "size offset index buffer"))
Publish = struct(
    (U32, "size flags"),
    (U64, "timestamp used lost_at_source lost_to_stall meta meta_size"),
    (U32 * 4, "plane_shifts"),
    (c.c_void_p, "like"),
)
Stats = struct((U32, "size readers"), (U64, "slots in_use published lost_at_source lost_to_stall"))
Frame = struct(
    (U32, "size flags"),
    (U64, "sequence timestamp used dropped lost_at_source lost_to_stall slot"),
    (c.c_void_p, "host"),
    (Plane * 4, "planes"),
    (U64, "meta meta_size format buffer epoch"),
)


def call(name: str, *args: Any) -> None:
    library = c.CDLL(str(BUILD / "libgpubuf.so"))
    library.gpubuf_last_error.restype = c.c_char_p
    status = library[f"gpubuf_{name}"](*args)
    assert status == 0 or name.endswith("destroy"), library.gpubuf_last_error()


class Writer:
    """Shares pictures whose luma is `offset` bytes in, with noise all around it."""

    def __init__(self, fourcc: str, width: int, height: int, padding: int, offset: int) -> None:
        self.first = int(fourcc in ("UYVY", "VYUY"))
        self.step = 2 if self.first or fourcc in ("YUYV", "YVYU") else 1
        self.format = Format()
        code = int.from_bytes(fourcc.encode(), "little")
        pitch = width * self.step + padding
        call("format_init", code, width, height, pitch, c.byref(self.format))
        for plane in self.format.planes[: self.format.plane_count]:
            plane.offset += offset
        self.format.frame_size += offset
        self.ring = c.c_void_p()
        call("ring_create", c.byref(self.format), U64(4), None, c.byref(self.ring))

    def publish(self, luma: Frames, **options: int) -> None:
        """Waits for a reader first."""
        stats, deadline = Stats(c.sizeof(Stats)), time.monotonic() + TIMEOUT
        while stats.readers == 0:
            assert time.monotonic() < deadline
            time.sleep(0.005)
            call("ring_get_stats", self.ring, c.byref(stats))
        plane = self.format.planes[0]
        for picture in luma:
            data = bytearray(os.urandom(self.format.frame_size))
            strides = (plane.pitch, self.step)
            np.ndarray(picture.shape, np.uint8, data, plane.offset + self.first, strides)[:] = (
                picture
            )
            slot = Slot()
            call("ring_acquire", self.ring, TIMEOUT_NS, c.byref(slot))
            c.memmove(slot.host, bytes(data), len(data))
            publish = Publish(c.sizeof(Publish), **options)
            call("ring_publish", self.ring, U64(slot.index), c.byref(publish))


@contextmanager
def writer(
    socket: Path, fourcc: str, width: int, height: int, padding: int = 0, offset: int = 0
) -> Iterator[Writer]:
    result = Writer(fourcc, width, height, padding, offset)
    try:
        call("ring_share", result.ring, bytes(socket), None)
        yield result
        call("ring_end", result.ring, 0, None)
    finally:
        call("ring_destroy", result.ring)


@contextmanager
def hold_first_frame(socket: Path) -> Iterator[bytes]:
    """Joins, gives the bytes of one frame, and takes no other."""
    reader, frame = c.c_void_p(), Frame(c.sizeof(Frame))
    call("reader_connect", bytes(socket), None, c.byref(reader))
    try:
        call("reader_next", reader, TIMEOUT_NS, c.byref(frame))
        yield c.string_at(frame.host, frame.used)
    finally:
        call("reader_destroy", reader)

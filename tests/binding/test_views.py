# SPDX-License-Identifier: MIT
"""Host views: their shapes, and who may write."""

import hashlib
import io

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, publish, take


def test_a_buffer_is_zeroed_and_writable_in_place():
    with gpubuf.Buffer(100_001, backend="pages") as buffer:
        array = np.asarray(buffer.host)
        assert (array.shape, array.dtype, array.any()) == ((100_001,), np.uint8, False)
        assert array.ctypes.data == buffer.host.address
        array[-1] = 7
        assert memoryview(buffer.host)[-1] == np.from_dlpack(buffer.host)[-1] == 7
        assert io.BytesIO(b"abc").readinto(buffer.host) == 3
        assert bytes(array[:3]) == b"abc"
        assert (buffer.nbytes, buffer.info().backend) == (100_001, "pages")


@pytest.mark.parametrize("convert", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize(
    ("fourcc", "pitch", "planes"),
    [
        ("GREY", 0, [(0, (6, 10), "uint8", (10, 1))]),
        ("Y16", 32, [(0, (6, 10), "uint16", (32, 2))]),
        ("RGB3", 31, [(0, (6, 10, 3), "uint8", (31, 3, 1))]),
        ("NV12", 16, [(0, (6, 10), "uint8", (16, 1)), (96, (3, 5, 2), "uint8", (16, 2, 1))]),
    ],
)
def test_planes_carry_shape_dtype_and_pitch(convert, fourcc, pitch, planes):
    ring = gpubuf.Ring(gpubuf.Format(fourcc, 10, 6, pitch=pitch), 2)
    reader = ring.reader()
    written = np.random.default_rng(1).bytes(ring.format.frame_size)
    slot = ring.acquire()
    memoryview(slot.host)[:] = written
    slot.publish()

    view = take(reader).host
    assert (reader.format.fourcc, view.plane_count) == (fourcc, len(planes))
    for index, (offset, shape, dtype, strides) in enumerate(planes):
        plane = view.plane(index)
        assert (plane.shape, plane.dtype, plane.pitch) == (shape, dtype, strides[0])
        array = convert(plane)
        assert (array.ctypes.data, array.dtype) == (view.address + offset, dtype)
        assert np.array_equal(array, np.ndarray(shape, dtype, written, offset, strides))
    for index in (-1, len(planes)):
        with pytest.raises(IndexError, match=f"no plane {index}"):
            view.plane(index)


def test_a_readers_frame_is_read_only():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader()
    publish(ring)
    frame = take(reader)
    for view in (frame.host, frame.host.plane(0)):
        assert view.readonly
        assert memoryview(view).readonly
        for array in (np.asarray(view), np.from_dlpack(view)):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            np.asarray(view).setflags(write=True)
        with pytest.raises(TypeError, match="read-write"):
            io.BytesIO(b"x").readinto(view)


def test_only_an_unpadded_plane_passes_for_plain_bytes():
    tight = gpubuf.Ring(gpubuf.Format("Y16", 8, 4), 2).acquire().host.plane(0)
    assert hashlib.sha256(tight).digest() == hashlib.sha256(bytes(64)).digest()
    padded = gpubuf.Ring(gpubuf.Format("Y16", 8, 4, pitch=17), 2).acquire().host.plane(0)
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(padded)
    with pytest.raises(BufferError, match="pitch that splits a number"):
        np.from_dlpack(padded)
    assert np.asarray(padded).strides == (17, 2)


def test_a_frame_carries_what_the_writer_said():
    ring = gpubuf.Ring(gpubuf.Format.raw(4096, frame_rate=(30000, 1001), metadata="gauche é"), 4)
    reader = ring.reader(mode="latest", keep_damaged=True)
    publish(ring, 2)
    ring.acquire().publish(
        timestamp_ns=-7, bytes_used=100, damaged=True, lost_at_source=3, lost_to_stall=5
    )
    with take(reader) as frame:
        assert frame.host.shape == (100,)
    assert (frame.sequence, frame.timestamp_ns, frame.damaged) == (2, -7, True)
    assert (frame.dropped, frame.lost_at_source, frame.lost_to_stall) == (2, 3, 5)
    assert (reader.format.frame_rate, reader.format.metadata) == ((30000, 1001), "gauche é")
    assert repr(reader.stats()).startswith("gpubuf.ReaderStats(held=0, published=3, delivered=1,")


def test_a_dlpack_copy_is_writable_and_holds_no_slot():
    ring = gpubuf.Ring(gpubuf.Format("NV12", 6, 4, pitch=16), 2)
    reader = ring.reader()
    with ring.acquire() as slot:
        np.asarray(slot.host)[:] = np.arange(96)
        slot.publish()
    with take(reader) as frame:
        expected = np.array(frame.host.plane(1))
        copy = np.from_dlpack(frame.host.plane(1), copy=True)
    assert ring.stats().slots_in_use == 0
    assert np.array_equal(copy, expected)
    copy[:] = 0

# SPDX-License-Identifier: MIT
"""Formats as values, tensors, and each frame's metadata."""

import copy
import pickle
import struct

import numpy as np
import pytest

import gpubuf
from gpubuf import Format

from .helpers import GREY, raises, take

NUMPY_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMPY_TYPES += ["float16", "float32", "float64", "complex64"]


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
@pytest.mark.parametrize("shape", [(7,), (2, 3, 4, 5)])
def test_a_tensor_keeps_its_type_and_shape(dtype, shape):
    values = (np.arange(np.prod(shape)).reshape(shape) - 3).astype(dtype)
    with gpubuf.Ring(Format.tensor(shape, values.dtype), 2) as ring, ring.reader() as reader:
        with ring.acquire() as slot:
            np.asarray(slot.host.plane(0))[:] = values
            slot.publish()
        frame = take(reader)
        view = frame.host.plane(0)
        assert (view.shape, view.dtype, frame.bytes_used) == (shape, dtype, values.nbytes)
        assert view.pitch == ring.format.planes[0].pitch == shape[-1] * values.itemsize
        for array in np.asarray(view), np.from_dlpack(view):
            np.testing.assert_array_equal(array, values, strict=True)
        described = frame.on(None).plane(0).__cuda_array_interface__
        assert (described["typestr"], described["strides"]) == (values.dtype.str, values.strides)


def test_bfloat16_goes_only_by_dlpack():
    slot = gpubuf.Ring(Format.tensor((2, 2), "bfloat16"), 2).acquire()
    view = slot.host.plane(0)
    assert view.dtype == "bfloat16"
    assert view.__dlpack__() is not None
    with pytest.raises(BufferError, match="only DLPack"):
        np.asarray(view)
    assert not hasattr(slot.on(None).plane(0), "__cuda_array_interface__")


@pytest.mark.parametrize(
    ("shape", "dtype", "cause"),
    [
        ((), "int8", "1 to 4 dimensions"),
        ((1,) * 5, "int8", "1 to 4 dimensions"),
        ((3, -1), "int8", "negative"),
        ((3, 0), "int8", "cannot have a 0"),
        ((2**40, 2**40), "int8", "overflows"),
        ((1,), "float128", "not one of"),
        ((1,), np.dtype(">f4"), "not one of"),
    ],
)
def test_a_bad_tensor_is_refused(shape, dtype, cause):
    with raises("INVALID", cause):
        Format.tensor(shape, dtype)


def test_formats_are_values():
    def formats():
        return [
            GREY,
            Format("GREY", 64, 48, pitch=128),
            Format("GREY", 64, 48, frame_rate=30),
            Format("GREY", 64, 48, metadata="é"),
            Format.raw(24),
            Format.tensor((2, 3), np.float32),
            Format.tensor((3, 2), "float32"),
            Format.tensor((1, 2, 3), "float32"),
            Format.tensor((2, 3), "int32"),
        ]

    assert formats() == formats() == pickle.loads(pickle.dumps(formats()))
    assert len({*formats(), *copy.deepcopy(formats())}) == len(formats())
    assert GREY != "GREY"
    assert repr(formats()[-1]) == "gpubuf.Format.tensor((2, 3), 'int32')"


def test_a_format_shows_its_planes():
    luma, chroma = Format("NV12", 64, 48, pitch=128).planes
    assert (luma.offset, luma.shape, luma.pitch, luma.dtype) == (0, (48, 64), 128, "uint8")
    assert (chroma.offset, chroma.shape, chroma.channels) == (128 * 48, (24, 32, 2), 2)
    assert GREY.planes == GREY.planes != (luma,)
    assert Format.raw(1).planes == ()


def test_metadata_goes_with_its_frame():
    with gpubuf.Ring(GREY, 2, meta_size=8) as ring, ring.reader() as reader:
        for meta, expected in [
            (b"a\0b", b"a\0b"),
            (None, b""),
            (np.float64(0.5), struct.pack("d", 0.5)),
            (np.arange(4, dtype=np.uint8)[::2], b"\0\2"),
        ]:
            ring.acquire().publish(meta=meta)
            with take(reader) as frame:
                pass
            assert frame.meta == expected

        slot = ring.acquire()
        with raises("INVALID", "9 bytes of metadata"):
            slot.publish(meta=bytes(9))
        for wrong in "text", 3:
            with pytest.raises(TypeError, match="meta must be bytes"):
                slot.publish(meta=wrong)
        slot.publish(meta=bytes(8))
        assert take(reader).meta == bytes(8)


def test_packed_planes_are_bytes_and_deep_ones_are_words():
    planes = {
        name: [(plane.shape, plane.dtype) for plane in gpubuf.Format(name, 10, 4).planes]
        for name in ("pRAA", "Y16-BE", "RG14", "P010")
    }
    assert planes == {
        "pRAA": [((4, 15), "uint8")],
        "Y16-BE": [((4, 20), "uint8")],
        "RG14": [((4, 10), "uint16")],
        "P010": [((4, 10), "uint16"), ((2, 5, 2), "uint16")],
    }
    assert gpubuf.Format("Y16-BE", 1, 1).fourcc == "Y16-BE"


def test_colour_and_fields_reach_a_reader():
    video = {"encoding": "bt709", "range": "full", "field_order": "alternate"}
    with gpubuf.Ring(gpubuf.Format("NV12", 8, 4, **video), 2) as ring, ring.reader() as reader:
        assert {key: getattr(reader.format, key) for key in video} == video
        for bottom in True, False, False:
            ring.acquire().publish(bottom_field=bottom)
            frame = next(reader)
            assert (frame.bottom_field, frame.damaged) == (bottom, False)
    with gpubuf.Ring(gpubuf.Format("NV12", 8, 4), 2) as ring, pytest.raises(gpubuf.Error):
        ring.acquire().publish(bottom_field=True)

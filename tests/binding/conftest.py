# SPDX-License-Identifier: MIT
import ctypes

import cv2
import numpy as np
import pytest

import gpubuf

from .helpers import take
from .pictures import HEIGHT, WIDTH
from .stand_in import Gate, current_gpu


@pytest.fixture(scope="module")
def cuda():
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == 0
    with current_gpu(driver, 0):
        yield driver


@pytest.fixture
def gate(cuda):
    gate = Gate(cuda)
    yield gate
    gate.open()


@pytest.fixture(scope="module")
def photograph(footage):
    data = next(clip for clip in footage if clip.name == "portrait-444.y4m").read_bytes()
    luma, blue, red = np.frombuffer(data[-3 * 512 * 512 :], np.uint8).reshape(3, 512, 512)
    rgb = cv2.cvtColor(np.dstack([luma, red, blue]), cv2.COLOR_YCrCb2RGB)
    return cv2.normalize(rgb[:HEIGHT, :WIDTH], None, 0, 255, cv2.NORM_MINMAX)


@pytest.fixture(params=["cpu", "stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def run(request):
    """Converts a frame, or an array of `form`, into another ring. Returns that ring's frame."""

    def convert_frame(frame, size, form=None, boxes=None, **options):
        convert = gpubuf.Converter(form or frame.format, size, **options)
        shape = convert.shape if boxes is None else (len(boxes), *convert.shape)
        tensor = gpubuf.Format.tensor(shape, options.get("dtype", "float32"))
        with gpubuf.Ring(tensor, 2, backend="pages") as ring, ring.acquire() as slot:
            reader = ring.reader()
            out = (slot.host if request.param == "cpu" else slot.on(None)).plane(0)
            convert(frame, out, boxes=boxes)
            slot.publish()
            return np.array(take(reader).host.plane(0))

    return convert_frame

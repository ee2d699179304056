# SPDX-License-Identifier: MIT
"""Arrays in place of frames, and frames that are still arriving."""

import pickle
import signal
import threading
import time

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, finish, raises, start, take
from .pictures import frame_of

RANDOM = np.random.default_rng(1)
PICTURE = RANDOM.integers(0, 256, (30, 50, 3), np.uint8)
RGB = gpubuf.Format("RGB3", 50, 30)


def test_an_array_gives_what_its_frame_does(run):
    expected = run(frame_of("RGB3", (50, 30), [PICTURE]), (11, 7))
    larger = np.zeros((40, 70, 3), np.uint8)
    larger[3:33, 7:57] = PICTURE
    read_only = np.frombuffer(PICTURE.tobytes(), np.uint8)
    for array in PICTURE, PICTURE[None], PICTURE.reshape(30, -1), read_only, larger[3:33, 7:57]:
        assert np.array_equal(run(array, (11, 7), RGB), expected)
    padded = gpubuf.Format("RGB3", 50, 30, pitch=192)
    assert np.array_equal(run(PICTURE, (11, 7), padded), expected)


def test_planes_words_and_views_are_arrays_too(run):
    planes = RANDOM.integers(0, 256, (45, 50), np.uint8)
    frame = frame_of("NV12", (50, 30), [planes[:30], planes[30:]])
    for array in planes, frame.host:
        assert np.array_equal(run(array, (11, 7), frame.format), run(frame, (11, 7)))
    words = RANDOM.integers(0, 4096, (30, 50), np.uint16)
    frame = frame_of("RG12", (50, 30), [words.view(np.uint8)])
    assert np.array_equal(run(words, (11, 7), frame.format), run(frame, (11, 7)))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (PICTURE.transpose(2, 0, 1).copy(), "wrong shape"),
        (PICTURE.transpose(1, 0, 2).copy(), "wrong shape"),
        (PICTURE[..., 0], "30 rows of 150 bytes"),
        (PICTURE[..., :2].copy(), "wrong shape"),
        (PICTURE.ravel()[1:], "wrong size"),
        (np.zeros(PICTURE.size + 1, np.uint8), "wrong size"),
        (np.zeros(0, np.uint8), "wrong size"),
        (PICTURE[..., ::-1], "copy it first"),
        (PICTURE[::-1], "copy it first"),
        (np.zeros(2 * PICTURE.size, np.uint8)[::2], "copy it first"),
        (PICTURE.astype(np.float32), "must be uint8"),
        (PICTURE.astype(np.uint16), "must be uint8"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(array, cause):
    with raises("INVALID", cause):
        gpubuf.Converter(RGB, (4, 4))(array, np.empty((3, 4, 4), np.float32))


def test_a_converter_can_be_sent_to_a_worker():
    convert = gpubuf.Converter(RGB, (9, 5), mean=0.5, interpolation="bicubic", gamma="srgb")
    both = convert, pickle.loads(pickle.dumps(convert))
    assert np.array_equal(*(one(PICTURE, np.empty(one.shape, np.float32)) for one in both))


def test_interleaved_pixels_are_not_read_as_planes():
    convert = gpubuf.Converter(gpubuf.Format("YM24", 50, 30), (4, 4))
    convert(PICTURE.transpose(2, 0, 1).copy(), np.empty((3, 4, 4), np.float32))
    with raises("INVALID", "wrong shape"):
        convert(PICTURE, np.empty((3, 4, 4), np.float32))


def test_pinned_memory_has_been_read_when_the_call_returns(gate):
    convert = gpubuf.Converter(GREY, (4, 4), dtype="uint8")
    source = gpubuf.Buffer(GREY.frame_size, gpu=0)
    np.asarray(source.host).fill(9)
    with gpubuf.Ring(convert.format, 2) as ring, ring.acquire() as slot:
        reader, out = ring.reader(), slot.on(None).plane(0)
        gate.block(None)
        threading.Timer(0.05, gate.open).start()
        convert(source.host, out)
        np.asarray(source.host).fill(0)
        slot.publish()
        assert (np.asarray(take(reader).host) == 9).all()


@pytest.mark.parametrize("pause", [0, 0.25])
def test_the_cpu_follows_the_rows(pause):
    convert = gpubuf.Converter(GREY, (8, 6), dtype="uint8")
    out = np.zeros(convert.shape, np.uint8)
    with gpubuf.Ring(GREY, 2) as ring, ring.reader(early=True) as reader, ring.acquire() as slot:
        rows = np.asarray(slot.host.plane(0))
        slot.begin()
        rows[:24] = 7
        slot.advance(24 * 64)
        frame = take(reader)
        thread = threading.Thread(target=convert, args=(frame, out))
        thread.start()
        deadline = time.monotonic() + 30
        while not out[:, :2].all() and time.monotonic() < deadline:
            time.sleep(0.001)
        seen = out.copy()
        time.sleep(pause)
        rows[24:] = 7
        slot.publish(timestamp_ns=5)
        thread.join()
    assert seen[0, :, 0].tolist() == [7, 7, 0, 0, 0, 0]
    assert (out == 7).all()
    assert frame.timestamp_ns == 5


def test_ctrl_c_ends_a_conversion_that_waits_for_rows():
    child = start("""
        import numpy, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ring = gpubuf.Ring(gpubuf.Format("GREY", 8, 8), 2)
        reader, slot = ring.reader(early=True), ring.acquire()
        slot.begin()
        slot.advance(32)
        convert = gpubuf.Converter(ring.format, (8, 8))
        print("waiting")
        convert(next(reader), numpy.empty(convert.shape, "float32"))
    """)
    child.stdout.readline()
    time.sleep(0.05)
    child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in finish(child)[2]


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_frameworks_picture_and_boxes_stay_on_the_gpu(library):
    framework = pytest.importorskip(library)
    on_gpu = framework.asarray if library == "cupy" else lambda a: framework.tensor(a).cuda()
    convert = gpubuf.Converter(RGB, (16, 8), fill=0.5)
    found = np.array([(3, 4, 40, 10, 1), (-9, 1, 30, 40, 1), (0, 0, np.inf, 1, 1)], np.float32)
    expected = convert(PICTURE, np.empty((3, *convert.shape), np.float32), boxes=found[:, :4])
    for dtype in np.float16, np.float32, np.float64:
        with (
            framework.cuda.Stream()
            if library == "cupy"
            else framework.cuda.stream(framework.cuda.Stream())
        ):
            batch, picture = on_gpu(np.zeros_like(expected)), on_gpu(PICTURE)
            convert(picture, batch, boxes=on_gpu(found.astype(dtype))[:, :4])
            assert np.allclose(batch.tolist(), expected, atol=1e-5)
    with raises("INVALID", "must be on that GPU too"):
        convert(picture, expected[0])

# SPDX-License-Identifier: MIT
"""Cameras that need no hardware, live rings, and slots for a vendor's SDK."""

import ctypes
import pickle
import subprocess
import sys

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, REPO, publish, raises, take


def test_the_readmes_example_runs_as_written():
    sample = (REPO / "README.md").read_text().partition("```python\n")[2].partition("```")[0]
    lines = subprocess.check_output([sys.executable, "-c", sample], text=True).splitlines()
    assert len(set(lines)) == len(lines) > 1


def test_a_file_gives_every_frame_with_its_planes(tmp_path):
    frames = np.random.default_rng(1).integers(0, 256, (30, 72), np.uint8)
    data = b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W8 H6 F25:1 C420mpeg2\n" + data)
    with gpubuf.Camera(tmp_path / "a.y4m", slots=3) as camera:
        assert (str(camera.format), camera.stats().slot_count) == ("8x6 YU12", 3)
        seen = [np.array(frame.host.plane(2)) for frame in camera.reader()]
    assert np.array_equal(seen, frames[:, 60:].reshape(30, 3, 4))


@pytest.mark.parametrize(
    ("tags", "option", "encoding"),
    [
        ("W1280 H2", "unknown", "bt709"),
        ("W2 H578", "unknown", "bt709"),
        ("W1278 H576", "unknown", "bt601"),
        ("W1280 H2 Cmono", "unknown", "unknown"),
        ("W1280 H2 XCOLORMATRIX=BT601", "unknown", "bt601"),
        ("W1280 H2 XCOLORMATRIX=BT601", "bt2020", "bt2020"),
    ],
)
def test_a_files_colour_matrix_goes_by_its_size_unless_it_is_named(
    tmp_path, tags, option, encoding
):
    (tmp_path / "a.y4m").write_text(f"YUV4MPEG2 {tags}\n")
    assert gpubuf.Camera(tmp_path / "a.y4m", encoding=option).format.encoding == encoding


def test_a_cameras_options_and_controls():
    assert gpubuf.Camera("pattern:8x8", slot_count=5).stats().slot_count == 5
    with raises("INVALID", "only one"):
        gpubuf.Camera("pattern", slots=4, slot_count=4)
    camera = gpubuf.Camera("pattern:8x8", fourcc="Mono8")
    assert camera.controls() == []
    for value in 1, 1.5, True, "on":
        with raises("UNSUPPORTED", "no control named"):
            camera.set_control("gain", value)
    camera.end("unplugged")
    with raises("SYSTEM", "unplugged"):
        camera.reader().next()


def test_a_live_ring_drops_frames_only_for_the_reader_that_is_behind():
    ring = gpubuf.Ring(GREY, 4, live=True)
    behind, healthy = ring.reader(), ring.reader()
    for _ in range(20):
        publish(ring)
        assert take(healthy).dropped == 0
    assert take(behind).dropped == 16


def test_an_sdk_fills_slots_and_they_are_published_by_address():
    ring = gpubuf.Ring(GREY, 3, meta_size=4)
    reader, slots = ring.reader(), ring.slots()
    assert [slot.index for slot in slots] == [0, 1, 2]
    slot = ring.acquire()
    queued = slot.keep_acquired()
    assert slot.closed
    assert (queued.address, queued.nbytes) == (slots[0].address, GREY.frame_size)
    del slot, queued

    ctypes.memset(slots[0].address, 7, slots[0].nbytes)
    ring.publish(slots[0].address, timestamp_ns=5, meta=b"abc")
    frame = take(reader)
    assert (frame.timestamp_ns, frame.meta, np.asarray(frame.host)[-1]) == (5, b"abc", 7)
    with raises("INVALID", "not acquired"):
        ring.publish(slots[1].address)
    with raises("INVALID", "none of the ring's slots"):
        ring.publish(4096)
    del frame, reader
    ring.close()
    assert np.asarray(slots[0].host.plane(0))[-1, -1] == 7


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (gpubuf.Format.tensor((2, 3), "float16"), [9, 2, 2, 3]),
        (gpubuf.Format("NV12", 4, 2, encoding="bt709", range="full"), [0] * 6 + [2, 2]),
    ],
)
def test_a_pickled_format_has_the_layout_that_was_released(form, words):
    state = form.__getstate__()
    assert list(np.frombuffer(state[384:], np.uint32)) == words + [0] * (16 - len(words))
    assert pickle.loads(pickle.dumps(form)) == form

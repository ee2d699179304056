# SPDX-License-Identifier: MIT
"""The recipe for a vendor's SDK, on Basler's emulated camera."""

import importlib.util
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sockets import TIMEOUT, wait_for

REPO = Path(__file__).parents[2]
SITE = REPO / os.environ.get("BUILD", "build") / "python/site"
EXAMPLE = REPO / "examples/python/vendor_sdk.py"
SERIAL = "0815-0000"
SLOTS = 8
FRAMES = 10 * SLOTS

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("pypylon") is None,
    reason="no pypylon: it has wheels only for x86-64 and 64-bit Arm",
)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A reader of the recipe, which starts its camera when this joins."""
    monkeypatch.syspath_prepend(SITE)
    gpubuf = importlib.import_module("gpubuf")
    path = tmp_path / "ring"
    # pylon searches every network that it can see, so it is shown none.
    alone = ["unshare", "--user", "--map-root-user", "--net"]
    command = [*alone, sys.executable, EXAMPLE, SERIAL, path, str(FRAMES)]
    environment = {**os.environ, "PYLON_CAMEMU": "1", "PYTHONPATH": str(SITE)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as recipe:
        try:
            wait_for(path, recipe)
            with gpubuf.Reader(path) as joined:
                yield joined
            errors = recipe.communicate(timeout=TIMEOUT)[1]
            assert (recipe.returncode, errors) == (0, b"")
        finally:
            recipe.kill()


def frames_of(reader):
    while frame := reader.next(timeout=TIMEOUT):
        yield frame


def check(frame):
    """The emulator draws a diagonal ramp, which moves by one step for each frame."""
    image = np.asarray(frame.host.plane(0))
    rows, columns = np.indices(image.shape, sparse=True)
    assert np.array_equal(image, (rows + columns + frame.sequence + 1) % 256), frame


def test_the_cameras_pattern_arrives_in_slots_that_are_used_again(reader):
    for frame in frames_of(reader):
        check(frame)
    stats = reader.stats()
    assert (stats.published, stats.damaged, stats.slot_count) == (FRAMES, 0, SLOTS)
    assert frame.sequence == FRAMES - 1


def test_held_frames_stay_unchanged_while_the_camera_goes_on(reader):
    frames = frames_of(reader)
    held = list(itertools.islice(frames, 3))
    for frame in frames:
        check(frame)
    assert reader.stats().published == FRAMES
    for frame in held:
        check(frame)


def test_the_camera_waits_while_every_slot_is_held_and_then_goes_on(reader):
    frames = frames_of(reader)
    held = list(itertools.islice(frames, SLOTS))
    with pytest.raises(TimeoutError):
        reader.next(timeout=0.3)
    while held:
        check(held.pop())
    for frame in frames:
        check(frame)
    assert reader.stats().published == FRAMES


def test_a_reader_that_reads_nothing_does_not_stop_the_camera(reader):
    deadline = time.monotonic() + TIMEOUT
    while reader.stats().published < FRAMES:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    for frame in frames_of(reader):
        check(frame)
    assert 0 < reader.stats().delivered <= SLOTS

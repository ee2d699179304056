# SPDX-License-Identifier: MIT
"""The Aravis example, on the fake camera inside Aravis. That name turns device discovery off."""

import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from grabber import BUILD, TIMEOUT, grab, summary
from sockets import wait_for
from video import assert_frames

SLOTS, FRAMES, SIDE = 8, 20, 512


def test_the_fake_camera_fills_gpubuf_slots(start: Any, socket: Path) -> None:
    if subprocess.run(["pkg-config", "--exists", "aravis-0.8"], check=False).returncode != 0:
        pytest.skip("no Aravis: it needs libaravis-dev and libusb-1.0-0-dev")
    example = start("Fake_1", socket, str(FRAMES), program=BUILD / "examples/aravis-share")
    wait_for(socket, example)
    result = grab(socket, "-o", "-", "--json")
    log, errors = example.communicate(timeout=TIMEOUT)
    assert (example.returncode, errors) == (0, b"")

    ids, offsets, sizes = np.array([re.findall(rb"\d+", s) for s in log.splitlines()], int).T
    assert len(ids) == FRAMES > SLOTS
    assert set(offsets) == {slot * SIDE * SIDE for slot in range(SLOTS)}
    assert offsets.max() + SIDE * SIDE <= sizes[0]

    # Another process sees nothing but the slots. Aravis draws a ramp that moves with the frame id.
    y, x = np.indices((SIDE, SIDE))
    assert_frames(result.stdout, ((x + y + ids[:, None, None]) % 255).astype(np.uint8))
    assert summary(result.stderr)["damaged"] == 0

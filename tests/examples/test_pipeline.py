# SPDX-License-Identifier: MIT
"""The three-process example, on real footage."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

REPO = Path(__file__).parents[2]
EXAMPLE = REPO / "examples/python/pipeline.py"


def test_it_is_short_and_leaves_the_ordering_to_the_rings():
    text = EXAMPLE.read_text()
    assert len(text.splitlines()) < 80
    assert "synchronize" not in text
    assert "thread" not in text.lower()


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no GPU")
def test_every_element_matches_numpy(footage, tmp_path):
    clip = next(path for path in footage if path.name == "movie-720p-420.y4m")
    header, frames = clip.read_bytes().split(b"\n", 1)
    video, repeats = tmp_path / "video.y4m", 50
    video.write_bytes(header + b"\n" + frames * repeats)
    subprocess.run([sys.executable, EXAMPLE, video, tmp_path / "out.npy"], check=True, timeout=120)

    pictures = np.frombuffer(frames, np.uint8).reshape(-1, 6 + 1280 * 720 * 3 // 2)[:, 6:]
    luma = (pictures[:, : 1280 * 720].reshape(-1, 720, 1280).astype(np.float32) - 128) / 128
    across = luma[:, :, 2::2] - luma[:, :, :-2:2]
    expected = np.maximum(across[:, :-2:2] + 2 * across[:, 1:-1:2] + across[:, 2::2], 0)
    assert len({picture.tobytes() for picture in expected}) == len(expected) > 1
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.tile(expected, (repeats, 1, 1)))

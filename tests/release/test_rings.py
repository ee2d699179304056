# SPDX-License-Identifier: MIT
"""The release's grabber, on its own library, and this one read each other's rings."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from releases import BUILD, SOURCE, attempt, run

GRABBERS = {"released": SOURCE / "build/gpubuf-grab", "new": BUILD / "gpubuf-grab"}


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize(("writer", "reader"), [("released", "new"), ("new", "released")])
def test_frames_and_the_end_arrive(writer, reader, cut, tmp_path):
    dice = random.Random(1)
    frames = b"".join(b"FRAME\n" + dice.randbytes(64 * 48 * 3 // 2) for _ in range(200))
    video = tmp_path / "in.y4m"
    video.write_bytes(b"YUV4MPEG2 W64 H48 F30:1\n" + frames)
    run(GRABBERS["released"], video, "-o", tmp_path / "expected")
    if cut:
        video.write_bytes(video.read_bytes() + b"FRAME\nabc")

    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        socket = Path(folder, "ring")
        sharing = [GRABBERS[writer], video, "--share", socket, "--wait-for-readers", "1"]
        with subprocess.Popen(sharing) as process:
            try:
                while not socket.exists() and process.poll() is None:
                    time.sleep(0.01)
                time.sleep(0.05)  # from bind() to listen()
                result = attempt(GRABBERS[reader], socket, "-o", tmp_path / "out")
                assert result.returncode == cut, result.stderr
                assert process.wait(60) == cut
            finally:
                process.kill()

    assert ("frame 201: cut off" in result.stderr) == cut
    assert (tmp_path / "out").read_bytes() == (tmp_path / "expected").read_bytes()

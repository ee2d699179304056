# SPDX-License-Identifier: MIT
"""Runs each recipe."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from sockets import wait_for

REPO = Path(__file__).parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")


def output(name, *arguments, **environment):
    program = BUILD / "examples" / name
    if not program.exists():
        pytest.skip(f"{name} was not built: what it needs is not installed")
    done = subprocess.run(
        [program, *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_plugin_on_the_stand_in():
    stand_in = str(BUILD / "tests/stand-in")
    assert output("plugin", LD_LIBRARY_PATH=stand_in) == "100 frames through one handle\n"


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no GPU")
def test_plugin_and_cuda_runtime_on_a_gpu():
    assert output("plugin") == "100 frames through one handle\n"
    assert output("cuda-runtime") == "mean shade 49.5\n"
    assert output("follow-rows") == "mean shade 49.5\n"


def test_opencv_mat():
    assert output("opencv-mat") == "mean colour 10.0 20.0 30.0\n"


def test_opencl_in_place(tmp_path):
    assert output("opencl-in-place", POCL_CACHE_DIR=str(tmp_path)) == "mean shade 62.0\n"


def test_record_and_read(tmp_path):
    frames = [bytes([10 * number]) * 4 for number in range(12)]
    (tmp_path / "in.y4m").write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W2 H2 Cmono\n", *frames]))
    printed = output("record-and-read", tmp_path / "in.y4m", tmp_path / "a.mcap")
    assert printed == "10 frames; frame 7 has a brightness of 70\n"


def test_record_direct(tmp_path):
    frames = [bytes([shade]) * 100 * 50 for shade in (1, 2, 3)]
    video = tmp_path / "in.y4m"
    video.write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W100 H50 F30:1 Cmono\n", *frames]))
    socket = tmp_path / "ring"
    share = ["--share", socket, "--wait-for-readers", "1"]
    # In the build folder, because /tmp may be a tmpfs, which need not take O_DIRECT.
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        subprocess.Popen([BUILD / "gpubuf-grab", video, *share]) as grabber,
    ):
        try:
            wait_for(socket, grabber)
            assert (
                output("record-direct", socket, f"{folder}/out") == "3 frames, 8192 bytes apart\n"
            )
        finally:
            grabber.kill()
        recorded = Path(folder, "out").read_bytes()
    assert [recorded[at : at + 5000] for at in range(0, len(recorded), 8192)] == frames

# SPDX-License-Identifier: MIT
"""The CUDA kernels, in place on a real GPU."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import ring
from grabber import TIMEOUT, grab, message, summary
from sockets import wait_for
from video import Frames, assert_frames, decode, encode, noise, sobel

pytestmark = pytest.mark.gpu

GPU_EDGES = ("--filter", "edges", "--processor", "gpu", "--json", "-o", "-")

# The streaming kernel takes widths that are multiples of 16, up to 12,016.
STREAMING = [(16, 1), (16, 2), (32, 33), (48, 1000), (640, 480), (1920, 1080), (3840, 2160)]
STREAMING += [(4096, 31), (4112, 65), (12016, 200), (16, 16384)]
PLAIN = [(1, 1), (1, 70), (70, 1), (15, 3), (17, 33), (257, 65), (1366, 768), (1921, 1081)]
PLAIN += [(12032, 200), (16384, 40)]


def check(luma: Frames, *args: str) -> None:
    result = grab("-", *GPU_EDGES, *args, input=encode(luma, "mono"))
    assert summary(result.stderr)["processor"] == "gpu"
    assert_frames(result.stdout, sobel(luma))


@pytest.mark.parametrize(("width", "height"), STREAMING + PLAIN)
def test_sizes(width: int, height: int) -> None:
    check(noise(width, height))


@pytest.mark.parametrize("width", [256, 255])
def test_the_strongest_edges_do_not_overflow(width: int) -> None:
    check(np.random.default_rng(1).choice(np.array([0, 255], np.uint8), (3, 128, width)))


@pytest.mark.parametrize("backend", ["auto", "pages"])
def test_slots_are_reused_in_order(backend: str) -> None:
    check(noise(320, 240, count=500), "--backend", backend)


def test_the_gpu_is_the_default() -> None:
    report = summary(grab("pattern", "--filter", "edges", "--json").stdout)
    assert (report["processor"], report["gpu"], report["frames"]) == ("gpu", 0, 300)


def test_real_footage(footage: list[Path]) -> None:
    for clip in footage:
        result = grab(clip, *GPU_EDGES)
        assert summary(result.stderr)["processor"] == "gpu"
        assert_frames(result.stdout, sobel(decode(clip.read_bytes()).luma))
        assert result.stdout == grab(clip, "--filter=edges", "--processor=cpu", "-o", "-").stdout


def test_frames_in_flight_at_a_cut_are_kept() -> None:
    luma = noise(640, 480, count=21)
    result = grab("-", *GPU_EDGES, input=encode(luma)[:-1], status=1)
    assert "frame 21: cut off" in message(result)
    assert_frames(result.stdout, sobel(luma[:20]))


def test_a_closed_pipe_with_frames_in_flight(start: Any) -> None:
    process = start("pattern", *GPU_EDGES)
    assert process.stdout.read(9) == b"YUV4MPEG2"
    process.stdout.close()
    assert process.wait(TIMEOUT) == 0
    report = summary(process.stderr.read())
    assert (report["processor"], report["end"]) == ("gpu", "output closed")


# Padding or an offset that is no multiple of 16 takes the plain kernel.
@pytest.mark.parametrize("fourcc", ["YUYV", "UYVY", "NV12"])
@pytest.mark.parametrize(
    ("width", "height", "padding", "offset"),
    [
        (16, 1, 0, 0),
        (1920, 1080, 0, 0),
        (656, 67, 48, 144),
        (12016, 70, 0, 0),
        (2, 3, 0, 0),
        (1366, 768, 0, 0),
        (640, 67, 6, 0),
        (640, 67, 0, 3),
    ],
)
def test_camera_layouts(
    start: Any,
    socket: Path,
    tmp_path: Path,
    fourcc: str,
    width: int,
    height: int,
    padding: int,
    offset: int,
) -> None:
    luma = noise(width, height, count=6)
    with ring.writer(socket, fourcc, width, height, padding, offset) as writer:
        reader = start(socket, *GPU_EDGES[:-1], tmp_path / "out")
        writer.publish(luma)
    report, errors = reader.communicate(timeout=TIMEOUT)
    assert reader.returncode == 0, errors
    assert summary(report)["processor"] == "gpu"
    assert_frames((tmp_path / "out").read_bytes(), sobel(luma))


@pytest.mark.parametrize("backend", ["auto", "pages"])
def test_two_grabbers_filter_the_same_slots(
    start: Any, socket: Path, tmp_path: Path, backend: str
) -> None:
    luma = noise(320, 240, count=300)
    source, own = tmp_path / "in.y4m", tmp_path / "own.y4m"
    source.write_bytes(encode(luma))
    sharing = ("--share", socket, "--wait-for-readers", "1", "--backend", backend)
    writer = start(source, *GPU_EDGES[:-1], own, *sharing)
    wait_for(socket, writer)
    result = grab(socket, *GPU_EDGES)
    report, errors = writer.communicate(timeout=TIMEOUT)
    assert writer.returncode == 0, errors
    assert summary(report)["processor"] == summary(result.stderr)["processor"] == "gpu"
    assert_frames(result.stdout, sobel(luma))
    assert own.read_bytes() == result.stdout

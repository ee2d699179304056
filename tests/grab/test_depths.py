# SPDX-License-Identifier: MIT
"""Every layout that ffmpeg writes, and luma of more than 8 bits."""

import subprocess

import numpy as np
import pytest
from grabber import CPU_EDGES, TIMEOUT, grab, message

LAYOUTS = {"gray": 8, "yuv411p": 8, "yuva444p": 8} | {
    f"{name}{bits}le": bits
    for name in ("gray", "yuv420p", "yuv422p", "yuv444p")
    for bits in (9, 10, 12, 14, 16)
    if (name, bits) != ("gray", 14)
}


def ffmpeg(*arguments, data=None):
    command = ["ffmpeg", "-v", "error", *arguments, "-"]
    return subprocess.run(command, input=data or b"", stdout=subprocess.PIPE, check=True).stdout


def video_and_luma(layout, width, height):
    source = (
        "-f",
        "lavfi",
        "-i",
        f"testsrc=s={width}x{height}",
        "-frames:v",
        "3",
        "-pix_fmt",
        layout,
    )
    dtype = "u1" if LAYOUTS[layout] == 8 else "<u2"
    raw = np.frombuffer(ffmpeg(*source, "-f", "rawvideo"), dtype).reshape(3, -1)
    luma = raw[:, : width * height].reshape(3, height, width)
    return ffmpeg(*source, "-strict", "-1", "-f", "yuv4mpegpipe"), luma


def luma_of(video, like):
    raw = np.frombuffer(ffmpeg("-i", "-", "-f", "rawvideo", data=video), like.dtype).reshape(3, -1)
    return raw[:, : like[0].size].reshape(like.shape)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ffmpeg_reads_back_the_same_luma(layout):
    video, luma = video_and_luma(layout, 37, 21)
    assert np.array_equal(luma_of(grab("-", "-o", "-", input=video).stdout, luma), luma)


@pytest.mark.parametrize("width", [36, 37])
def test_deep_chroma_of_whole_samples(width):
    luma = np.random.default_rng(1).integers(0, 1024, (3, 20, width)).astype("<u2")
    chroma = bytes(2 * 10 * 2 * ((width + 1) // 2))
    frames = b"".join(b"FRAME\n" + frame.tobytes() + chroma for frame in luma)
    video = f"YUV4MPEG2 W{width} H20 F25:1 C420p10\n".encode() + frames
    assert np.array_equal(luma_of(grab("-", "-o", "-", input=video).stdout, luma), luma)
    assert "frame 3: cut off" in message(grab("-", input=video[:-1], status=1))


def test_edges_are_at_the_lumas_depth():
    video, luma = video_and_luma("yuv422p10le", 36, 20)
    padded = np.pad(luma.astype(int), ((0, 0), (1, 1), (1, 1)), "edge")
    columns = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    rows = padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]
    edges = abs(columns[..., 2:] - columns[..., :-2]) + abs(rows[:, 2:] - rows[:, :-2])
    output = grab("-", *CPU_EDGES, "--band-rows", "7", "-o", "-", input=video).stdout
    assert np.array_equal(luma_of(output, luma), edges.clip(max=1023))


@pytest.mark.parametrize("layout", ["yuv420p9le", "yuv444p14le", "yuv411p", "yuva444p"])
def test_a_reader_writes_what_the_source_would(layout, start, socket, tmp_path):
    source = tmp_path / "in.y4m"
    source.write_bytes(video_and_luma(layout, 37, 21)[0])
    writer = start(source, "--share", socket, "--wait-for-readers", "1")
    assert (
        grab(socket, "--wait-for-writer", "60", "-o", "-").stdout == grab(source, "-o", "-").stdout
    )
    assert writer.wait(TIMEOUT) == 0

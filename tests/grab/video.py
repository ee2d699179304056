# SPDX-License-Identifier: MIT
"""The judge: YUV4MPEG2 and the Sobel filter in numpy, sharing nothing with the grabber."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.uint8]  # frame, row, column


@dataclass
class Video:
    tags: list[str]
    frame_lines: list[bytes]
    luma: Frames


def chroma_size(sampling: str, width: int, height: int) -> int:
    half_width, half_height = (width + 1) // 2, (height + 1) // 2
    plane = {
        "mon": 0,
        "420": half_width * half_height,
        "422": half_width * height,
        "444": width * height,
    }
    return 2 * plane[sampling[:3]]


def noise(width: int, height: int, count: int = 3) -> Frames:
    """Mostly faint, because the edges of full-range noise nearly all saturate and hide errors."""
    random = np.random.default_rng([width, height])
    shape = (count, height, width)
    frames = random.integers(100, 140, shape, dtype=np.uint8)
    kind = random.integers(0, 64, shape, dtype=np.uint8)
    frames[kind == 0] = 0
    frames[kind == 1] = 255
    return frames


def encode(
    luma: Frames, sampling: str = "420", tags: str | None = None, frame_line: bytes = b"FRAME"
) -> bytes:
    _, height, width = luma.shape
    tags = f"F25:1 C{sampling}" if tags is None else tags
    header = f"YUV4MPEG2 W{width} H{height} {tags}".rstrip() + "\n"
    chroma = b"\x80" * chroma_size(sampling, width, height)
    return header.encode() + b"".join(frame_line + b"\n" + f.tobytes() + chroma for f in luma)


def decode(data: bytes) -> Video:
    """Fails on anything but whole frames."""
    position = data.index(b"\n") + 1
    magic, *tags = data[:position].decode().split()
    assert magic == "YUV4MPEG2"
    values = {tag[0]: tag[1:] for tag in tags}
    width, height = int(values["W"]), int(values["H"])
    chroma = chroma_size(values.get("C", "420"), width, height)
    lines, frames = [], []
    while position < len(data):
        start = data.index(b"\n", position) + 1
        lines.append(data[position : start - 1])
        assert lines[-1].startswith(b"FRAME")
        frames.append(np.frombuffer(data, np.uint8, width * height, start))
        position = start + width * height + chroma
    assert position == len(data)
    return Video(tags, lines, np.array(frames, np.uint8).reshape(-1, height, width))


def sobel(luma: Frames) -> Frames:
    weights = np.outer([1, 2, 1], [-1, 0, 1]).astype(np.int16)
    _, height, width = luma.shape
    padded = np.pad(luma, ((0, 0), (1, 1), (1, 1)), mode="edge").astype(np.int16)
    gx, gy = np.zeros(luma.shape, np.int16), np.zeros(luma.shape, np.int16)
    for y, x in np.ndindex(3, 3):
        window = padded[:, y : y + height, x : x + width]
        gx += weights[y, x] * window
        gy += weights[x, y] * window
    edges: Frames = np.minimum(np.abs(gx) + np.abs(gy), 255).astype(np.uint8)
    return edges


def assert_frames(data: bytes, expected: Frames) -> None:
    video = decode(data)
    assert "Cmono" in video.tags
    assert video.luma.shape == expected.shape
    wrong = np.argwhere(video.luma != expected)
    assert len(wrong) == 0, f"{len(wrong)} wrong pixels, from (frame, row, column) {wrong[0]}"

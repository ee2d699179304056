# SPDX-License-Identifier: MIT
"""The longest lines and the largest picture, and longer ones, under a cap on memory and time."""

import os
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from grabber import CPU_EDGES, TIMEOUT, grab, read_exactly
from video import sobel

MIB = 1 << 20
MAX_LINE = 4096  # with its newline
MAX_SIDE = 16384
HEADER = b"YUV4MPEG2 W2 H1 Cmono"


def capped(memory: int, cpu_seconds: int) -> Callable[[], None]:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    return set_limits


SMALL = capped(128 * MIB, 2)


@pytest.mark.parametrize("tag", [b" ", b" X", b"x"], ids=["spaces", "many tags", "one tag"])
def test_the_longest_lines_are_read(tag: bytes) -> None:
    def longest(start: bytes) -> bytes:
        return (start + b" X" + tag * MAX_LINE)[: MAX_LINE - 1] + b"\n"

    data = longest(HEADER) + (longest(b"FRAME") + b"ab") * 3
    output = grab("-", "-o", "-", input=data, preexec_fn=SMALL).stdout
    assert output == HEADER + b"\n" + b"FRAME\nab" * 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (HEADER.ljust(MAX_LINE), b"header is longer than 4096 bytes"),
        (HEADER + b"\n" + b"FRAME".ljust(MAX_LINE), b"FRAME line is longer than 4096 bytes"),
        (b"YUV4MPEG2 W16385 H16384\n", b"1 to 16384"),
        (b"YUV4MPEG2 W16384 H16385\n", b"1 to 16384"),
    ],
    ids=["header", "FRAME line", "width", "height"],
)
def test_one_more_is_refused_with_the_input_still_open(
    start: Any, data: bytes, cause: bytes
) -> None:
    process = start("-", preexec_fn=SMALL)
    process.stdin.write(data)
    assert process.wait(TIMEOUT) == 1
    assert cause in process.stderr.read()


def test_the_largest_picture_is_filtered_to_its_last_pixel(start: Any, tmp_path: Path) -> None:
    luma_size = MAX_SIDE * MAX_SIDE
    source = tmp_path / "sparse.y4m"
    lines = b"YUV4MPEG2 W16384 H16384 C444\nFRAME\n"
    with source.open("wb") as file:
        file.write(lines)
        file.seek(luma_size - 1, os.SEEK_CUR)
        file.write(b"\x07")
        file.truncate(len(lines) + 3 * luma_size)

    # Four slots in, and four out.
    process = start(source, *CPU_EDGES, "-o", "-", preexec_fn=capped(8 * luma_size + 512 * MIB, 45))
    assert process.stdout.readline() == b"YUV4MPEG2 W16384 H16384 Cmono XCOLORRANGE=FULL\n"
    assert process.stdout.readline() == b"FRAME\n"
    for _ in range(MAX_SIDE - 2):
        assert read_exactly(process.stdout, MAX_SIDE) == bytes(MAX_SIDE)
    corner = np.zeros((1, 2, MAX_SIDE), np.uint8)
    corner[0, -1, -1] = 7
    assert process.stdout.readall() == sobel(corner).tobytes()
    assert process.wait(TIMEOUT) == 0


def test_a_picture_that_does_not_fit_is_refused() -> None:
    result = grab("-", input=b"YUV4MPEG2 W16384 H16384\n", status=1, preexec_fn=SMALL)
    assert b"cannot allocate" in result.stderr

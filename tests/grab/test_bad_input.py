# SPDX-License-Identifier: MIT
"""Cut-off, absurd and unsupported input."""

from pathlib import Path
from typing import Any

import pytest
from grabber import CPU_EDGES, TIMEOUT, grab, message, summary
from video import assert_frames, decode, encode, noise, sobel

BAD_HEADERS = [
    (b"", "empty"),
    (b"YUV4", "cut off inside the header"),
    (b"YUV4MPEG2 W8 H4", "cut off inside the header"),
    (b"\0\0\0\x20ftypisom", "not a YUV4MPEG2 stream"),
    (b"\xef\xbb\xbfYUV4MPEG2 W8 H4\n", "not a YUV4MPEG2 stream"),
    (b"YUV4MPEG2 H4\n", "no width"),
    (b"YUV4MPEG2 W8\n", "no height"),
    (b"YUV4MPEG2 W0 H4\n", 'width is "0"'),
    (b"YUV4MPEG2 W-8 H4\n", 'width is "-8"'),
    (b"YUV4MPEG2 W8px H4\n", 'width is "8px"'),
    (b"YUV4MPEG2 W8 H16385\n", "1 to 16384"),
    (b"YUV4MPEG2 W4294967304 H4\n", "1 to 16384"),
    (b"YUV4MPEG2 W8 H" + b"9" * 500 + b"\n", "1 to 16384"),
    (b"YUV4MPEG2 W8 H4 W16\n", "more than one W"),
    (b"YUV4MPEG2 W8 H4 F29.97\n", "frame rate"),
    (b"YUV4MPEG2 W8 H4 A1:\n", "pixel aspect"),
    (b"YUV4MPEG2 W8 H4 Ix\n", "interlacing"),
    (b"YUV4MPEG2 W8 H4 C420p17\n", '"420p17" is not supported'),
    (b"YUV4MPEG2 W8 H4 Cmono7\n", '"mono7" is not supported'),
    (b"YUV4MPEG2 W8 H4 C420alpha\n", '"420alpha" is not supported'),
    (b"YUV4MPEG2 W8 H4 C410\n", '"410" is not supported'),
    (b"YUV4MPEG2 W8 H4 XYSCSS=440P10\n", '"440P10" is not supported'),
    (b"YUV4MPEG2 W8 H4 C{}%s\x1b[2J\xff\0\n", r'"{}%s\x1b[2J\xff\x00"'),
    (b"YUV4MPEG2 W8 H4 Cmono\r\n", "CR LF"),
    (b"YUV4MPEG2 W8 H4 X" + b"x" * 5000 + b"\n", "longer than 4096 bytes"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_HEADERS, ids=[c for _, c in BAD_HEADERS])
def test_a_bad_header_is_named_and_spares_the_output(
    tmp_path: Path, data: bytes, cause: str
) -> None:
    source, out = tmp_path / "in.y4m", tmp_path / "out.y4m"
    source.write_bytes(data)
    out.write_bytes(b"precious")
    text = message(grab(source, "-o", out, "--force", status=1))
    assert cause in text
    assert "in.y4m" in text
    assert out.read_bytes() == b"precious"


@pytest.mark.parametrize("data", [b"RIFF....AVI LIST", b"YUV4MPEG2 W99999 H99999\n"])
def test_refusal_does_not_wait_for_more_input(start: Any, data: bytes) -> None:
    process = start("-")
    process.stdin.write(data)
    assert process.wait(TIMEOUT) == 1


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (3, "inside the FRAME line"),
        (5, "inside the FRAME line"),
        (6, "after 0 of its 48 bytes"),
        (6 + 31, "after 31 of its 48 bytes"),
        (6 + 32, "after 32 of its 48 bytes"),
        (6 + 47, "after 47 of its 48 bytes"),
    ],
)
def test_frames_before_a_cut_are_kept(tmp_path: Path, kept: int, cause: str, piped: bool) -> None:
    luma = noise(8, 4, count=21)
    data = encode(luma)[: len(encode(luma[:20])) + kept]
    source, out = tmp_path / "in.y4m", tmp_path / "out.y4m"
    source.write_bytes(data)
    result = grab("-" if piped else source, *CPU_EDGES, "-o", out, "--json", input=data, status=1)
    assert f"frame 21: cut off {cause}" in message(result)
    assert_frames(out.read_bytes(), sobel(luma[:20]))
    report = summary(result.stdout)
    assert (report["frames"], report["end"]) == (20, "error")
    assert cause in report["error"]


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"\xff\x1b" * 50, "where FRAME should be"),
        (b"FRAMES\n" + bytes(48), "where FRAME should be"),
        (b"FRAME\r\n" + bytes(48), "CR LF"),
        (b"FRAME " + b"x" * 5000, "longer than 4096 bytes"),
        (b"YUV4MPEG2 W8 H4\n", "a second stream header"),
    ],
    ids=["garbage", "longer word", "CR LF", "endless line", "concatenated"],
)
def test_damage_between_frames(tail: bytes, cause: str) -> None:
    luma = noise(8, 4)
    result = grab("-", "-o", "-", input=encode(luma) + tail, status=1)
    assert "frame 4: " in message(result)
    assert cause in message(result)
    assert_frames(result.stdout, luma)


def test_padded_rows_are_named() -> None:
    data = encode(noise(12, 4), "mono").replace(b"W12", b"W10", 1)
    assert "rows are padded" in message(grab("-", input=data, status=1))


def test_unreadable_sources(tmp_path: Path) -> None:
    assert "No such file" in message(grab(tmp_path / "absent.y4m", status=1))
    assert "Is a directory" in message(grab(tmp_path, status=1))


@pytest.mark.parametrize("tag", [b"Iti\r", b"I\x1b[J", b"I\0\0\0"])
def test_a_frame_tag_that_is_not_text_stays_out_of_the_output(tag: bytes) -> None:
    data = encode(noise(8, 4), frame_line=b"FRAME " + tag + b" X")
    assert decode(grab("-", "-o", "-", input=data).stdout).frame_lines == [b"FRAME"] * 3

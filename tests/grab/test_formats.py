# SPDX-License-Identifier: MIT
"""Good input, and the filter on the CPU."""

import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from grabber import CPU_EDGES, grab, message, summary
from video import assert_frames, decode, encode, noise, sobel

GSTREAMER = (
    "gst-launch-1.0 -q videotestsrc num-buffers=3 ! video/x-raw,format={},width={},height=48"
    " ! y4menc ! fdsink"
)
FFMPEG = "ffmpeg -v error -f lavfi -i testsrc2 -frames:v 3 -s 65x49 {} -f yuv4mpegpipe -"


def output_of(command: str) -> bytes:
    words = shlex.split(command)
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    return subprocess.check_output(words, stdin=subprocess.DEVNULL)


def test_the_judge_gives_a_known_answer() -> None:
    picture = np.array([[[0, 0, 0], [0, 10, 0], [0, 0, 100]]], np.uint8)
    assert sobel(picture).tolist() == [[[20, 20, 20], [20, 200, 255], [20, 255, 255]]]


@pytest.mark.parametrize(
    "size", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (17, 5), (641, 479), (16384, 2), (2, 16384)]
)
def test_edges_on_the_cpu(size: tuple[int, int]) -> None:
    luma = noise(*size)
    assert_frames(grab("-", *CPU_EDGES, "-o", "-", input=encode(luma)).stdout, sobel(luma))


@pytest.mark.parametrize("size", [(32, 16), (33, 17)])
@pytest.mark.parametrize(
    ("sampling", "tags"),
    [
        *((name, f"C{name}") for name in ["420jpeg", "420mpeg2", "420paldv", "420"]),
        *((name, f"C{name}") for name in ["422", "444", "mono"]),
        ("420", ""),
        ("422", "XYSCSS=422"),
        ("444", "XYSCSS=422 C444  Xone Xtwo=é Zfuture"),
    ],
)
def test_layouts(tmp_path: Path, sampling: str, tags: str, size: tuple[int, int]) -> None:
    luma = noise(*size, count=20)
    source = tmp_path / "in.y4m"
    source.write_bytes(encode(luma, sampling, tags))
    assert_frames(grab(source, "-o", "-").stdout, luma)
    assert_frames(grab("-", "-o", "-", input=source.read_bytes()).stdout, luma)


@pytest.mark.parametrize("tags", ["F30000:1001 It A128:117", "F0:0 I? A0:0", "Ib", ""])
def test_tags_are_carried_over(tags: str) -> None:
    result = grab("-", "-o", "-", input=encode(noise(8, 4), tags=tags))
    assert decode(result.stdout).tags == ["W8", "H4", *tags.split(), "Cmono"]


def test_only_edges_change_the_range() -> None:
    data = encode(noise(8, 4), tags="XCOLORRANGE=LIMITED")
    assert "XCOLORRANGE=LIMITED" in decode(grab("-", "-o", "-", input=data).stdout).tags
    assert "XCOLORRANGE=FULL" in decode(grab("-", *CPU_EDGES, "-o", "-", input=data).stdout).tags


def test_frame_parameters() -> None:
    luma = noise(8, 4)
    data = encode(luma, tags="Im", frame_line=b"FRAME Xnote=1 Itii")
    output = grab("-", "-o", "-", input=data).stdout
    assert_frames(output, luma)
    assert decode(output).frame_lines == [b"FRAME Itii"] * 3


def test_a_header_alone_is_an_empty_video() -> None:
    result = grab("-", "-o", "-", "--json", input=b"YUV4MPEG2 W8 H4\n")
    assert result.stdout == b"YUV4MPEG2 W8 H4 Cmono\n"
    assert summary(result.stderr)["frames"] == 0


def test_frames_stops_before_later_damage() -> None:
    luma = noise(8, 4)
    assert_frames(grab("-", "--frames", "2", "-o", "-", input=encode(luma)[:-1]).stdout, luma[:2])


def test_the_pattern_moves_and_repeats() -> None:
    pattern = ("pattern:200x100", "--frames", "12", "-o", "-")
    luma = decode(grab(*pattern).stdout).luma
    assert luma.shape == (12, 100, 200)
    assert len({frame.tobytes() for frame in luma}) == 12
    assert_frames(grab(*pattern, *CPU_EDGES).stdout, sobel(luma))


@pytest.mark.parametrize(
    "command",
    [
        *(FFMPEG.format(f"-pix_fmt {name}") for name in ["yuv420p", "yuvj422p", "yuv444p", "gray"]),
        FFMPEG.format("-pix_fmt yuv420p -chroma_sample_location topleft -vf setfield=bff"),
        *(GSTREAMER.format(name, 64) for name in ["I420", "Y42B", "Y444"]),
        "y4mcolorbars -v 0 -n 3 -W 64 -H 48",
        "y4mcolorbars -v 0 -n 3 -W 64 -H 48 -I t -S 420mpeg2",
    ],
)
def test_what_real_programs_write(command: str) -> None:
    data = output_of(command)
    luma = decode(data).luma
    assert len(luma) == 3
    assert_frames(grab("-", *CPU_EDGES, "-o", "-", input=data).stdout, sobel(luma))


def test_ffmpeg_reads_the_output(tmp_path: Path) -> None:
    luma = noise(33, 17)
    out = tmp_path / "out.y4m"
    result = grab("-", *CPU_EDGES, "-o", out, input=encode(luma))
    assert "3 frames of 33x17" in message(result)
    raw = output_of(f"ffmpeg -v error -i {shlex.quote(str(out))} -f rawvideo -")
    assert raw == sobel(luma).tobytes()


def test_real_footage(footage: list[Path]) -> None:
    for clip in footage:
        expected = sobel(decode(clip.read_bytes()).luma)
        assert len(np.unique(expected)) > 50
        assert_frames(grab(clip, *CPU_EDGES, "-o", "-").stdout, expected)

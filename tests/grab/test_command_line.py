# SPDX-License-Identifier: MIT
"""Options, the summary, and messages."""

import os
import pty
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from grabber import CPU_EDGES, grab, message, summary
from video import assert_frames, encode, noise, sobel

HIDDEN_GPUS = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}


@pytest.fixture
def terminal() -> Iterator[tuple[int, int]]:
    screen, device = pty.openpty()
    yield screen, device
    os.close(screen)
    os.close(device)


def test_help_and_version() -> None:
    assert b"--filter none|edges" in grab("--help").stdout
    assert re.fullmatch(rb"gpubuf-grab \d+\.\d+\.\d+\n", grab("--version").stdout)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("", "SOURCE"),
        ("pattern --bogus\x1b[2J", "--bogus"),
        ("pattern --filter blur", "none|edges"),
        ("pattern --frames 0", "--frames takes a number"),
        ("pattern --frames=-1", "--frames takes a number"),
        ("pattern --frames 99999999999999999999", "--frames takes a number"),
        ("pattern --backend foreign", "--backend takes"),
        ("pattern --filter edges --processor cpu --gpu 0", "contradicts"),
        ("pattern --processor gpu", "--filter edges"),
        ("pattern --size 640x480", "is for a camera"),
        ("pattern --size 640", "WxH"),
        ("/dev/video99 --pixel-format MJPG -o -", "has no luma"),
        ("pattern --pixel-format YUYV2", "a V4L2 code"),
        ("pattern --pitch 64", "for a camera"),
        ("pattern --transport read", "auto|dmabuf|userptr|mmap"),
        ("pattern --wait-for-readers 1", "requires --share"),
        ("pattern --share-group video", "requires --share"),
        ("pattern --share s --wait-for-readers 32", "0 to 31"),
        ("pattern:640", "WxH"),
        ("pattern:0x10", "1 to 16384"),
        ("pattern:16385x10", "1 to 16384"),
    ],
)
def test_usage_errors(args: str, cause: str) -> None:
    assert cause in message(grab(*args.split(), status=2))


def test_the_summary() -> None:
    result = grab("pattern", "--frames", "010", *CPU_EDGES, "--backend", "pages", "--json")
    expected = {
        "width": 1920,
        "height": 1080,
        "frames": 10,
        "dropped": 0,
        "backend": "pages",
        "contiguous": False,
        "processor": "cpu",
        "end": "complete",
        "error": None,
    }
    report = summary(result.stdout)
    assert {key: report[key] for key in expected} == expected
    assert result.stderr == b""


def test_without_a_gpu_the_cpu_filters_and_says_so() -> None:
    luma = noise(32, 16)
    result = grab(
        "-", "--filter", "edges", "-o", "-", "--json", input=encode(luma), env=HIDDEN_GPUS
    )
    assert_frames(result.stdout, sobel(luma))
    report = summary(result.stderr)
    assert report["processor"] == "cpu"
    assert f"filtering on the CPU: {report['processor_reason']}" in message(result)


def test_a_gpu_that_was_asked_for_has_no_substitute() -> None:
    result = grab("pattern", "--filter", "edges", "--processor", "gpu", env=HIDDEN_GPUS, status=1)
    assert "cannot filter on GPU 0" in message(result)


@pytest.mark.skipif(Path("/dev/gpubuf").exists(), reason="the module is loaded")
def test_a_backend_that_was_asked_for_has_no_substitute() -> None:
    assert "/dev/gpubuf" in message(grab("pattern", "--backend", "module", status=1))


def test_a_path_stays_text(tmp_path: Path) -> None:
    source = tmp_path / os.fsdecode('é "{}" %n\n\x1b[2J'.encode() + b"\xff.y4m")
    source.write_bytes(encode(noise(8, 4))[:-1])
    result = grab(source, "--json", status=1)
    assert r'é \"{}\" %n\x0a\x1b[2J\xff.y4m"' in message(result)
    assert summary(result.stdout)["source"] == os.fsencode(source).decode(errors="replace")


def test_progress_shows_only_on_a_terminal(terminal: tuple[int, int]) -> None:
    screen, device = terminal
    grab("pattern:64x48", stderr=device)
    assert b"\r\x1b[Kframe 1," in os.read(screen, 4096)
    assert re.fullmatch(r"gpubuf-grab: 300 frames of 64x48 .*\n", message(grab("pattern:64x48")))


def test_video_neither_comes_from_a_terminal_nor_goes_to_one(terminal: tuple[int, int]) -> None:
    _, device = terminal
    assert "is a terminal" in message(grab("-", stdin=device, status=1))
    assert "is a terminal" in message(grab("pattern", "-o", "-", stdout=device, status=1))

# SPDX-License-Identifier: MIT
"""Where the video goes, and how a run ends."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest
from grabber import CPU_EDGES, TIMEOUT, grab, message, read_exactly, summary
from video import assert_frames, decode, encode, noise

LUMA = noise(64, 48)
DATA = encode(LUMA)
FOREVER = ("pattern:64x48", "--frames", str(10**15))


@pytest.fixture
def source(tmp_path: Path) -> Path:
    path = tmp_path / "in.y4m"
    path.write_bytes(DATA)
    return path


@pytest.mark.parametrize("way", ["name", "hard link", "symlink", "stdin", "stdout", "json"])
def test_the_input_is_never_overwritten(source: Path, way: str) -> None:
    hard, soft = source.with_name("hard"), source.with_name("soft")
    os.link(source, hard)
    soft.symlink_to(source)
    with source.open("r+b") as file:
        ways: dict[str, tuple[list[Any], dict[str, Any]]] = {
            "name": ([source, "-o", source], {}),
            "hard link": ([source, "-o", hard], {}),
            "symlink": ([source, "-o", soft], {}),
            "stdin": (["-", "-o", source], {"stdin": file}),
            "stdout": ([source, "-o", "-"], {"stdout": file}),
            "json": ([source, "--json"], {"stdout": file}),
        }
        args, streams = ways[way]
        assert "same file as the input" in message(grab(*args, status=1, **streams))
    assert source.read_bytes() == DATA


def test_an_output_is_replaced_only_by_force(source: Path) -> None:
    out = source.with_name("out.y4m")
    out.write_bytes(DATA * 2)
    assert "--force" in message(grab(source, "-o", out, status=1))
    assert out.read_bytes() == DATA * 2
    grab(source, "-o", out, "--force")
    assert_frames(out.read_bytes(), LUMA)


def test_a_missing_gpu_spares_the_output(source: Path) -> None:
    result = grab("pattern", "--filter", "edges", "--gpu", "999", "--force", "-o", source, status=1)
    assert "cannot filter on GPU 999" in message(result)
    assert source.read_bytes() == DATA


def test_an_output_that_cannot_be_created(source: Path) -> None:
    assert "cannot create" in message(grab(source, "-o", source / "out.y4m", status=1))


def test_a_full_disk_is_an_error(source: Path) -> None:
    assert "No space left" in message(grab(source, "-o", "/dev/full", status=1))
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in message(grab(source, "--json", stdout=full, status=1))


def test_a_failed_write_leaves_whole_frames_and_wakes_the_reader(
    start: Any, tmp_path: Path
) -> None:
    out = tmp_path / "out.y4m"
    process = start("-", "-o", out, "--json")
    header, _, frames = DATA.partition(b"\n")
    process.stdin.write(header + b"\n")
    # The limit applies to a memfd too, so it has to wait until the pool exists.
    while not out.exists():
        assert process.poll() is None
        time.sleep(0.01)
    limit = LUMA[0].size * 5 // 2
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    process.stdin.write(frames)
    assert process.wait(TIMEOUT) == 1
    report = summary(process.stdout.read())
    assert "File too large" in report["error"]
    assert report["frames"] == 2
    assert_frames(out.read_bytes(), LUMA[:2])


@pytest.mark.parametrize("out", ["-", "/dev/stdout"])
def test_json_keeps_out_of_the_video(source: Path, out: str) -> None:
    result = grab(source, "-o", out, "--json")
    assert_frames(result.stdout, LUMA)
    assert summary(result.stderr)["frames"] == 3


def test_a_closed_stdout_is_an_error() -> None:
    result = grab("pattern:8x8", "-o", "-", preexec_fn=lambda: os.close(1), status=1)
    assert "cannot write standard output: Bad file descriptor" in message(result)


def test_a_non_blocking_pipe(start: Any) -> None:
    pattern = ("pattern:1024x1024", "--frames", "4", "-o", "-")
    process = start(*pattern, preexec_fn=lambda: os.set_blocking(1, False))
    assert process.communicate(timeout=TIMEOUT)[0] == grab(*pattern).stdout
    assert process.returncode == 0


def test_a_closed_pipe_ends_the_run(start: Any) -> None:
    process = start(*FOREVER, *CPU_EDGES, "-o", "-", "--json")
    read_exactly(process.stdout, 10000)
    process.stdout.close()
    assert process.wait(TIMEOUT) == 0
    assert summary(process.stderr.read())["end"] == "output closed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_busy_run_on_a_whole_frame(start: Any, number: int) -> None:
    process = start(*FOREVER, *CPU_EDGES, "-o", "-", "--json")
    head = read_exactly(process.stdout, 10000)
    process.send_signal(number)
    tail, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 128 + number
    assert summary(errors)["end"] == "interrupted"
    assert summary(errors)["frames"] == len(decode(head + tail).luma)


def test_a_signal_ends_a_wait_for_input(start: Any) -> None:
    expected = grab("-", "--frames", "2", "-o", "-", input=DATA).stdout
    process = start("-", "-o", "-", "--json")
    process.stdin.write(DATA[:-2000])
    assert read_exactly(process.stdout, len(expected)) == expected
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 130
    assert process.stdout.read() == b""
    assert summary(process.stderr.read())["error"] is None


def test_a_signal_that_comes_twice_at_once_is_one_request(start: Any) -> None:
    """As from timeout(1). The output is blocked, so both arrive before the grabber can end."""
    process = start(*FOREVER, "-o", "-", "--json")
    read_exactly(process.stdout, 10000)
    for _ in range(2):
        time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    errors = process.communicate(timeout=TIMEOUT)[1]
    assert (process.returncode, summary(errors)["end"]) == (128 + signal.SIGTERM, "interrupted")


def test_a_later_signal_kills_a_grabber_whose_output_is_blocked(start: Any) -> None:
    process = start(*FOREVER, "-o", "-")
    read_exactly(process.stdout, 10000)
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1.5)
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == -signal.SIGINT

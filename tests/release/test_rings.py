# SPDX-License-Identifier: MIT
"""The release's grabber, on its own library, and this one read each other's rings."""

import json
import random
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from releases import BUILD, SOURCE, attempt, run
from sockets import wait_for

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
        command = [GRABBERS[writer], video, "--share", socket, "--wait-for-readers", "1"]
        with subprocess.Popen(command) as process:
            try:
                wait_for(socket, process)
                result = attempt(GRABBERS[reader], socket, "-o", tmp_path / "out")
                assert result.returncode == cut, result.stderr
                assert process.wait(60) == cut
            finally:
                process.kill()

    assert ("frame 201: cut off" in result.stderr) == cut
    assert (tmp_path / "out").read_bytes() == (tmp_path / "expected").read_bytes()


@contextmanager
def running(grabber, *arguments):
    with subprocess.Popen([GRABBERS[grabber], *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def sharing(grabber, *options):
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "ring")
        endless = ("pattern:64x48", "--frames", str(10**15))
        with running(grabber, *endless, "--share", socket, *options):
            run(GRABBERS["new"], socket, "--wait-for-writer", "60", "--frames", "1")
            yield socket


def top(socket):
    return json.loads(run(BUILD / "gpubuf", "top", socket, "--json"))["rings"][0]


def test_a_released_reader_is_waited_for_and_top_says_so():
    with (
        sharing("new", "--stall-timeout", "0.1") as socket,
        running("released", socket, "-o", "-") as reader,
    ):
        assert reader.stdout.read(1)
        reader.send_signal(signal.SIGSTOP)
        top(socket)
        ring = top(socket)
    (old,) = [one for one in ring["readers"] if one["pid"] == reader.pid]
    assert (old["stalling"], old["skippable"], ring["frames_per_second"]) == (True, False, 0)
    assert "It must wait for the reader of gpubuf 0.1." in ring["notes"]


def test_top_names_a_released_writer():
    with sharing("released") as socket:
        assert "uses gpubuf 0.1" in top(socket)["notes"][0]

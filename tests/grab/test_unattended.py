# SPDX-License-Identifier: MIT
"""--stall-timeout, --wait-for-writer and --reconnect."""

import signal

import numpy as np
import pytest
from grabber import TIMEOUT, grab, message, read_exactly, summary
from sockets import wait_for
from video import assert_frames, decode, encode, noise


def test_a_blocked_pipe_costs_only_its_own_reader(start, socket, tmp_path):
    luma = noise(320, 240, count=100)
    (tmp_path / "in.y4m").write_bytes(encode(luma))
    sharing = ("--share", socket, "--wait-for-readers", "2", "--stall-timeout", "2")
    writer = start(tmp_path / "in.y4m", *sharing)
    blocked = start(socket, "--wait-for-writer", "60", "-o", "-", "--json")
    assert_frames(grab(socket, "--wait-for-writer", "inf", "-o", "-").stdout, luma)
    assert writer.wait(TIMEOUT) == 0

    output, errors = blocked.communicate(timeout=TIMEOUT)
    report = summary(errors)
    assert report["skipped"] == report["dropped"] == 100 - report["frames"] > 50
    originals = [frame.tobytes() for frame in luma]
    numbers = [originals.index(frame.tobytes()) for frame in decode(output).luma]
    assert numbers == sorted(set(numbers))


def test_a_reader_goes_on_with_each_writer_until_the_format_changes(start, socket):
    reader = start(socket, "--wait-for-writer", "60", "--reconnect", "-o", "-")
    clips = np.split(noise(64, 48, count=6), 3)
    output = b""
    for clip in clips:
        writer = start("-", "--share", socket, "--wait-for-readers", "1")
        writer.stdin.write(encode(clip))
        output += b"" if output else reader.stdout.readline()
        output += read_exactly(reader.stdout, 2 * (6 + 64 * 48))
        writer.kill()
        writer.wait()
    assert_frames(output, np.concatenate(clips))

    start("pattern:32x32", "--share", socket, "--wait-for-readers", "1")
    output, errors = reader.communicate(timeout=TIMEOUT)
    assert (reader.returncode, output) == (1, b"")
    assert b"gives 32x32" in errors


def test_only_reconnect_after_end_outlives_a_clean_end(start, socket):
    waiting = (socket, "--wait-for-writer", "60", "--frames", "6", "--json")
    once, always = start(*waiting, "--reconnect"), start(*waiting, "--reconnect-after-end")
    for readers in "21":
        grab("pattern:16x16", "--frames", "3", "--share", socket, "--wait-for-readers", readers)
    frames = [summary(one.communicate(timeout=TIMEOUT)[0])["frames"] for one in (once, always)]
    assert frames == [3, 6]


def test_a_signal_ends_the_wait_for_the_next_writer(start, socket):
    writer = start("pattern:16x16", "--frames", str(10**15), "--share", socket)
    wait_for(socket, writer)
    reader = start(socket, "--wait-for-writer", "60", "--reconnect", "-o", "-")
    assert reader.stdout.read(1)
    writer.kill()
    reader.send_signal(signal.SIGINT)
    reader.communicate(timeout=TIMEOUT)
    assert reader.returncode == 130


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["pattern", "--stall-timeout", "0"], 2, "above 0"),
        (["pattern", "--stall-timeout", "nan"], 2, "above 0"),
        (["pattern", "--stall-timeout", "1,5"], 2, '"1,5"'),
        (["pattern", "--reconnect"], 2, "for a shared socket"),
        (["pattern", "--name", "n" * 64], 2, "63 bytes"),
        (["absent.ring", "--wait-for-writer", "0.05"], 1, "no writer started"),
    ],
)
def test_bad_options(arguments, status, cause):
    assert cause in message(grab(*arguments, status=status))

# SPDX-License-Identifier: MIT
"""What is recorded comes back."""

import os
import pty
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rig import read_ring, record, records_in, replay, shared_ring
from samples import (
    BUILD,
    TIMEOUT,
    TOOL,
    Sample,
    copy_on_gpu,
    pixels,
    running,
    sample_of,
    summary_of,
)

import gpubuf
from gpubuf import Format

GREY = Format("GREY", 400, 300)


def greys(count, step_ns=0):
    return [Sample(pixels(GREY.frame_size, n), n * step_ns) for n in range(count)]


def format_1_streams():
    """What format-1.mcap and format-2.mcap hold. None of the three may ever change."""
    video = {"encoding": "bt709", "range": "full", "field_order": "alternate"}
    picture = Format(
        "NV12", 256, 180, pitch=260, frame_rate=(50, 1), metadata="left \u20ac", **video
    )
    tensor = Format.tensor((3, 4, 5), "float16", frame_rate=(30000, 1001))
    return {
        "left.ring": (
            picture,
            [
                Sample(pixels(70200, 0), 1_000_000_000, b"gain=2", bottom_field=True),
                Sample(pixels(100, 1), 1_020_000_000, damaged=True, lost_at_source=3),
            ],
        ),
        "tensors": (tensor, [Sample(pixels(120, 2), -5, bytes(range(64)), lost_to_stall=7)]),
        "raw": (Format.raw(999), [Sample(pixels(size, 3), 2**62) for size in (999, 0, 1)]),
    }


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_opens(tmp_path, version):
    file = Path(__file__).with_name(f"format-{version}.mcap")
    recording = gpubuf.Recording(file)
    topics = [recording[topic] for topic in recording.topics]
    read = [(frames.format, list(map(sample_of, frames))) for frames in topics]
    assert read == list(format_1_streams().values())
    summary, *streams = replay(file, rings=3, folder=tmp_path)
    assert streams == list(format_1_streams().values())
    assert [ring["topic"] for ring in summary["rings"]] == ["/left", "/tensors", "/raw"]
    assert summary["notes"] == []


def test_several_rings_of_every_kind(tmp_path):
    streams = format_1_streams()
    summary = record(tmp_path / "a.mcap", streams)
    counts = ("frames", "damaged", "lost_at_source", "lost_to_stall")
    assert [[ring[key] for key in counts] for ring in summary["rings"]] == [
        [2, 1, 3, 0],
        [1, 0, 0, 7],
        [3, 0, 0, 0],
    ]
    assert summary["bytes"] == (tmp_path / "a.mcap").stat().st_size
    assert replay(tmp_path / "a.mcap", rings=3)[1:] == tuple(streams.values())

    summary, raw, left = replay(tmp_path / "a.mcap", "--topic", "/raw", "/left", rings=2)
    assert (raw, left) == (streams["raw"], streams["left.ring"])
    assert '"/tensors" was not replayed' in replay(tmp_path / "a.mcap")[0]["notes"][0]
    assert '"/left", "/tensors", "/raw"' in replay(tmp_path / "a.mcap", rings=4)[0]["error"]
    assert 'no images on "/x"' in replay(tmp_path / "a.mcap", "--topic", "/x")[0]["error"]


def test_seeded_sizes_around_the_block_boundaries(tmp_path):
    dice = np.random.default_rng(1)
    sizes = [int(dice.integers(1, 40) * 4096 + dice.integers(-60, 60)) for _ in range(300)]
    samples = [Sample(pixels(size, n), meta=dice.bytes(n % 65)) for n, size in enumerate(sizes)]
    record(tmp_path / "a.mcap", {"a": (Format.raw(max(sizes)), samples)})
    assert replay(tmp_path / "a.mcap")[1][1] == samples

    data = (tmp_path / "a.mcap").read_bytes()
    ends = [end for _, opcode, end in records_in(data) if opcode == 6]
    assert {
        (end - size) % 4096 for end, size in zip(ends, sizes, strict=True) if size >= 65536
    } == {0}


@pytest.mark.parametrize(
    "fourcc", ["Y12", "Y16-BE", "pRCC", "YUYV", "YU12", "P010", "UYVP", "XR24"]
)
def test_pixel_formats_at_an_odd_size(tmp_path, fourcc):
    form = Format(fourcc, 333, 211, metadata="\x1b\u00ff\n")
    stream = (form, [Sample(pixels(form.frame_size, n)) for n in range(3)])
    record(tmp_path / "a.mcap", {"a": stream})
    assert replay(tmp_path / "a.mcap")[1] == stream


def test_genicam_formats(tmp_path):
    names = ["Mono10p", "Mono14p", "Mono12Packed", "BayerRG12p", "BayerGB10Packed", "YUV422_8"]
    forms = {name: Format(name, 36, 6) for name in names}
    streams = {name: (form, [Sample(pixels(form.frame_size, 1))]) for name, form in forms.items()}
    record(tmp_path / "a.mcap", streams)
    assert replay(tmp_path / "a.mcap", rings=len(names))[1:] == tuple(streams.values())


def test_real_footage_from_the_grabber(footage, tmp_path):
    socket, file = tmp_path / "clip", tmp_path / "a.mcap"
    for clip in footage:
        grabber = [BUILD / "gpubuf-grab", clip, "--share", socket, "--wait-for-readers", "2"]
        flags = ["-o", file, "--force", "--wait-for-writer", TIMEOUT]
        with subprocess.Popen(grabber) as writer, running("record", socket, *flags) as recorder:
            original = read_ring(socket, writer)
            assert summary_of(recorder)["frames"] == len(original[1]) > 0
        assert replay(file)[1] == original


@pytest.mark.parametrize("speed", [1, 2.5])
def test_frames_are_never_early_and_follow_their_timestamps(tmp_path, speed):
    """How late they are is a matter of speed: see bench/recording.py."""
    times = [0, 0.1, 0.15, 0.4]
    samples = [
        replace(one, timestamp_ns=int(at * 1e9)) for one, at in zip(greys(4), times, strict=True)
    ]
    record(tmp_path / "a.mcap", {"a": (GREY, samples)})
    summary, (_, replayed) = replay(tmp_path / "a.mcap", speed=speed)
    assert replayed == samples
    assert summary["seconds"] >= times[-1] / speed


@pytest.mark.parametrize("step_ns", [0, 1, -(10**9), 10**15])
def test_timestamps_that_are_not_times_give_way_to_the_log_times(tmp_path, step_ns):
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", tmp_path / "a", "-o", tmp_path / "a.mcap", "--frames", 2) as recorder,
    ):
        ring.wait_for_readers(1, TIMEOUT)
        for sample in greys(2, step_ns):
            while ring.stats().slots_in_use != 0:
                time.sleep(0.01)
            time.sleep(0.1)
            sample.publish(ring)
        assert summary_of(recorder)["frames"] == 2
    assert replay(tmp_path / "a.mcap", speed=1)[0]["seconds"] >= 0.1


def test_a_ring_whose_frames_waited_for_the_recorder_keeps_its_place_in_time(tmp_path):
    now = time.monotonic_ns()
    streams = {
        name: (GREY, [Sample(b"a", now - age, damaged=True)])
        for name, age in [("a", 5 * 10**8), ("b", 0)]
    }
    record(tmp_path / "a.mcap", streams)
    assert replay(tmp_path / "a.mcap", rings=2, speed=1)[0]["seconds"] >= 0.5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_ends_a_whole_file_with_the_pending_frames(tmp_path, number):
    file = tmp_path / "a.mcap"
    undo_nohup = ["env", "--default-signal=HUP"]
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", tmp_path / "a", "-o", file, prefix=undo_nohup) as one,
    ):
        while not file.exists():
            time.sleep(0.01)
        one.send_signal(signal.SIGSTOP)
        for sample in greys(3, 5 * 10**9):
            sample.publish(ring)
        one.send_signal(number)
        one.send_signal(signal.SIGCONT)
        summary = summary_of(one)
    assert (summary["result"], summary["interrupted"], summary["frames"]) == ("ok", True, 3)

    replay = ["replay", file, "--share", tmp_path / "b", "--wait-for-readers", 1]
    with running(*replay, prefix=undo_nohup) as player:
        reader = gpubuf.Reader(tmp_path / "b", wait=TIMEOUT)
        assert sample_of(next(reader)) == greys(1)[0]
        player.send_signal(number)
        assert summary_of(player)["interrupted"]
    assert not (tmp_path / "b").exists()


def test_one_writers_failure_does_not_stop_the_other_ring(tmp_path):
    rings = [shared_ring(GREY, tmp_path / name) for name in ("1 a.x", "1-a")]
    with running("record", tmp_path / "1 a.x", tmp_path / "1-a", "-o", tmp_path / "a.mcap") as one:
        rings[1].wait_for_readers(1, TIMEOUT)
        with pytest.raises(KeyError), rings[0]:
            raise KeyError
        for sample in greys(9):
            sample.publish(rings[1])
        rings[1].close()
        summary = summary_of(one)
    assert '1 a.x": ' in summary["error"]
    assert [ring["topic"] for ring in summary["rings"]] == ["/ring_1_a", "/ring_1_a_2"]
    assert replay(tmp_path / "a.mcap", rings=2)[1:] == ((GREY, []), (GREY, greys(9)))


def test_a_file_is_overwritten_only_on_request_and_only_for_a_running_ring(tmp_path):
    file = tmp_path / "a.mcap"
    file.write_bytes(b"precious" * 99999)
    for flags, cause in [([], "give --force"), (["--force"], "no writer")]:
        with running("record", tmp_path / "absent", "-o", file, *flags) as recorder:
            assert cause in summary_of(recorder)["error"]
        assert file.read_bytes() == b"precious" * 99999
    for target in "-", tmp_path, "/dev/null":
        with running("record", tmp_path / "absent", "-o", target, "--force") as recorder:
            assert "not a regular file" in summary_of(recorder)["error"]
    record(file, {"a": (GREY, greys(1))}, "--force")
    assert b"precious" not in file.read_bytes()


def test_progress_is_shown_on_a_terminal_and_names_stay_text(tmp_path):
    ours, theirs = pty.openpty()
    socket = tmp_path / "a\x1b[2J\n"
    with shared_ring(GREY, socket) as ring:
        command = [TOOL, "record", socket, "-o", tmp_path / "b\x1b", "--frames", "1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as recorder:
            assert b"0 frames" in os.read(ours, 999)
            greys(1)[0].publish(ring)
            lines = recorder.communicate(timeout=TIMEOUT)[0].decode().splitlines()
    assert [line.isprintable() for line in lines] == [True, True]
    assert lines[1].endswith('topic "/a_2J": 1 frames, 0 damaged, 0 lost')


@pytest.mark.parametrize("gpu", ["stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_ring_in_device_memory(tmp_path, gpu):
    form, samples = Format.tensor((300, 400), "uint8"), greys(9)
    source, ring = gpubuf.Ring(form, 2), shared_ring(form, tmp_path / "a", backend="device")
    reader = source.reader()
    with running("record", tmp_path / "a", "-o", tmp_path / "a.mcap") as recorder:
        ring.wait_for_readers(1, TIMEOUT)
        for sample in samples:
            sample.publish(source)
            with ring.acquire(TIMEOUT) as slot, next(reader) as frame:
                copy_on_gpu(slot.on(None), frame.on(None), GREY.frame_size)
                slot.publish(like=frame)
        ring.close()
        assert summary_of(recorder)["frames"] == 9
    assert replay(tmp_path / "a.mcap")[1] == (form, samples)

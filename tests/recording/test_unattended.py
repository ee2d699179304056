# SPDX-License-Identifier: MIT
"""A recorder as a service: reconnecting, splitting, clips, and a disk that stops."""

import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rig import committed_frames, record, replay, samples_in, shared_ring, wait_until
from samples import TIMEOUT, Sample, pixels, running, sample_of, summary_of

import gpubuf
from gpubuf import Recorder, Recording

GREY = gpubuf.Format("GREY", 400, 300)
TENTH = 10**8


def sample(number, form=GREY):
    """Of a clock that is not this machine's, ten to the second."""
    return Sample(pixels(form.frame_size, number), 10**17 + number * TENTH)


def publish(ring, numbers):
    for number in numbers:
        sample(number, ring.format).publish(ring)
    wait_until(lambda: ring.stats().slots_in_use == 0)


def numbers_in(path):
    got = samples_in(path)
    numbers = [(one.timestamp_ns - 10**17) // TENTH for one in got]
    assert got == [sample(number) for number in numbers]
    return numbers


def test_a_failure_is_told_at_once_and_the_next_writer_may_have_another_format(tmp_path):
    socket, file, other = tmp_path / "a", tmp_path / "a.mcap", gpubuf.Format.raw(9)
    with running("record", socket, "-o", file, "--reconnect", stderr=subprocess.PIPE) as recorder:
        for form, numbers, error in (GREY, [0, 1], "no signal"), (other, [2, 3], None):
            with shared_ring(form, socket) as ring:
                ring.wait_for_readers(1, TIMEOUT)
                publish(ring, numbers)
                ring.end(error)
            assert error is None or b"no signal" in recorder.stderr.readline()
        assert summary_of(recorder)["result"] == "ok"
    expected = [(form, sample(n, form)) for n, form in enumerate([GREY, GREY, other, other])]
    assert [(one.format, sample_of(one)) for one in Recording(file)["/a"]] == expected
    with running("replay", file, "--share", socket, "--speed", "max"):
        reader = gpubuf.Reader(socket, wait=TIMEOUT, reconnect=True)
        assert [(one.format, sample_of(one)) for one in reader] == expected

    record(file, {"a": (GREY, [sample(4)])}, "--reconnect")
    assert (len(samples_in(file)), numbers_in(tmp_path / "a_2.mcap")) == (4, [4])


def test_one_ring_is_recorded_while_another_is_awaited_and_after_it_has_failed(tmp_path):
    arguments = [
        tmp_path / "b",
        tmp_path / "a",
        "-o",
        tmp_path / "a.mcap",
        "--wait-for-writer",
        "inf",
    ]
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", *arguments, stderr=subprocess.PIPE) as recorder,
    ):
        ring.wait_for_readers(1, TIMEOUT)
        publish(ring, range(20))
        with shared_ring(GREY, tmp_path / "b") as late:
            late.wait_for_readers(1, TIMEOUT)
            late.end("no signal")
        assert b"no signal" in recorder.stderr.readline()
        publish(ring, range(20, 30))
        ring.end()
        assert summary_of(recorder)["result"] == "failed"
    assert numbers_in(tmp_path / "a.mcap") == list(range(30))


@pytest.mark.parametrize(("split", "each"), [("400K", 3), ("0.5s", 5), ("1", 1)])
def test_splitting_loses_no_frame_and_a_restart_goes_on(tmp_path, split, each):
    folder = tmp_path / "new/run"
    for start in 0, 15:
        with (
            shared_ring(GREY, tmp_path / "a") as ring,
            running("record", tmp_path / "a", "-o", folder, "--split", split) as recorder,
        ):
            ring.wait_for_readers(1, TIMEOUT)
            now = time.monotonic_ns()
            publish(ring, range(start, start + 15))
            ring.end()
            assert summary_of(recorder)["frames"] == 15
        time.sleep(max(0, (now + 16 * TENTH - time.monotonic_ns()) / 1e9) * (start == 0))
    files = sorted(folder.iterdir())
    assert [numbers_in(file) for file in files] == [
        list(range(n, n + each)) for n in range(0, 30, each)
    ]
    assert max(file.stat().st_size for file in files) <= 400 << 10 or split == "0.5s"
    assert numbers_in(folder) == list(range(30))
    assert replay(folder)[1] == (GREY, [sample(n) for n in range(30)])


def test_only_the_newest_of_its_own_files_are_kept(tmp_path):
    strangers = {"a_1.mcap", "a_2_000001_20260101T000000Z.mcap", "b_000001_20260101T000000Z.mcap"}
    for name in strangers:
        (tmp_path / name).touch()
    for numbers in range(5), [5]:
        with gpubuf.Ring(GREY, 8) as ring, Recorder({"a": ring}, tmp_path, split=1, keep=3):
            publish(ring, numbers)
    own = sorted(set(os.listdir(tmp_path)) - strangers)
    assert [numbers_in(tmp_path / name) for name in own] == [[3], [4], [5]]
    assert len(os.listdir(tmp_path)) == 6


def test_a_clip_has_the_frames_around_its_triggers(tmp_path):
    def frames_taken(ring, numbers):
        publish(ring, numbers)
        time.sleep(0.02)

    with (
        gpubuf.Ring(GREY, 8) as ring,
        Recorder({"a": ring}, tmp_path, before=3, after=2) as recorder,
    ):
        frames_taken(ring, range(100))
        assert os.listdir(tmp_path) == []
        clip = recorder.trigger()
        frames_taken(ring, range(100, 110))
        assert recorder.trigger() == clip
        frames_taken(ring, range(110, 160))
        ring.end()
    numbers = numbers_in(clip)
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert numbers[0] in range(70, 80)
    assert numbers[-1] in range(129, 139)
    times = [one.log_time_ns for one in Recording(clip)["/a"]]
    assert times[-1] - times[0] == (len(numbers) - 1) * TENTH


def test_a_signal_triggers_and_close_clips_have_no_frame_twice_in_their_folder(tmp_path):
    flags = ["-o", tmp_path / "clips", "--before", 60]
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", tmp_path / "a", *flags, stderr=subprocess.PIPE) as recorder,
    ):
        ring.wait_for_readers(1, TIMEOUT)
        for start in 0, 20:
            publish(ring, range(start, start + 20))
            recorder.send_signal(signal.SIGUSR1)
            clip = recorder.stderr.readline().decode().split('"')[1]
            wait_until(lambda clip=clip: is_closed(clip))
            assert numbers_in(clip) == list(range(start + 20))
    assert numbers_in(tmp_path / "clips") == list(range(40))


def is_closed(path):
    return os.path.exists(path) and Path(path).read_bytes().endswith(b"MCAP0\r\n")


def test_the_frames_before_a_trigger_have_bounded_memory(tmp_path):
    with (
        gpubuf.Ring(GREY, 8) as ring,
        Recorder({"a": ring}, tmp_path, before=600, memory="1M") as recorder,
    ):
        publish(ring, range(100))
        with pytest.warns(RuntimeWarning, match="need more than 1 MiB"):
            clip = recorder.trigger()
    assert numbers_in(clip) == list(range(92, 100))


@pytest.mark.parametrize("slots", [2, 4, 8])
def test_a_frozen_disk_costs_the_other_readers_nothing(tmp_path, slots):
    freeze = "freeze.c"
    (tmp_path / freeze).write_text(FREEZE)
    subprocess.run(["cc", "-shared", "-fPIC", freeze, "-o", "freeze.so"], cwd=tmp_path, check=True)
    frozen = os.environ | {
        "LD_PRELOAD": str(tmp_path / "freeze.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    with (
        shared_ring(GREY, tmp_path / "a", slots, live=True) as ring,
        running("record", "a", "-o", "a.mcap", env=frozen, cwd=tmp_path) as recorder,
    ):
        wait_until((tmp_path / "a.mcap").exists)
        (tmp_path / "frozen").touch()
        reader, held = ring.reader(), None
        for number in range(400):
            with ring.acquire(TIMEOUT) as slot:
                slot.publish()
            held = next(reader)
            assert (held.sequence, held.dropped) == (number, 0)
            time.sleep(0.001)
        (tmp_path / "frozen").unlink()
        ring.end()
        assert 0 < summary_of(recorder)["frames"] < 400


FREEZE = """
#define _GNU_SOURCE
#include <sys/uio.h>
#include <unistd.h>
ssize_t pwritev64(int fd, const struct iovec *parts, int count, off64_t offset) {
    while (access("frozen", F_OK) == 0) usleep(1000);
    return pwritev64v2(fd, parts, count, offset, 0);
}
"""
WAYS = {"splits": ["--split", "1M"], "clips": ["--before", "1", "--after", "9999"]}


def require_committed_frames(folder):
    """Returns how many there are. Repair keeps them."""
    written = [file for file in sorted(folder.iterdir()) if file.read_bytes()[:8].strip(b"\0")]
    committed = [committed_frames(file.read_bytes()) for file in written]
    for _ in "before", "after":
        for file, count in zip(written, committed, strict=True):
            frames = list(Recording(file)["/a"]) if count else []
            assert len(frames) >= count
            assert not any(one.damaged for one in frames[:count])
            assert all(
                one.damaged or bytes(one.host) == sample(one.sequence).data for one in frames
            )
        if written:
            with running("repair", folder) as repair:
                assert summary_of(repair)["result"] == "ok"
    return sum(committed)


def feed(ring, recorder, way, goes_on):
    ring.wait_for_readers(1, TIMEOUT)
    number = 0
    while recorder.poll() is None and goes_on():
        sample(number).publish(ring)
        number += 1
        if way == "clips" and number == 20:
            recorder.send_signal(signal.SIGUSR1)
        time.sleep(0.002)


@pytest.mark.extended
@pytest.mark.parametrize("way", WAYS)
def test_100_kills_lose_no_committed_frame(tmp_path, way):
    def kill_once(folder, delay):
        (folder / "out").mkdir(parents=True)
        with (
            shared_ring(GREY, folder / "a") as ring,
            running("record", folder / "a", "-o", folder / "out", *WAYS[way]) as recorder,
        ):
            end = time.monotonic() + delay
            feed(ring, recorder, way, lambda: time.monotonic() < end or recorder.kill() is None)
        count = require_committed_frames(folder / "out")
        shutil.rmtree(folder)
        return count

    dice = random.Random(int(os.environ.get("GPUBUF_SEED") or 1))
    with ThreadPoolExecutor(3) as pool:
        kills = [pool.submit(kill_once, tmp_path / str(n), dice.random() * 0.8) for n in range(100)]
    assert sum(kill.result() > 0 for kill in kills) > 20


@pytest.mark.extended
@pytest.mark.parametrize("way", WAYS)
def test_a_full_disk_loses_no_committed_frame(tmp_path, way):
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=3500K none small; "$@" & trap "kill -USR1 $!" USR1; '
    script += "until wait $!; [ $? -lt 128 ]; do :; done; cp -r small out; exit 1"
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", "a", "-o", "small", *WAYS[way], prefix=prefix, cwd=tmp_path) as recorder,
    ):
        feed(ring, recorder, way, lambda: True)
        summary = summary_of(recorder)
    assert "No space left" in summary["error"]
    assert require_committed_frames(tmp_path / "out") == summary["frames"] > 15
    numbers = numbers_in(tmp_path / "out")
    assert numbers == list(range(numbers[0], numbers[0] + summary["frames"]))

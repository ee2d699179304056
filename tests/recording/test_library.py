# SPDX-License-Identifier: MIT
"""Recorder and Recording, and what replay does with their files."""

import os
import time

import numpy as np
import pytest
from rig import record, replay, samples_in, shared_ring
from samples import TIMEOUT, Sample, pixels, running, sample_of, summary_of

import gpubuf
from gpubuf import Recorder, Recording

GREY = gpubuf.Format("GREY", 400, 300)


def recorded(file, stamps):
    samples = [
        Sample(pixels(GREY.frame_size, n), stamp, b"%d" % n) for n, stamp in enumerate(stamps)
    ]
    with gpubuf.Ring(GREY, 8, meta_size=8) as ring, Recorder({"a": ring}, file):
        for sample in samples:
            sample.publish(ring)
    return samples


def test_cameras_readers_and_paths_are_recorded(tmp_path):
    with (
        gpubuf.Camera("pattern:64x48", frames=9) as camera,
        shared_ring(GREY, tmp_path / "left.ring") as left,
        shared_ring(GREY, tmp_path / "right.ring") as right,
    ):
        rings = [camera, gpubuf.Reader(tmp_path / "left.ring", early=True), tmp_path / "right.ring"]
        with Recorder(rings, tmp_path / "a.mcap") as recorder:
            with left.acquire() as abandoned:
                abandoned.begin()
            for ring in left, right:
                ring.acquire().publish()
                ring.end()
            assert recorder.wait(TIMEOUT)
    counts = {"/ring": 9, "/left": 1, "/right": 1}
    assert {one.topic: one.frames for one in recorder.stats()} == counts
    recording = Recording(recorder.path)
    assert {topic: len(recording[topic]) for topic in recording} == counts
    with pytest.raises(KeyError, match="/left"):
        recording["/up"]


def test_any_frame_by_index_goes_to_numpy_and_the_converter(tmp_path):
    samples = recorded(tmp_path / "a.mcap", range(5))
    frames = Recording(tmp_path / "a.mcap")["/a"]
    assert [sample_of(frames[n]) for n in (3, 0, -1)] == [samples[n] for n in (3, 0, -1)]
    assert list(map(sample_of, frames[3:0:-2])) == samples[3:0:-2]
    with pytest.raises(IndexError):
        frames[5]
    picture = np.asarray(frames[2].host.plane(0))
    convert = gpubuf.Converter(frames.format, (400, 300), channels=1, dtype="uint8")
    assert np.array_equal(convert(frames[2], np.empty(convert.shape, "uint8"))[0], picture)
    assert picture.tobytes() == samples[2].data
    turned = gpubuf.Converter(gpubuf.Format("GREY", 300, 400), (8, 8))
    with pytest.raises(gpubuf.Error, match="wrong shape"):
        turned(frames[2], np.empty(turned.shape, "float32"))


@pytest.mark.parametrize("jump", [0, -(10**12), 10**12])
def test_any_frame_by_time(tmp_path, jump):
    stamps = [10**15 + n * 10**7 + jump * (5 < n < 14) for n in range(20)]
    recorded(tmp_path / "a.mcap", stamps)
    frames = Recording(tmp_path / "a.mcap")["/a"]
    for error in 0, -4 * 10**6, 4 * 10**6:
        assert [frames.at(stamp + error).timestamp_ns for stamp in stamps] == stamps
    assert (frames.at(-(2**63)).timestamp_ns, frames.at(2**63 - 1).timestamp_ns) == (
        min(stamps),
        max(stamps),
    )


@pytest.mark.parametrize(
    ("clock", "age"), [(time.monotonic_ns, 5), (time.time_ns, 5), (lambda: 10**17, 0)]
)
def test_log_times_are_when_the_frames_were_captured(tmp_path, clock, age):
    start, wall = clock() - 5 * 10**9, time.time_ns()
    recorded(tmp_path / "a.mcap", [start + n * 10**9 for n in range(4)])
    times = np.array([one.log_time_ns for one in Recording(tmp_path / "a.mcap")["/a"]])
    assert np.diff(times).tolist() == [10**9] * 3
    assert -0.01 < (times[0] - wall) / 1e9 + age < (0.01 if age else TIMEOUT)


def test_a_short_frame_is_stored_without_an_older_frames_pixels(tmp_path):
    old = b"old!" * (GREY.frame_size // 4)
    with gpubuf.Ring(GREY, 8) as ring:
        for slot in [ring.acquire() for _ in range(8)]:
            memoryview(slot.host)[:] = old
        del slot
        with Recorder({"a": ring}, tmp_path / "a.mcap"):
            Sample(b"new" * 30000, damaged=True).publish(ring)
    assert b"old!" not in (tmp_path / "a.mcap").read_bytes()
    assert samples_in(tmp_path / "a.mcap") == [Sample(b"new" * 30000, damaged=True)]


def test_a_recording_is_private_and_has_one_recorder(tmp_path):
    file, ring = tmp_path / "a.mcap", gpubuf.Ring(GREY, 2)
    for overwrite in False, True:
        with Recorder({"a": ring}, file, overwrite=overwrite):
            assert file.stat().st_mode & 0o777 == 0o600
            Sample(b"a", damaged=True).publish(ring)
            with pytest.raises(gpubuf.Error, match="another recorder is writing it"):
                Recorder([ring], file, overwrite=True)
        assert len(samples_in(file)) == 1
        file.chmod(0o666)


def test_a_failure_is_raised_by_close_and_bad_options_at_once(tmp_path):
    ring = gpubuf.Ring(GREY, 2)
    for rings, options, cause in [
        ([], {}, "needs a ring"),
        ({"a\n": ring}, {}, r'the topic "/a\\x0a"'),
        ({"a": ring, "/a": ring}, {}, "given twice"),
        ([ring], {"keep": 2}, "keep needs several files"),
        ([ring], {"split": "1G", "before": 1}, "clips are not split"),
        ([ring], {"split": "0s"}, "above 0"),
    ]:
        with pytest.raises(gpubuf.Error, match=cause):
            Recorder(rings, tmp_path / "a", **options)
    assert os.listdir(tmp_path) == []
    recorder = Recorder([ring], tmp_path / "a")
    with pytest.raises(gpubuf.Error, match="makes no clips"):
        recorder.trigger()
    ring.end("the lens fell off")
    assert recorder.wait(TIMEOUT)
    with pytest.raises(gpubuf.Error, match="the lens fell off"):
        recorder.close()


def test_a_socket_gets_the_topic_of_its_name_and_replay_waits_for_its_reader(tmp_path):
    streams = {
        name: (GREY, [Sample(name.encode(), damaged=True)]) for name in ("left", "mid", "right")
    }
    record(tmp_path / "a.mcap", streams)
    sockets = [tmp_path / name for name in ("other.ring", "left.ring", "right.ring")]
    with running("replay", tmp_path / "a.mcap", "--share", *sockets):
        time.sleep(0.3)
        readers = [gpubuf.Reader(socket, wait=TIMEOUT, keep_damaged=True) for socket in sockets]
        assert [bytes(next(reader).host) for reader in readers] == [b"mid", b"left", b"right"]


def test_start_end_and_loop(tmp_path):
    file = tmp_path / "a.mcap"
    samples = recorded(file, [10**15 + n * 10**9 for n in range(6)])
    assert replay(file, "--start", "1.5", "--end", "4")[1][1] == samples[2:4]
    assert "no frame between" in replay(file, "--start", "9")[0]["error"]
    with running(
        "replay", file, "--share", tmp_path / "a", "--start", 4, "--loop", "--speed", "max"
    ) as player:
        reader = gpubuf.Reader(tmp_path / "a", wait=TIMEOUT)
        got = [sample_of(next(reader)) for _ in range(5)]
        player.terminate()
        assert summary_of(player)["result"] == "ok"
    assert [one.meta for one in got] == [b"4", b"5", b"4", b"5", b"4"]
    assert np.diff([one.timestamp_ns for one in got]).tolist() == [10**9] * 4

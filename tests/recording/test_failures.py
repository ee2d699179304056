# SPDX-License-Identifier: MIT
"""Crashes, full disks, refusals and damaged files."""

import ctypes
import errno
import os
import platform
import random
import struct
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

import pytest
from rig import committed_frames, record, records_in, replay, samples_in, shared_ring
from samples import BUILD, REPO, TIMEOUT, Sample, pixels, running, sample_of, summary_of

import gpubuf

GREY = gpubuf.Format("GREY", 400, 300)
SAMPLES = [Sample(pixels(GREY.frame_size, n), n) for n in range(24)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    file = tmp_path_factory.mktemp("whole") / "a.mcap"
    record(file, {"a": (GREY, SAMPLES[:6])})
    return file.read_bytes()


def offsets_of(data, wanted):
    return [offset for offset, opcode, _ in records_in(data) if opcode == wanted]


def patched(data, offset, patch):
    return data[:offset] + patch + data[offset + len(patch) :]


def replay_bytes(folder, data, **options):
    (folder / "a.mcap").write_bytes(data)
    summary, (_, samples) = replay(folder / "a.mcap", **options)
    return summary, samples


def kill_once(folder, delay):
    """The writer goes on reusing slots while the dead recorder's writes are still in flight."""
    folder.mkdir()
    file, times = folder / "a.mcap", []
    with (
        shared_ring(GREY, folder / "a", 4) as ring,
        running("record", folder / "a", "-o", file) as one,
    ):
        while not file.exists() or file.stat().st_size == 0:
            time.sleep(0.001)
        end = time.monotonic() + delay
        while one.poll() is None:
            Sample(pixels(GREY.frame_size, len(times))).publish(ring)
            times.append(time.monotonic())
            one.kill() if times[-1] > end else time.sleep(0.001)

    summary, (_, samples) = replay(file)
    data = file.read_bytes()
    file.unlink()
    if not data.strip(b"\0"):  # it was killed before its first write
        return 0
    good = [sample for sample in samples if not sample.damaged]
    assert good[: committed_frames(data)] == samples[: committed_frames(data)]
    assert all(
        one.damaged or one.data == pixels(GREY.frame_size, n) for n, one in enumerate(samples)
    )
    assert len(good) >= committed_frames(data)
    assert summary["result"] == "ok" or not good
    return len(good)


@pytest.mark.extended
def test_the_recorder_is_killed_at_100_moments(tmp_path):
    dice = random.Random(int(os.environ.get("GPUBUF_SEED") or 1))
    with ThreadPoolExecutor(3) as pool:
        kills = [pool.submit(kill_once, tmp_path / str(n), dice.random()) for n in range(100)]
    assert sum(kill.result() > 0 for kill in kills) > 20


def test_an_idle_recorder_commits_its_last_frame(tmp_path):
    file = tmp_path / "a.mcap"
    with shared_ring(GREY, tmp_path / "a") as ring, running("record", tmp_path / "a", "-o", file):
        ring.wait_for_readers(1, TIMEOUT)
        SAMPLES[0].publish(ring)
        deadline = time.monotonic() + TIMEOUT
        while not (
            file.exists() and b"gpubuf\2" in (data := file.read_bytes()) and committed_frames(data)
        ):
            assert time.monotonic() < deadline
            time.sleep(0.02)
    summary, (_, samples) = replay(file)
    assert (samples, summary["notes"]) == (SAMPLES[:1], ["the recording was never closed"])


def unclosed(data, committed=None):
    """As after a crash: with no index, and committed up to that offset."""
    end, at = offsets_of(data, 0x0F)[0], offsets_of(data, 0x80)[0] + 9
    commit = data[at : at + 10] + struct.pack("<Q", committed or end)
    return patched(data[:end], at, commit + struct.pack("<I", zlib.crc32(commit)))


def torn(whole):
    """Two frames are committed, the third is whole, the fourth is torn, and a hole follows."""
    infos = offsets_of(whole, 0x81)
    data = patched(unclosed(whole, infos[2]), infos[3] + 9000, bytes(4096))
    return patched(data, infos[4], bytes(4096))


def test_past_the_commit_a_torn_frame_is_damaged_and_a_hole_is_the_end(whole, tmp_path):
    summary, samples = replay_bytes(tmp_path, torn(whole))
    assert (summary["result"], samples[:3]) == ("ok", SAMPLES[:3])
    assert [one.damaged for one in samples[3:]] == [True]


def test_format_1_has_no_crc_so_its_frames_past_the_commit_are_damaged(tmp_path):
    data = Path(__file__).with_name("format-1.mcap").read_bytes()
    (tmp_path / "a.mcap").write_bytes(unclosed(data, offsets_of(data, 0x81)[4]))
    for _ in "before", "after":
        frames = gpubuf.Recording(tmp_path / "a.mcap")["/raw"]
        assert [(one.bytes_used, one.damaged) for one in frames] == [
            (999, False),
            (0, True),
            (1, True),
        ]
        with running("repair", tmp_path / "a.mcap") as repair:
            assert summary_of(repair)["result"] == "ok"


def test_repair_closes_the_file_and_keeps_its_times(whole, tmp_path):
    file = tmp_path / "a.mcap"
    file.write_bytes(torn(whole))
    file.chmod(0o640)
    times = [one.log_time_ns for one in gpubuf.Recording(file)["/a"]]
    for note in "1 frame(s) were torn", "needs no repair":
        with running("repair", file) as repair:
            assert note in summary_of(repair)["notes"][0]
    assert (os.listdir(tmp_path), file.stat().st_mode & 0o777) == (["a.mcap"], 0o640)
    assert [one.log_time_ns for one in gpubuf.Recording(file)["/a"]] == times[:3]
    summary, (_, samples) = replay(file)
    assert (summary["notes"], samples) == ([], SAMPLES[:3])


def test_repair_never_loses_what_follows_damage_or_touches_an_open_file(whole, tmp_path):
    file, data = tmp_path / "a.mcap", patched(unclosed(whole), offsets_of(whole, 6)[3], b"\0")
    file.write_bytes(data)
    with running("repair", file) as repair:
        assert "give -o" in summary_of(repair)["error"]
    with running("repair", file, "-o", tmp_path / "b.mcap") as repair:
        assert summary_of(repair)["frames"] == 3
    assert (file.read_bytes(), samples_in(tmp_path / "b.mcap")) == (data, SAMPLES[:3])
    with pytest.warns(RuntimeWarning, match="its opcode is 0"):
        assert samples_in(file) == SAMPLES[:3]
    with (
        gpubuf.Ring(GREY, 2) as ring,
        gpubuf.Recorder([ring], file, overwrite=True),
        running("repair", file) as repair,
    ):
        assert "still writing" in summary_of(repair)["error"]


def test_no_flipped_bit_or_zeroed_block_gives_a_wrong_good_frame_or_costs_the_others(tmp_path):
    form, dice = gpubuf.Format("GREY", 50, 40), random.Random(1)
    samples = [Sample(pixels(2000, n), n, b"meta", n == 1, n) for n in range(8)]
    record(tmp_path / "a.mcap", {"a": (form, samples)})
    data = (tmp_path / "a.mcap").read_bytes()
    frames_start = offsets_of(data, 0x81)[0]
    changes = [(at, bytes([data[at] ^ 1 << dice.randrange(8)])) for at in range(0, len(data), 7)]
    for at, patch in changes + [(at, bytes(512)) for at in range(0, len(data) - 512, 512)]:
        (tmp_path / "b.mcap").write_bytes(patched(data, at, patch))
        try:
            frames = gpubuf.Recording(tmp_path / "b.mcap")["/a"]
        except gpubuf.Error:
            assert at < 100
            continue
        got = [(sample_of(one), one.format) for one in frames]
        wrong = [one for (one, _), sent in zip(got, samples, strict=True) if one != sent]
        assert all(one.damaged for one in wrong), at
        assert {str(its) for _, its in got} == {str(form)}
        assert len(wrong) <= (2 if at + len(patch) > frames_start else 1), at


def test_replay_names_a_frame_whose_pixels_have_changed(whole, tmp_path):
    summary, samples = replay_bytes(tmp_path, patched(whole, offsets_of(whole, 6)[2] + 5000, b"?"))
    assert [one.damaged for one in samples] == [False, False, True, False, False, False]
    assert "CRC is wrong" in summary["notes"][0]


@pytest.mark.parametrize(
    ("opcode", "place", "patch", "cause"),
    [
        (0x06, 1, struct.pack("<Q", 2**63), "needs 9223372036854775808 bytes"),
        (0x06, 0, b"\0", "its opcode is 0"),
        (0x06, 25, struct.pack("<Q", 2**40), "its size is wrong"),
        (0x06, 58, b"\x09", "channel 9 is not defined"),
        (0x81, 0, None, "is missing"),
        (0x06, 5000, None, "cut off"),
    ],
)
def test_with_no_index_a_damaged_record_is_named_after_the_frames_before_it(
    whole, tmp_path, opcode, place, patch, cause
):
    offset = offsets_of(whole, opcode)[3]
    data = patched(unclosed(whole), offset + place, patch) if patch else whole[: offset + place]
    summary, samples = replay_bytes(tmp_path, data)
    assert f"the record at byte {offset} " in summary["error"]
    assert cause in summary["error"]
    assert samples == SAMPLES[:3]


def test_a_changed_format_is_noticed(whole, tmp_path):
    summary, samples = replay_bytes(tmp_path, unclosed(whole).replace(b"0 0 0", b"0 1 0", 1))
    assert ("channel's own record" in summary["error"], samples) == (True, [])


def test_files_that_are_not_for_this_release(whole, tmp_path):
    for data, cause in [
        (b"", "is empty"),
        (b"YUV4MPEG2 W8 H8\n", "not an MCAP file"),
        (whole.replace(b"gpubuf\2", b"gpubuf\3", 1), "has recording format 3"),
    ]:
        assert cause in replay_bytes(tmp_path, data)[0]["error"]
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in replay(tmp_path / "fifo")[0]["error"]


@pytest.mark.limits
@pytest.mark.parametrize(
    ("size", "cause"), [(2**40, "the limit is"), (2**28, "not that much memory")]
)
def test_an_oversize_chunk_under_a_cap_on_memory(whole, tmp_path, size, cause):
    chunk = struct.pack("<QQQII4sQ", 0, 0, size, 0, 4, b"zstd", 0)
    header = b"\1" + struct.pack("<QII", 8, 0, 0)
    data = whole[:8] + header + b"\6" + struct.pack("<Q", len(chunk)) + chunk
    summary, _ = replay_bytes(tmp_path, data, prefix=["prlimit", f"--as={2**27}", "--cpu=2"])
    assert "the record at byte 25 " in summary["error"]
    assert cause in summary["error"]


def assert_a_prefix_survives(summary, file, cause):
    assert cause in summary["error"]
    assert 5 <= summary["frames"] < len(SAMPLES)
    replayed, (_, samples) = replay(file)
    assert (replayed["result"], samples) == ("ok", SAMPLES[: summary["frames"]])


@pytest.mark.parametrize("limit", [2**20, 2**20 + 777])
def test_a_file_size_limit(tmp_path, limit):
    summary = record(
        tmp_path / "a.mcap", {"a": (GREY, SAMPLES)}, prefix=["prlimit", f"--fsize={limit}"]
    )
    assert_a_prefix_survives(summary, tmp_path / "a.mcap", "File too large")


@pytest.mark.extended
def test_a_full_disk(tmp_path):
    (tmp_path / "small").mkdir()
    script = (
        'mount -t tmpfs -o size=1M none small; "$@"; status=$?; cp small/a.mcap .; exit $status'
    )
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    with (
        shared_ring(GREY, tmp_path / "a") as ring,
        running("record", "a", "-o", "small/a.mcap", prefix=prefix, cwd=tmp_path) as recorder,
    ):
        ring.wait_for_readers(1, TIMEOUT)
        for sample in SAMPLES:
            sample.publish(ring)
        assert_a_prefix_survives(summary_of(recorder), tmp_path / "a.mcap", "No space left")


def deny(number, argument, error):
    """A seccomp filter for one system call, with this third argument unless that is None."""
    load, jump_if, give = 0x20, 0x15, 0x06
    steps = [(load, 0, 0, 0), (jump_if, 0, 3, number), (load, 0, 0, 32)]
    steps.append((jump_if, 0, argument is not None, argument or 0))
    steps += [(give, 0, 0, 0x50000 | error), (give, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def test_a_refusal_of_direct_writes_only_costs_speed(tmp_path):
    def restrict():
        deny({"x86_64": 72, "aarch64": 25}[platform.machine()], os.O_DIRECT, errno.EINVAL)

    summary = record(tmp_path / "a.mcap", {"a": (GREY, SAMPLES)}, preexec_fn=restrict)
    assert summary["notes"][0].startswith("O_DIRECT was refused")
    assert replay(tmp_path / "a.mcap")[1] == (GREY, SAMPLES)


POWER_CUT = """
set -e
modprobe -a nvme ext4 crc32c_generic
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
mkdir /guest/disk && mount /dev/nvme0n1 /guest/disk && cd /guest/disk
$0/gpubuf-grab pattern:640x360 --frames 100000 --backend module \
    --share /guest/a --wait-for-readers 1 &
$0/gpubuf record /guest/a -o a.mcap --wait-for-writer 60 &
until [ "$(stat -c %s a.mcap 2>/dev/null || echo 0)" -gt 60000000 ]; do sleep 0.1; done
grep -h flags /proc/$!/fdinfo/$(basename $(find /proc/$!/fd -lname '*/a.mcap')) >$GUEST_SHARE/flags
echo b >/proc/sysrq-trigger
"""


@pytest.mark.guest
def test_a_guest_is_cut_off_while_it_records_the_modules_memory(tmp_path):
    disk, file = tmp_path / "disk", tmp_path / "a.mcap"
    subprocess.run(["/sbin/mkfs.ext4", "-q", disk, "1G"], check=True)
    drive = f"-drive if=none,id=d,format=raw,file={disk},throttling.bps-write=12000000"
    guest = [
        REPO / "scripts/guest",
        "--share",
        tmp_path,
        "--qemu",
        f"{drive} -device nvme,drive=d,serial=1",
    ]
    done = subprocess.run(
        [*guest, "--", "sh", "-c", POWER_CUT, BUILD], stderr=subprocess.PIPE, text=True
    )
    assert "stopped before the command ended" in done.stderr
    assert int((tmp_path / "flags").read_text().split()[1], 8) & os.O_DIRECT
    assert subprocess.run(["/sbin/e2fsck", "-y", disk]).returncode <= 1
    subprocess.run(["/sbin/debugfs", "-R", f"dump a.mcap {file}", disk], check=True)

    summary, (_, samples) = replay(file)
    good = [one.data for one in takewhile(lambda one: not one.damaged, samples)]
    assert summary["result"] == "ok"
    assert "the recording was never closed" in summary["notes"]
    assert len(good) >= committed_frames(file.read_bytes()) > 20
    pattern = [BUILD / "gpubuf-grab", "pattern:640x360", "--frames", str(len(good)), "-o", "-"]
    assert good == subprocess.check_output(pattern).split(b"FRAME\n")[1:]

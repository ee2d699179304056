# SPDX-License-Identifier: MIT
"""Recording beside fio and PyPI's mcap, replay's timing, and GStreamer beside shmsink. No GPU."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from mcap.writer import Writer

import gpubuf

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
FRAME = gpubuf.Format("GREY", 3840, 2160)
PIXELS = np.random.default_rng(0).bytes(FRAME.frame_size)
CAPS = "video/x-raw,format=GRAY8,width=3840,height=2160,framerate=30/1"
SLOTS = 8


@dataclass
class Run:
    frames_per_second: float
    cpu_ms_per_frame: float


def cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def timed(frames: int, work: Callable[[], object], who: int = resource.RUSAGE_CHILDREN) -> Run:
    """Start-up counts too."""
    began, cpu = time.perf_counter(), cpu_seconds(who)
    work()
    return Run(frames / (time.perf_counter() - began), (cpu_seconds(who) - cpu) / frames * 1000)


@contextmanager
def recorder(ring: gpubuf.Ring, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    ring.share(folder / "ring")
    command: Sequence[str | Path] = [BUILD / "gpubuf", "record", "ring", "-o", "file", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process, ring:
        ring.wait_for_readers(1, 60)
        yield process
        ring.close()
        summary = json.loads(process.communicate()[0])
    if summary["error"] or summary["notes"]:
        raise RuntimeError(summary)


def full_ring() -> gpubuf.Ring:
    """Its slots are published again and again, as if a card had written them."""
    ring = gpubuf.Ring(FRAME, SLOTS)
    for slot in [ring.acquire() for _ in range(SLOTS)]:
        np.asarray(slot.host)[:] = np.frombuffer(PIXELS, np.uint8)
    return ring


def by_gpubuf(folder: Path, frames: int) -> Run:
    ring = full_ring()

    def work() -> None:
        with recorder(ring, folder):
            for _ in range(frames):
                ring.acquire().publish()

    return timed(frames, work)


def by_fio(folder: Path, frames: int) -> Run:
    """By fio's own clock, since it takes a while to start."""
    job = f"--size={frames * len(PIXELS)} --bs={len(PIXELS)} --rw=write --direct=1 --end_fsync=1"
    command = (
        f"fio --name=a --filename=file {job} --ioengine=io_uring --iodepth=4 --output-format=json"
    )
    report = json.loads(subprocess.check_output(command.split(), cwd=folder))["jobs"][0]
    milliseconds = report["job_runtime"] / frames
    return Run(1000 / milliseconds, milliseconds * (report["usr_cpu"] + report["sys_cpu"]) / 100)


def by_mcap(folder: Path, frames: int) -> Run:
    """With no chunks, its fastest way to a checksum. Its messages need no encoding."""

    def work() -> None:
        with (folder / "file").open("wb") as file:
            writer = Writer(file, enable_data_crcs=True, use_chunking=False)
            writer.start()
            channel = writer.register_channel("/image", "cdr", 0)
            for number in range(frames):
                writer.add_message(channel, number, PIXELS, number)
            writer.finish()
            os.fdatasync(file)

    return timed(frames, work, resource.RUSAGE_SELF)


def peak_memory_kib(folder: Path, frames: int) -> int:
    """The recorder's, without the ring's. The file is cut as it grows, to spare the disk."""
    ring = full_ring()
    with recorder(ring, folder) as process:
        for number in range(frames):
            ring.acquire().publish()
            if number % 100 == 99:
                hole = ["-p", "-o", "4096", "-l", str((number - SLOTS) * len(PIXELS))]
                subprocess.run(["fallocate", *hole, "file"], cwd=folder, check=True)
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0])


def replay_errors_ms(folder: Path) -> list[float]:
    """How far each 4K frame of two seconds at 30 a second is from its time, after the first."""
    ring = full_ring()
    with recorder(ring, folder):
        for number in range(60):
            ring.acquire().publish(timestamp_ns=number * 10**9 // 30)
    replay = [str(BUILD / "gpubuf"), "replay", "file", "--share", "ring", "--wait-for-readers", "1"]
    with subprocess.Popen(replay, cwd=folder, stdout=subprocess.DEVNULL):
        reader = gpubuf.Reader(folder / "ring", wait=60)
        lags = [time.monotonic_ns() - frame.timestamp_ns for frame in reader]
    return [abs(lag - lags[0]) / 1e6 for lag in lags[1:]]


OPENINGS = {
    "gpubuf": "import gpubuf\nSTART\nassert gpubuf.Recording('file')['/a'][-1].sequence == 999_999",
    "mcap": "from mcap.reader import make_reader\nSTART\n"
    "reader = make_reader(open('file', 'rb'))\n"
    "end = reader.get_summary().statistics.message_end_time\n"
    "assert next(reader.iter_messages(starting_at=end))[2].sequence == 999_999",
}


def opening_a_million_frames(folder: Path) -> dict[str, dict[str, float]]:
    """The time to get the last one, and the whole process's peak memory."""
    with (
        gpubuf.Ring(gpubuf.Format("GREY", 8, 8), 64) as ring,
        gpubuf.Recorder({"a": ring}, folder / "file"),
    ):
        for _ in range(1_000_000):
            ring.acquire().publish()
    results = {}
    for name, code in OPENINGS.items():
        script = code.replace("START", "import time; start = time.perf_counter()")
        script += "\nprint(time.perf_counter() - start, open('/proc/self/status').read())"
        environment = os.environ | {"PYTHONPATH": str(Path(gpubuf.__file__).parents[1])}
        words = subprocess.check_output(
            [sys.executable, "-c", script], cwd=folder, env=environment
        ).split()
        results[name] = {
            "seconds": float(words[0]),
            "mb": int(words[words.index(b"VmHWM:") + 1]) * 1024e-6,
        }
    return results


def by_gstreamer(source: str, sink: str, reader: str, folder: Path, frames: int) -> Run:
    launch = ["gst-launch-1.0", "-q", f"--gst-plugin-load={BUILD}/libgstgpubuf.so"]
    writing = [*launch, *f"{source} ! {CAPS} ! {sink} sync=false".split()]
    reading = [*launch, *f"{reader} num-buffers={frames} ! {CAPS} ! fakesink sync=false".split()]

    def work() -> None:
        # The reader ends the run: shmsink's last frames can be lost when its own stream ends.
        with subprocess.Popen(writing, cwd=folder, stderr=subprocess.DEVNULL) as writer:
            try:
                while not (folder / "ring").exists() and writer.poll() is None:
                    time.sleep(0.001)
                subprocess.run(reading, cwd=folder, check=True, timeout=20)
            finally:
                writer.kill()

    return timed(frames, work)


def contenders() -> dict[str, Callable[[Path, int], Run]]:
    size = len(PIXELS)
    sources = {
        "in place": "videotestsrc pattern=black",
        "copied": "videotestsrc pattern=black ! identity drop-allocation=true",
    }
    # shmsink can hang when its memory is full, so it gets plenty. It touches only what it uses.
    ends = {
        "gpubufsink": (
            f"gpubufsink path=ring slots={SLOTS} wait-for-readers=1",
            "gpubufsrc path=ring",
        ),
        "shmsink": (
            f"shmsink socket-path=ring shm-size={64 * size}",
            "shmsrc socket-path=ring",
        ),
    }
    return {"gpubuf record": by_gpubuf, "fio": by_fio, "mcap": by_mcap} | {
        f"{name}, {way}": partial(by_gstreamer, source, *pair)
        for way, source in sources.items()
        for name, pair in ends.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=BUILD, help="on the disk to measure")
    parser.add_argument("--frames", type=int, default=400, help="of 8 MB, in each run")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    @contextmanager
    def fresh_folder() -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            yield Path(folder)
        os.sync()

    runs: dict[str, list[Run]] = {name: [] for name in contenders()}
    for _ in range(options.rounds):
        for name, contender in contenders().items():
            with fresh_folder() as folder:
                runs[name].append(contender(folder, options.frames))
    speed = {name: statistics.median(run.frames_per_second for run in runs[name]) for name in runs}
    cpu = {name: statistics.median(run.cpu_ms_per_frame for run in runs[name]) for name in runs}

    memory = {}
    for frames in (options.frames, 10 * options.frames):
        with fresh_folder() as folder:
            memory[frames] = peak_memory_kib(folder, frames)
    with fresh_folder() as folder:
        errors = replay_errors_ms(folder)
    with fresh_folder() as folder:
        opening = opening_a_million_frames(folder)

    report = {
        "medians": {name: asdict(Run(speed[name], cpu[name])) for name in runs},
        "ratios": {
            "record_vs_fio": speed["gpubuf record"] / speed["fio"],
            "record_cpu_vs_mcap": cpu["mcap"] / cpu["gpubuf record"],
            "open_vs_mcap": opening["mcap"]["seconds"] / opening["gpubuf"]["seconds"],
            "gstreamer_vs_shmsink": min(
                speed[f"gpubufsink, {way}"] / speed[f"shmsink, {way}"]
                for way in ("in place", "copied")
            ),
        },
        "opening_a_million_frames": opening,
        "recorder_kib_by_frames": memory,
        "replay_error_ms": {"median": statistics.median(errors), "most": max(errors)},
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""Runs in the guest: grabs from vivid, and leaves the results for test_guest.py to judge."""

import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# name: the node, and the grabber's options. /dev/video1 is multi-planar.
RUNS = {
    "default": (0, ""),
    "uyvy": (0, "--pixel-format UYVY --size 1280x720 --filter edges --transport userptr"),
    "grey": (0, "--pixel-format GREY --size 640x360 --filter edges"),
    "nv12": (0, "--pixel-format NV12 --size 640x360"),
    "nm12": (1, "--pixel-format NM12 --size 640x360 --filter edges"),
    "from-rgb": (0, ""),
    "mmap": (0, "--pixel-format NV12 --pitch 768 --transport mmap"),
    "y10": (0, "--pixel-format Y10"),
    "y16": (0, "--pixel-format Y16"),
    "y16-kept": (0, ""),
    "y16-be": (0, "--pixel-format Y16-BE"),
}
S_INPUT, S_STD = 0xC0045627, 0x40085618
QUERYCTRL, S_CTRL, S_FMT, NEXT_CTRL = 0xC0445624, 0xC008561C, 0xC0D05605, 1 << 31


def set_control(node: str, name: str, value: int) -> None:
    with open(node, "rb", buffering=0) as file:
        number, found = 0, b""
        while found.rstrip(b"\0") != name.encode():
            answer = fcntl.ioctl(file, QUERYCTRL, struct.pack("I64x", number | NEXT_CTRL))
            number, found = struct.unpack_from("I4x32s", answer)
        fcntl.ioctl(file, S_CTRL, struct.pack("Ii", number, value))


def set_format(node: str, width: int, height: int, fourcc: bytes, field: int = 0) -> None:
    with open(node, "rb", buffering=0) as file:
        fcntl.ioctl(file, S_FMT, struct.pack("I4xII4sI184x", 1, width, height, fourcc, field))


def main(grab: str) -> None:
    os.chdir(os.environ["GUEST_SHARE"])
    vivid = ["n_devs=2", "node_types=1,1", "multiplanar=1,2"]
    subprocess.run(["modprobe", "vivid", *vivid], check=True)
    for node in ("/dev/video0", "/dev/video1"):
        set_control(node, "OSD Text Mode", 2)  # none, so that every frame is the same
        set_control(node, "Show Square", 1)

    def start(name: str, *args: str) -> subprocess.Popen[bytes]:
        with open(f"{name}.json", "wb") as report:
            return subprocess.Popen([grab, *args, "--json", "-o", f"{name}.out"], stdout=report)

    for name, flips in ("set", 1), ("set-back", 0):
        settings = ["--frame-rate", "10", "--set", f"horizontal_flip={flips}", "--frames", "1"]
        assert start(name, "/dev/video1", *settings).wait() == 0

    for name, (number, options) in RUNS.items():
        node = f"/dev/video{number}"
        if name == "from-rgb":
            set_format(node, 640, 360, b"RGB3")
        assert start(name, node, "--frames", "3", *options.split()).wait() == 0
        if number == 0:  # the format stays set, and read() does not involve gpubuf
            with open(node, "rb", buffering=0) as file:
                Path(f"{name}.raw").write_bytes(file.read(1 << 22))

    socket = Path("/tmp/camera.sock")
    camera = start("sharer", "/dev/video0", "--pixel-format", "YUYV", "--share", str(socket))
    reading = ("--wait-for-writer", "60", "--frames", "3", "--filter", "edges")
    assert start("shared", str(socket), *reading).wait() == 0
    camera.send_signal(signal.SIGINT)
    assert camera.wait() == 130
    assert not socket.exists()

    pause_a_reader(grab, str(socket))

    bayer = [
        "--pixel-format",
        "RG12",
        "--share",
        socket,
        "--wait-for-readers",
        "1",
        "--frames",
        "3",
    ]
    with subprocess.Popen([grab, "/dev/video0", *bayer]) as camera:
        reading = [grab, socket, "--wait-for-writer", "60", "--frames", "1", "--json"]
        Path("bayer.json").write_bytes(subprocess.check_output(reading))
    assert camera.returncode == 0

    with open("/dev/video0", "rb", buffering=0) as file:
        fcntl.ioctl(file, S_INPUT, struct.pack("I", 2))  # S-Video
        fcntl.ioctl(file, S_STD, struct.pack("Q", 0xFF))  # PAL
    for name, height, field in (
        ("interlaced", 576, 4),
        ("sequential", 576, 6),
        ("alternate", 288, 7),
    ):
        set_format("/dev/video0", 720, height, b"GREY", field)
        assert start(name, "/dev/video0", "--frames", "1").wait() == 0

    capture_a_loopback(start)
    cameras = subprocess.check_output([Path(grab).with_name("gpubuf"), "cameras"])
    Path("cameras.txt").write_bytes(cameras)


def capture_a_loopback(start: Callable[..., subprocess.Popen[bytes]]) -> None:
    """Each frame counts up from its number, at an odd size."""
    subprocess.run(["insmod", "v4l2loopback/v4l2loopback.ko", "video_nr=10"], check=True)
    with open("/dev/video10", "r+b", buffering=0) as writer:
        fcntl.ioctl(writer, S_FMT, struct.pack("I4xII4s188x", 2, 321, 181, b"YU12"))
        ramp = bytes(range(256)) * 400
        size = 321 * 181 * 3 // 2
        writer.write(ramp[:size])
        grabber = start("loopback", "/dev/video10", "--frames", "5")
        for number in range(1, 2000):
            writer.write(ramp[number % 256 :][:size])
            time.sleep(0.05)
            if grabber.poll() is not None:
                break
    assert grabber.returncode == 0


def pause_a_reader(grab: str, socket: str) -> None:
    """Leaves top's reports from before the pause, and during it."""

    def top(name: str, condition: Callable[[Any, Any], bool]) -> None:
        command = [Path(grab).with_name("gpubuf"), "top", socket, "--json"]
        for _ in range(60):
            report = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
            (ring,) = json.loads(report)["rings"]
            readers = {one["name"]: one for one in ring["readers"]}
            if {"paused", "healthy"} <= readers.keys() and condition(ring, readers["paused"]):
                Path(f"top-{name}.json").write_bytes(report)
                return
        raise TimeoutError(report)

    sharing = ["--size", "320x180", "--share", socket]
    camera = subprocess.Popen([grab, "/dev/video0", *sharing])
    reading = [grab, socket, "--wait-for-writer", "60", "--json", "--name"]
    paused, healthy = (
        subprocess.Popen([*reading, name], stdout=subprocess.PIPE) for name in ("paused", "healthy")
    )
    top("before", lambda _ring, _paused: True)
    paused.send_signal(signal.SIGSTOP)
    top("during", lambda _ring, paused: paused["skipped"] > 100)
    paused.send_signal(signal.SIGCONT)
    camera.send_signal(signal.SIGINT)
    for name, reader in ("paused", paused), ("healthy", healthy):
        Path(f"{name}.json").write_bytes(reader.communicate()[0])
    camera.wait()


if __name__ == "__main__":
    main(sys.argv[1])

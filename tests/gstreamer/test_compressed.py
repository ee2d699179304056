# SPDX-License-Identifier: MIT
"""The manual's recipes for compressed sources. Their frames are compared with the originals."""

import contextlib
import shlex
import subprocess

import numpy as np
import pytest
from test_pipelines import TIMEOUT, environment, launched, log_of, plugins, recipe, run

import gpubuf

__all__ = ["environment", "plugins"]  # fixtures

WIDTH, HEIGHT, PERIOD = 640, 480, 40
BARS = f"videotestsrc pattern=smpte75 horizontal-speed={WIDTH // PERIOD}"
CAPS = f"video/x-raw,width={WIDTH},height={HEIGHT},framerate=30/1,colorimetry=bt601"

# Debian's bindings are only for Debian's own Python. The sound is the first stream.
RTSP_SERVER = f"""
import gi
gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer
Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "( audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0 "
    "{BARS} is-live=true ! {CAPS},format=I420 ! openh264enc bitrate=8000000 "
    "! rtph264pay name=pay1 )"
)
server = GstRtspServer.RTSPServer(address="192.0.2.3", service="554")
server.get_mount_points().add_factory("/stream", factory)
assert server.attach(None)
print("listening", flush=True)
GLib.MainLoop().run()
"""


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def originals():
    """One period of the moving bars, with a row of bytes for each frame."""
    run(f"{BARS} num-buffers={PERIOD} ! {CAPS},format=I420 ! filesink location=originals")
    return np.fromfile("originals", np.uint8).reshape(PERIOD, -1)


def difference(frame, original):
    """The mean, over every plane. It is above 2 between neighbouring originals."""
    planes = [np.ravel(frame.host.plane(index)) for index in range(frame.format.plane_count)]
    return np.abs(np.concatenate(planes).astype(np.int16) - original).mean()


def check_live(expected):
    """A live source does not wait, so the reader may join at any point of the period."""
    with gpubuf.Reader("camera.ring", wait=TIMEOUT) as reader:
        form = reader.format
        assert (form.fourcc, form.width, form.height) == ("YU12", WIDTH, HEIGHT)
        with reader.next(timeout=TIMEOUT) as first:
            shift = np.argmin([difference(first, one) for one in expected]) - first.sequence
        for _ in range(20):
            with reader.next(timeout=TIMEOUT) as frame:
                assert difference(frame, expected[(frame.sequence + shift) % PERIOD]) < 1


def test_an_mjpeg_webcam():
    (pipeline,) = recipe("An MJPEG webcam")
    expected = originals()
    webcam = f"{BARS} is-live=true ! {CAPS},format=Y42B ! jpegenc"
    with launched(pipeline.replace("v4l2src device=/dev/video0", webcam)):
        check_live(expected)


@pytest.mark.extended
def test_an_mp4_file():
    (pipeline,) = recipe("An mp4 file")
    expected = originals()
    video = f"-f rawvideo -pixel_format yuv420p -video_size {WIDTH}x{HEIGHT} -i originals"
    encode = f"ffmpeg -v error {video} -f lavfi -i sine=duration=1 -c:v libx264 clip.mp4"
    subprocess.run(encode.split(), stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
    with launched(pipeline) as writer, gpubuf.Reader("camera.ring", wait=TIMEOUT) as reader:
        for original in expected:
            with reader.next(timeout=TIMEOUT) as frame:
                assert difference(frame, original) < 1
        assert reader.next(timeout=TIMEOUT) is None
        log_of(writer)


@pytest.mark.extended
def test_an_rtsp_camera():
    """The manual's address is put on the loopback interface of a new network namespace."""
    (pipeline,) = recipe("An RTSP camera")
    expected = originals()
    alone = ["unshare", "--user", "--map-root-user", "--net"]
    script = 'ip link set lo up && ip address add 192.0.2.3/32 dev lo && exec "$@"'
    with started(*alone, "sh", "-c", script, "sh", "/usr/bin/python3", "-c", RTSP_SERVER) as server:
        assert server.stdout.readline() == "listening\n"
        beside = ["nsenter", f"--target={server.pid}", "--user", "--net", "--preserve-credentials"]
        with started(*beside, "gst-launch-1.0", *shlex.split(pipeline)):
            check_live(expected)

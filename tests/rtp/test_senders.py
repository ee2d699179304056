# SPDX-License-Identifier: MIT
"""Real footage, as ffmpeg and GStreamer send it."""

import json
import subprocess

import numpy as np
import pytest
from wire import BUILD, PORT, open_stream, sdp, take, wait_until

pytestmark = pytest.mark.usefixtures("own_network")

SIZE, FRAMES = (176, 100), 6
FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
CODECS = {
    "UYVY": "-pix_fmt uyvy422 -c:v rawvideo",
    "UYVP": "-pix_fmt yuv422p10 -c:v bitpacked",
    "RGB3": "-pix_fmt rgb24 -c:v rawvideo",
    "BGR3": "-pix_fmt bgr24 -c:v rawvideo",
}
FORMATS = pytest.mark.parametrize("fourcc", CODECS)
WAYS = pytest.mark.parametrize(
    ("packet_size", "interlaced"), [(200, False), (1472, False), (8960, False), (1200, True)]
)


@pytest.fixture
def clip(footage):
    """ffmpeg's arguments for the frames."""
    longest = max(footage, key=lambda file: file.read_bytes().count(b"FRAME"))
    return [*FFMPEG, "-i", longest, "-s", "{}x{}".format(*SIZE), "-frames:v", str(FRAMES)]


def raw_frames(clip, fourcc):
    data = subprocess.check_output([*clip, *CODECS[fourcc].split(), "-f", "rawvideo", "-"])
    frames = np.frombuffer(data, np.uint8).reshape(FRAMES, SIZE[1], -1)
    assert len({frame.tobytes() for frame in frames}) == FRAMES
    return frames


def require_frames(camera, command, frames, interlaced):
    reader = camera.reader(keep_damaged=True)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    for frame in frames:
        stored = np.vstack([frame[::2], frame[1::2]]) if interlaced else frame
        assert take(reader)[1:] == (stored.tobytes(), 0)


def paced(clip):
    return [*FFMPEG, "-readrate", "4", *clip[len(FFMPEG) :]]


@FORMATS
@WAYS
def test_from_ffmpeg_with_its_own_sdp_file(clip, tmp_path, fourcc, packet_size, interlaced):
    fields = ["-field_order", "tt" if interlaced else "progressive"]
    to = ["-f", "rtp", f"rtp://127.0.0.1:{PORT}?pkt_size={packet_size}"]
    command = [*paced(clip), *CODECS[fourcc].split(), *fields, *to]
    printed = subprocess.check_output(command, text=True)
    with open_stream(tmp_path, printed, slots=16) as camera:
        assert str(camera.format) == "{}x{} {}".format(*SIZE, fourcc)
        assert (camera.format.field_order != "progressive") == interlaced
        require_frames(camera, command, raw_frames(clip, fourcc), interlaced)


@FORMATS
@WAYS
def test_from_gstreamer(clip, tmp_path, fourcc, packet_size, interlaced):
    frames = raw_frames(clip, fourcc)
    (tmp_path / "raw").write_bytes(frames.tobytes())
    pipeline = (
        f"filesrc location={tmp_path}/raw ! rawvideoparse format={fourcc.rstrip('3').lower()} "
        f"width={SIZE[0]} height={SIZE[1]} framerate=100/1 interlaced={interlaced} "
        f"! rtpvrawpay mtu={packet_size} ! udpsink host=127.0.0.1 port={PORT}"
    )
    text = sdp(fourcc, SIZE, "interlace=true" if interlaced else "")
    with open_stream(tmp_path, text, slots=16) as camera:
        require_frames(camera, ["gst-launch-1.0", *pipeline.split()], frames, interlaced)


@pytest.mark.parametrize("options", [[], ["--band-rows", "8"]])
def test_the_grabber_writes_ten_bit_luma(clip, tmp_path, options):
    (tmp_path / "A.SDP").write_text(sdp("UYVP", SIZE))
    ring = ["--share", tmp_path / "ring", "--interface", "lo", "--frames", "3", "--json"]
    command = [BUILD / "gpubuf-grab", tmp_path / "A.SDP", *ring, *options, "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as grabber:
        wait_until((tmp_path / "ring").exists)
        to = ["-field_order", "progressive", "-f", "rtp", f"rtp://127.0.0.1:{PORT}"]
        sending = [*paced(clip), *CODECS["UYVP"].split(), *to]
        subprocess.run(sending, check=True, stdout=subprocess.DEVNULL)
        assert json.load(grabber.stdout)["damaged"] == 0
    planar = subprocess.check_output([*clip, "-pix_fmt", "yuv422p10", "-f", "rawvideo", "-"])
    lumas = np.frombuffer(planar, np.uint8).reshape(FRAMES, 2, -1)[:, 0]
    written = (tmp_path / "out").read_bytes().split(b"FRAME\n")[1:]
    assert len(written) == 3
    assert set(written) <= {luma.tobytes() for luma in lumas}

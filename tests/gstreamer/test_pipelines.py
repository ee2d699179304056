# SPDX-License-Identifier: MIT
"""The plug-in under gst-launch. elements.cpp has state changes and flushing."""

import contextlib
import itertools
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gpubuf

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")
TIMEOUT = 60
SINK = "gpubufsink path=ring wait-for-readers=1 sync=false"
SOURCE = f"gpubufsrc path=ring wait-for-writer={TIMEOUT}"
FORMATS = {
    "video/x-raw,format=GRAY8": "GREY",
    "video/x-raw,format=GRAY16_LE": "Y16",
    "video/x-raw,format=GRAY16_BE": "Y16-BE",
    "video/x-bayer,format=grbg": "GRBG",
    "video/x-raw,format=RGB": "RGB3",
    "video/x-raw,format=BGRx": "XR24",
    "video/x-raw,format=YUY2": "YUYV",
    "video/x-raw,format=NV12": "NV12",
    "video/x-raw,format=I420": "YU12",
    "video/x-raw,format=P010_10LE": "P010",
    "video/x-raw,format=UYVP": "UYVP",
}


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    """GStreamer would search the whole of the build folder."""
    if not (BUILD / "libgstgpubuf.so").exists():
        pytest.skip("the plug-in was not built: GStreamer's headers are not installed")
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "libgstgpubuf.so").symlink_to(BUILD / "libgstgpubuf.so")
    return folder


@pytest.fixture(autouse=True)
def environment(plugins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GST_PLUGIN_PATH", str(plugins))
    monkeypatch.setenv("GST_REGISTRY", str(plugins / "registry"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD), prepend=":")
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    monkeypatch.setenv("GST_DEBUG", "gpubuf:LOG")
    monkeypatch.setenv("MALLOC_PERTURB_", "255")  # so that padding is zeros in both pipelines
    monkeypatch.setenv("GST_DEBUG_NO_COLOR", "1")


@contextlib.contextmanager
def launched(pipeline):
    command = ["gst-launch-1.0", *shlex.split(pipeline)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def log_of(process, status=0):
    log = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == status, log
    return log


def run(pipeline):
    with launched(pipeline) as process:
        return log_of(process)


def through_a_ring(before, after="filesink location=out"):
    """The frames that the sink, and the source, had to copy."""
    with launched(f"{before} ! {SINK}") as writer, launched(f"{SOURCE} ! {after}") as reader:
        return [log_of(process).count("copied a frame") for process in (reader, writer)][::-1]


def balls(caps, frames=20):
    return f"videotestsrc pattern=ball background-color=0xff3366cc num-buffers={frames} ! {caps}"


def publish(ring, value, **options):
    with ring.acquire(TIMEOUT) as slot:
        np.asarray(slot.host)[:] = value
        slot.publish(**options)


@contextlib.contextmanager
def shared_ring(form, **options):
    with gpubuf.Ring(form, 8, **options) as ring:
        ring.share("ring")
        ring.wait_for_readers(1, TIMEOUT)
        yield ring


@pytest.mark.parametrize("size", ["width=320,height=240", "width=333,height=211"])
@pytest.mark.parametrize("caps", FORMATS)
def test_the_same_bytes_as_a_direct_pipeline_with_no_copy(caps, size):
    run(f"{balls(f'{caps},{size}')} ! filesink location=direct")
    assert through_a_ring(balls(f"{caps},{size}")) == [0, 0]
    assert Path("out").read_bytes() == Path("direct").read_bytes()


@pytest.mark.parametrize(
    ("between", "in_place"),
    [
        ("identity drop-allocation=true", 0),
        ("queue", 20),
        ("queue ! videorate ! video/x-raw,framerate=90/1 ! queue", 20),
        ("videocrop left=3 top=2 right=7", 20),
    ],
)
def test_the_sink_copies_only_what_is_not_in_a_fresh_slot(between, in_place):
    before = f"{balls('video/x-raw,format=NV12,framerate=30/1')} ! {between}"
    frames = run(f"-v {before} ! identity silent=false ! filesink location=direct").count("chain")
    assert through_a_ring(before)[0] == frames - in_place
    assert Path("out").read_bytes() == Path("direct").read_bytes()


@pytest.mark.parametrize(("caps", "fourcc"), FORMATS.items())
def test_the_rings_format_follows_the_caps(caps, fourcc):
    with launched(f"{balls(caps + ',width=321,height=240,framerate=25/1', 3)} ! {SINK}") as writer:
        reader = gpubuf.Reader("ring", wait=TIMEOUT)
        form, stamps = reader.format, [frame.timestamp_ns for frame in reader]
        log_of(writer)
    assert (form.fourcc, form.width, form.height, form.frame_rate) == (fourcc, 321, 240, (25, 1))
    assert form.planes[0].pitch % 4 == 0
    assert list(np.diff(stamps)) == [40_000_000] * 2
    assert abs(stamps[0] - time.monotonic_ns()) < TIMEOUT * 10**9


def test_colour_and_fields_survive():
    caps = "colorimetry=bt709,interlace-mode=interleaved,field-order=bottom-field-first"
    with launched(f"{balls('video/x-raw,format=I420,' + caps, 1)} ! {SINK}") as writer:
        form = next(gpubuf.Reader("ring", wait=TIMEOUT)).format
        log_of(writer)
    assert (form.encoding, form.range, form.field_order) == ("bt709", "limited", "bottom_first")
    with launched(f"{SOURCE} ! video/x-raw,{caps} ! fakesink") as reader:
        with shared_ring(form) as ring:
            publish(ring, 1)
        log_of(reader)


@pytest.mark.parametrize(
    ("after", "copies"),
    [
        ("identity", 1),
        ("videoconvert ! video/x-raw,format=BGR ! videoconvert ! video/x-raw,format=RGB", 0),
    ],
)
def test_a_pitch_of_the_rings_own_goes_as_video_meta_or_is_copied_away(after, copies):
    form = gpubuf.Format("RGB3", 5, 4, pitch=21)
    rows = np.arange(84, dtype=np.uint8).reshape(4, 21)
    with launched(f"{SOURCE} ! {after} ! filesink location=out") as reader:
        with shared_ring(form) as ring:
            publish(ring, rows.ravel())
        assert log_of(reader).count("copied a frame") == copies
    assert np.array_equal(np.fromfile("out", np.uint8).reshape(4, 16)[:, :15], rows[:, :15])


def test_an_element_that_holds_more_buffers_than_there_are_slots():
    run(f"{balls('video/x-raw,format=GRAY8', 40)} ! filesink location=direct")
    after = "queue min-threshold-buffers=30 max-size-time=0 ! filesink location=out"
    assert through_a_ring(balls("video/x-raw,format=GRAY8", 40), after)[1] >= 24
    assert Path("out").read_bytes() == Path("direct").read_bytes()


def test_gaps_damage_and_timestamps():
    with launched(f"-v {SOURCE} ! fakesink silent=false") as reader:
        with shared_ring(gpubuf.Format("GREY", 8, 8, frame_rate=50)) as ring:
            publish(ring, 0, timestamp_ns=10**6)
            publish(ring, 0, timestamp_ns=21 * 10**6, damaged=True)
            publish(ring, 0, timestamp_ns=81 * 10**6, lost_at_source=2)
            publish(ring, 0, timestamp_ns=0)
        log = log_of(reader)
    pattern = r"pts: 0:00:([\d.]+), duration: 0:00:00.020.*offset: (\d+),.*flags: \d+ ([a-z -]*)"
    times, offsets, flags = zip(*re.findall(pattern, log), strict=True)
    assert np.allclose(np.diff(np.array(times, float))[:2], [0.02, 0.06], atol=1e-9)
    assert float(times[3]) > float(times[2])
    assert offsets == ("0", "1", "4", "5")
    marks = [set(words.split()) - {"tag-memory"} for words in flags]
    assert marks == [{"discont"}, {"corrupted"}, {"discont"}, set()]


def test_a_dead_writer_is_an_error_after_its_frames():
    with launched(f"{SOURCE} ! filesink location=out buffer-mode=unbuffered") as reader:
        with launched(f"{balls('video/x-raw,format=GRAY8,width=8,height=8', -1)} ! {SINK}"):
            while not Path("out").exists() or not Path("out").stat().st_size:
                time.sleep(0.01)
        assert "writer has died" in log_of(reader, 1)


def test_reconnecting_follows_new_caps():
    parts = [
        balls(f"video/x-raw,format=GRAY8,width={w},height=8", 3) + " ! joined." for w in (8, 16)
    ]
    with launched(f"concat name=joined ! {SINK} {' '.join(parts)}") as writer:
        run(f"{SOURCE} reconnect=true ! filesink location=out")
        log_of(writer)
    assert Path("out").stat().st_size == 3 * 64 + 3 * 128


@pytest.mark.parametrize("live", [True, False])
def test_only_a_live_pipeline_goes_on_past_a_stuck_reader(live):
    caps = "video/x-raw,format=GRAY8,width=8,height=8,framerate=200/1"
    sink = SINK.replace("=1", "=2")
    with launched(f"videotestsrc is-live={live} ! {caps} ! queue ! {sink}"):
        stuck, other = (gpubuf.Reader("ring", wait=TIMEOUT) for _ in range(2))
        with contextlib.nullcontext() if live else pytest.raises(gpubuf.Timeout):
            for _ in range(40):
                other.next(timeout=TIMEOUT if live else 0.3)
        assert (stuck.stats().dropped > 0) == live


def test_the_stall_timeout_and_the_latest_mode():
    with launched(
        f"{balls('video/x-raw', 100)} ! {SINK.replace('=1', '=2')} stall-timeout=0.1"
    ) as writer:
        stuck = gpubuf.Reader("ring", wait=TIMEOUT)
        slow = run(f"-v {SOURCE} mode=latest ! identity sleep-time=200000 ! fakesink silent=false")
        log_of(writer)
    assert stuck.stats().dropped > 80
    assert "offset: 99," in slow
    assert slow.count("chain") < 50


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("gpubufsrc ! fakesink", "set the path property"),
        ("videotestsrc ! gpubufsink", "set the path property"),
        ("gpubufsrc path=absent ! fakesink", "no writer is running"),
        ("gpubufsrc path=absent wait-for-writer=0.1 ! fakesink", "absent"),
        ("videotestsrc ! gpubufsink path=absent/ring", "cannot share the ring"),
        (
            "fakesrc sizetype=2 sizemax=9 ! "
            "video/x-raw,format=GRAY8,width=8,height=8,framerate=1/1 ! gpubufsink path=ring",
            "too short",
        ),
    ],
)
def test_errors_name_their_cause(pipeline, cause):
    with launched(pipeline) as process:
        assert cause in process.communicate(timeout=TIMEOUT)[0]
        assert process.returncode in (1, 255)


def test_a_property_out_of_its_range_keeps_its_default(monkeypatch):
    monkeypatch.delenv("G_DEBUG")
    assert "out of range" in run("videotestsrc num-buffers=3 ! gpubufsink path=ring slots=2")


def test_a_pipeline_that_fails_upstream_is_no_normal_end():
    with launched(f"videotestsrc ! identity error-after=3 ! {SINK}") as writer:
        reader = gpubuf.Reader("ring", wait=TIMEOUT)
        with pytest.raises(gpubuf.Error, match="the pipeline failed"):
            for _ in reader:
                pass
        log_of(writer, 1)


@pytest.mark.parametrize(
    ("keeper", "slots"), [("queue min-threshold-buffers=12", 8), ("videorate", 3)]
)
def test_upstream_may_keep_more_buffers_than_the_ring_has(keeper, slots):
    before = f"{balls('video/x-raw,format=GRAY8,framerate=30/1')} ! {keeper}"
    run(f"{before} ! filesink location=direct")
    with launched(f"{before} ! {SINK} slots={slots}") as writer:
        pixels = b"".join(bytes(frame.host) for frame in gpubuf.Reader("ring", wait=TIMEOUT))
        log_of(writer)
    assert pixels == Path("direct").read_bytes()


def test_both_ends_may_keep_buffers():
    before = f"{balls('video/x-raw,format=GRAY8', 40)} ! queue min-threshold-buffers=10"
    run(f"{before} ! filesink location=direct")
    through_a_ring(before, "queue min-threshold-buffers=4 ! filesink location=out")
    assert Path("out").read_bytes() == Path("direct").read_bytes()


def test_slow_viewers_hold_one_slot_each():
    viewer = f"{SOURCE} mode=latest ! queue ! identity sleep-time=900000 ! fakesink sync=false"
    with launched(viewer), launched(viewer), shared_ring(gpubuf.Format("GREY", 8, 8)) as ring:
        ring.wait_for_readers(2, TIMEOUT)
        for _ in range(40):
            ring.acquire(0).publish()
            time.sleep(0.005)
        assert all(reader.held <= 2 for reader in ring.readers())  # one may be being copied


def test_the_source_declares_the_age_of_its_frames(monkeypatch):
    monkeypatch.setenv("GST_DEBUG", "bin:INFO,pipeline:INFO")
    with launched(f"{SOURCE} ! fakesink sync=true") as reader:
        with shared_ring(gpubuf.Format("GREY", 8, 8, frame_rate=(30, 1))) as ring:
            time.sleep(0.5)
            for _ in range(5):
                publish(ring, 0, timestamp_ns=time.monotonic_ns() - 300_000_000)
                time.sleep(0.1)
        latencies = re.findall(r"configured latency of 0:00:([\d.]+)", log_of(reader))
    assert float(latencies[-1]) >= 0.3


@pytest.mark.parametrize(
    ("fourcc", "order", "given", "expected"),
    [
        ("Y10", "progressive", [0, 1023, 512], [0, 65535, 32800]),
        ("Y14", "progressive", [0, 16383, 1], [0, 65535, 4]),
        ("Y16", "sequential_top_first", [0, 2, 1], [0, 1, 2]),
        ("Y16", "sequential_bottom_first", [1, 0, 2], [0, 1, 2]),
    ],
)
def test_what_gstreamer_has_no_caps_for_is_converted(fourcc, order, given, expected):
    with launched(f"{SOURCE} ! filesink location=out") as reader:
        form = gpubuf.Format(fourcc, 2, 3, field_order=order)
        with shared_ring(form) as ring, ring.acquire() as slot:
            np.asarray(slot.host.plane(0)).T[:] = given
            slot.publish()
        log_of(reader)
    assert list(np.fromfile("out", "<u2")[::2]) == expected


def test_what_a_ring_cannot_say_is_converted_upstream_or_refused():
    wide = balls("video/x-raw,format=I420,width=64,height=48,pixel-aspect-ratio=2/1", 1)
    with launched(f"{wide} ! videoscale ! {SINK}") as writer:
        form = next(gpubuf.Reader("ring", wait=TIMEOUT)).format
        log_of(writer)
    assert form.width * 48 == form.height * 128
    # gst-launch-1.0 1.22 waits for ever if an error comes before its main loop has started.
    raw = "fakesrc ! identity sleep-time=500000 ! video/x-raw,format=I420,width=8,height=8"
    for caps, cause in ("colorimetry=bt2100-pq", "HDR"), ("interlace-mode=mixed", "deinterlace"):
        with launched(f"{raw},framerate=1/1,{caps} ! {SINK}") as writer:
            assert cause in writer.communicate(timeout=TIMEOUT)[0]


@pytest.mark.extended
def test_a_field_order_that_only_the_buffers_have_is_kept():
    before = "interlace top-field-first=true field-pattern=2:2 ! capssetter replace=true"
    caps = "video/x-raw,format=I420,width=320,height=240,framerate=30/1"
    with launched(
        f"{balls(caps, 2)} ! {before} caps={caps},interlace-mode=interleaved ! {SINK}"
    ) as writer:
        assert next(gpubuf.Reader("ring", wait=TIMEOUT)).format.field_order == "top_first"
        log_of(writer)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_exceptions_work_in_any_order_of_loading(order, monkeypatch):
    """GStreamer brings libunwind, which replaces the unwinder for whatever is loaded after it."""
    monkeypatch.setenv("LD_BIND_NOW", "1")
    loads = [
        "ctypes.CDLL('libstdc++.so.6')",
        "gst = ctypes.CDLL('libgstreamer-1.0.so.0', ctypes.RTLD_GLOBAL)",
        f"import gpubuf; shared = ctypes.CDLL('{BUILD}/libgpubuf.so.1')",
    ]
    script = "import contextlib, ctypes\n" + "\n".join(loads[step] for step in order)
    script += """
assert shared.gpubuf_reader_connect(b"none", None, ctypes.byref(ctypes.c_void_p())) < 0
with contextlib.suppress(gpubuf.Error): gpubuf.Reader("none")
gst.gst_init(None, None)
gst.gst_parse_launch.restype = ctypes.c_void_p
pipeline = ctypes.c_void_p(gst.gst_parse_launch(b"gpubufsrc path=none ! fakesink", None))
assert gst.gst_element_set_state(pipeline, 3) == 0  # PAUSED fails
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=TIMEOUT)


def test_a_format_with_no_caps_is_named():
    with (
        launched(f"{SOURCE} ! fakesink") as reader,
        shared_ring(gpubuf.Format("pRCC", 8, 8)) as ring,
    ):
        publish(ring, 0)
        assert "pRCC" in log_of(reader, 1)


def recipe(heading):
    """The commands under a heading of the manual, with no gst-launch before them."""
    text = (REPO / "docs/gstreamer.md").read_text().partition(f"# {heading}\n")[2]
    lines = text.partition("```sh\n")[2].partition("```")[0].replace("\\\n", "").splitlines()
    return [line.removeprefix("gst-launch-1.0 ") for line in lines if line.startswith("gst-launch")]


@pytest.mark.extended
def test_the_viewing_and_encoding_recipes():
    view, bayer = (one.replace("autovideosink", "fakesink") for one in recipe("Viewing"))
    for pipeline, caps in [
        (view, "video/x-raw,format=YUY2"),
        (bayer, "video/x-bayer"),
        (*recipe("Encoding"), "video/x-raw,format=YUY2"),
    ]:
        with launched(f"{balls(caps, 60)} ! {SINK}") as writer:
            run(pipeline.replace("gpubufsrc path=camera.ring", SOURCE))
            log_of(writer)
    count = "ffprobe -v error -count_frames -show_entries stream=nb_read_frames -of csv camera.mkv"
    assert subprocess.check_output(count.split()).strip() == b"stream,60"


@pytest.mark.extended
def test_opencvs_video_capture_reads_a_ring():
    command = [BUILD / "examples/opencv-capture", "ring"]
    with gpubuf.Ring(gpubuf.Format("RGB3", 5, 4), 8) as ring:
        ring.share("ring")
        capture = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        ring.wait_for_readers(1, TIMEOUT)
        for number in range(3):
            publish(ring, np.tile([10, 20, number], 20))
            assert capture.stdout.readline() == f"5x4, mean BGR {number} 20 10\n"
    assert capture.wait(TIMEOUT) == 0

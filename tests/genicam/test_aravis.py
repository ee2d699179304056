# SPDX-License-Identifier: MIT
"""genicam: on Aravis's own GigE Vision camera."""

import ctypes
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from fake_camera import BUILD, SOURCE, has_the_pattern, number_and_clock, raises, run

import gpubuf

SMALL = {"width": 256, "height": 128, "frame_rate": 100}
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def take(reader, count):
    """Each frame is closed before the next is taken."""
    for _ in range(count):
        with reader.next(timeout=30) as frame:
            yield frame


def test_frames_have_the_pattern_their_numbers_and_both_clocks(fake):
    began = time.monotonic_ns()
    with gpubuf.Camera(SOURCE, **SMALL) as camera:
        assert (str(camera.format), camera.format.frame_rate) == ("256x128 GREY", (100, 1))
        seen = []
        for frame in take(camera.reader(), 30):
            assert has_the_pattern(frame)
            assert began < frame.timestamp_ns < time.monotonic_ns()
            lost = frame.dropped + frame.lost_at_source + frame.lost_to_stall
            seen.append((*number_and_clock(frame), frame.timestamp_ns, lost))
    numbers, clocks, stamps, lost = np.array(seen).T
    assert np.array_equal(np.diff(numbers) % 65535, lost[1:] + 1)
    for times in clocks, stamps:
        assert np.median(np.diff(times)) == pytest.approx(10e6, rel=0.5)


# The fake camera never resends a packet, so large frames need cores that no other suite is using.
@pytest.mark.parametrize(
    ("count", "side"), [(30, 256), pytest.param(500, 2048, marks=pytest.mark.extended)]
)
def test_the_grabber_needs_no_capability_and_no_tuning(fake, tmp_path, count, side):
    if int(Path("/proc/sys/net/core/rmem_max").read_text()) < 4 << 20:
        side = 256
    options = f"genicam: --size {side}x{side} --frame-rate 12.5 --frames {count} --json".split()
    command = [BUILD / "gpubuf-grab", *options, "--share", tmp_path / "ring"]
    with subprocess.Popen([*NO_CAPABILITIES, *command], stdout=subprocess.PIPE) as grabber:
        reader = gpubuf.Reader(tmp_path / "ring", wait=30, keep_damaged=True)
        good = [not frame.damaged and has_the_pattern(frame) for frame in reader]
        summary = json.load(grabber.stdout)
    assert (summary["frames"], summary["damaged"], summary["lost_at_source"]) == (count, 0, 0)
    assert all(good)
    assert len(good) > count - 10


def test_with_lost_packets_no_wrong_frame_passes_as_good(fake):
    fake.restart("--gvsp-lost-ratio", "1")
    with gpubuf.Camera(SOURCE, width=1024, height=512, frame_rate=100, slots=32) as camera:
        reader = camera.reader(keep_damaged=True)
        verdicts = [(frame.damaged, has_the_pattern(frame)) for frame in take(reader, 200)]
    assert {(True, False), (False, True)} <= set(verdicts)
    assert (False, False) not in verdicts


def test_frames_that_are_lost_whole_are_counted(fake):
    fake.restart("--gvsp-lost-ratio", "500")  # of three packets in each
    with gpubuf.Camera(SOURCE, width=16, height=16, frame_rate=200, slots=64) as camera:
        frames = [
            (number_and_clock(frame)[0], frame.lost_at_source, frame.dropped + frame.lost_to_stall)
            for frame in take(camera.reader(), 15)
        ]
    numbers, at_source, others = np.array(frames).T
    assert np.array_equal(np.diff(numbers) % 65535, (at_source + others)[1:] + 1)
    assert at_source.any()


def test_features_of_each_kind(fake):
    with gpubuf.Camera(SOURCE, **SMALL, fourcc="BayerRG8", controls={"OffsetX": 32}) as camera:
        assert camera.format.fourcc == "RGGB"
        controls = {control.name: control for control in camera.controls()}
        assert (controls["SensorWidth"].readonly, controls["Width"].maximum) == (True, 2048)
        camera.set_control("ExposureTimeAbs", 2500)
        camera.set_control("TestBoolean", True)
        camera.set_control("TriggerSource", "Software")
        names = "OffsetX ExposureTimeAbs TestBoolean TriggerSource DeviceVendorName"
        values = [camera.get_control(name) for name in names.split()]
        assert values == [32, 2500.0, True, "Software", "Aravis"]
        for name, value, code, cause in [
            ("Exposure", 1, "UNSUPPORTED", 'no control named "Exposure"'),
            ("ExposureTimeAbs", 1e9, "INVALID", "its range is 10 to"),
            ("TriggerSource", "Line9", "INVALID", "its values are .*Line0"),
            ("SensorWidth", 1, "PERMISSION", "read-only"),
            ("Width", 64, "BUSY", "when you open the camera"),
        ]:
            with raises(code, cause):
                camera.set_control(name, value)
        assert camera.reader().next(timeout=30) is not None


def test_a_trigger_may_take_any_time(fake):
    controls = {"TriggerSource": "Software", "TriggerMode": "On"}
    with gpubuf.Camera(SOURCE, **SMALL, controls=controls) as camera:
        reader = camera.reader()
        for pause in 2.5, 0.1:
            with pytest.raises(gpubuf.Timeout):
                reader.next(timeout=pause)
            camera.set_control("TriggerSoftware", 1)
            assert has_the_pattern(reader.next(timeout=30))


def test_restoring_sets_the_mode_back(fake):
    before = str(gpubuf.Camera(SOURCE).format)
    assert str(gpubuf.Camera(SOURCE, width=64, fourcc="RGB8", restore=True).format) != before
    assert str(gpubuf.Camera(SOURCE).format) == before


def test_a_camera_is_found_by_its_serial_and_is_listed(fake):
    assert gpubuf.Camera("genicam:GV01").get_control("DeviceID") == "GV01"
    (found,) = (
        one
        for one in json.loads(run("gpubuf", "cameras", "--json").stdout)["cameras"]
        if one["driver"] == "genicam"
    )
    assert (found["path"], found["name"]) == ("genicam:Aravis-Fake-GV01", "Aravis Fake")


def test_errors_in_opening_name_their_cause(fake):
    for options, code, cause in [
        ({"fourcc": "Mono12p"}, "UNSUPPORTED", "no pixel format .* only .*Mono16"),
        ({"controls": {"Gamma": 1}}, "UNSUPPORTED", 'no control named "Gamma"'),
        ({"controls": {"Width": 9999}}, "INVALID", "its range is 1 to 2048"),
        ({"controls": {"Width": "wide"}}, "INVALID", "must be an integer"),
    ]:
        with raises(code, cause):
            gpubuf.Camera(SOURCE, **options)
    with gpubuf.Camera(SOURCE, **SMALL) as camera:
        assert "another program controls" in run("gpubuf-grab", SOURCE).stderr
        assert has_the_pattern(camera.reader().next(timeout=30))
    fake.kill()
    with raises("NO_DEVICE", "no GigE Vision or USB3 Vision camera answers"):
        gpubuf.Camera("genicam:")


def test_without_aravis_the_error_names_its_package(tmp_path):
    (tmp_path / "libaravis-0.8.so.0").write_text("not a library")
    hidden = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert "install the package libaravis-0.8-0" in run("gpubuf-grab", SOURCE, env=hidden).stderr
    assert run("gpubuf-grab", "pattern:8x8", env=hidden).returncode == 0


def test_a_low_limit_on_the_sockets_buffer_is_named(fake, tmp_path):
    (tmp_path / "limit").write_text("212992\n")
    script = f'mount --bind {tmp_path}/limit /proc/sys/net/core/rmem_max && exec "$@"'
    lowered = ["unshare", "--mount", "sh", "-c", script, "sh", *NO_CAPABILITIES]
    for command in ["gpubuf-grab", SOURCE, "--frames", "1"], ["gpubuf", "doctor"]:
        arguments = [*lowered, BUILD / command[0], *command[1:]]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert "sysctl net.core.rmem_max=" in done.stdout + done.stderr


def resources():
    class Heap(ctypes.Structure):
        _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    counts = [len(list(Path("/proc/self", name).iterdir())) for name in ("fd", "task")]
    return [*counts, Path("/proc/self/maps").read_text().count("gpubuf:")], mallinfo().field7


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.extended)])
def test_a_reader_outlives_its_cameras_and_nothing_leaks(fake, tmp_path, kills):
    reader, used = None, []
    for _ in range(kills + 1):
        with gpubuf.Camera(SOURCE, **SMALL) as camera:
            camera.share(tmp_path / "ring")
            reader = reader or gpubuf.Reader(tmp_path / "ring", reconnect=True, mode="latest")
            while (frame := reader.next(timeout=30)).epoch < len(used):
                frame.close()
            assert has_the_pattern(frame)
            frame.close()
            used.append(resources())
            fake.restart()
            with raises("NO_DEVICE", "unplugged, or has restarted"):
                for _ in camera.reader():
                    pass
    (counts, heap), (last_counts, last_heap) = used[1], used[-1]
    assert last_counts == counts
    assert last_heap - heap < 100_000

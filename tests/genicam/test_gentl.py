# SPDX-License-Identifier: MIT
"""gentl: on MVTec's simulator, whose cameras show a ball of their own colour."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fake_camera import BUILD, number_and_clock, raises, run

import gpubuf


def test_two_cameras_of_one_producer_fill_their_slots(viky):
    options = {"fourcc": "RGBa8", "width": 320, "height": 240, "frame_rate": 50}
    with (
        gpubuf.Camera(f"gentl:{viky}#VikyTL_DEV_red", **options) as red,
        gpubuf.Camera(f"gentl:{viky}#2", **options) as blue,
    ):
        for camera, channel in (red, 0), (blue, 2):
            assert str(camera.format) == "320x240 AB24"
            reader, numbers, pictures = camera.reader(), [], set()
            for _ in range(12):
                with reader.next(timeout=30) as frame:
                    pixels = np.array(frame.host.plane(0))
                    numbers.append(number_and_clock(frame)[0])
                assert pixels[..., :3].sum((0, 1)).argmax() == channel
                pictures.add(pixels.tobytes())
            assert numbers == sorted(set(numbers))
            assert len(pictures) > 1


def test_features_can_be_set(viky):
    areas = []
    for size in 10, 30:
        controls = {"BouncingBallSize": size}
        with gpubuf.Camera(f"gentl:{viky}", fourcc="Mono8", controls=controls) as camera:
            assert camera.get_control("BouncingBallSize") == size
            pixels = np.array(camera.reader().next(timeout=30).host.plane(0))
            areas.append((pixels != np.median(pixels)).sum())
            assert "AcquisitionStart" in [control.name for control in camera.controls()]
            camera.set_control("ComponentSelector", "Range")
            assert camera.get_control("ComponentSelector") == "Range"
            with raises("INVALID", "its range is"):
                camera.set_control("BouncingBallSize", 10**6)
            for name, value in ("Width", 128), ("TLParamsLocked", 0):
                with raises("BUSY", "when you open the camera"):
                    camera.set_control(name, value)
    assert areas[1] > 2 * areas[0]


def test_a_container_is_not_taken_for_a_picture(viky):
    with (
        gpubuf.Camera(f"gentl:{viky}", controls={"GenDCStreamingMode": "On"}) as camera,
        raises("UNSUPPORTED", "does not send plain images"),
    ):
        camera.reader().next(timeout=30)


def test_threads_open_cameras_at_once(viky):
    def sizes(number):
        source = f"gentl:{viky}#{number}"
        return {gpubuf.Camera(source, width=100, frame_rate=200).format.width for _ in range(15)}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(sizes, range(3))) == [{100}] * 3


def test_installed_producers_are_found(viky, tmp_path):
    folder = tmp_path / "a #1 folder.cti"
    folder.mkdir()
    shutil.copy(viky, folder)
    installed = {**os.environ, "GENICAM_GENTL64_PATH": f"/nowhere::{folder}:{folder}/"}
    listed = json.loads(run("gpubuf", "cameras", "--json", env=installed).stdout)["cameras"]
    sources = [one["path"] for one in listed if one["driver"] == "gentl"]
    assert len(sources) == 3
    for source in "gentl:", "gentl:viky.cti", sources[2]:
        options = ["--frames", "3", "--set", "Width=128", "--set", "PixelFormat=Mono8", "--json"]
        done = run("gpubuf-grab", source, *options, env=installed)
        assert [json.loads(done.stdout)[key] for key in ("frames", "width")] == [3, 128], (
            done.stderr
        )


def test_errors_in_opening_name_their_cause(viky, tmp_path):
    (tmp_path / "text.cti").write_text("not a library" * 10)
    shutil.copy(BUILD / "libgpubuf.so", tmp_path / "other.cti")
    for source, code, cause in [
        (tmp_path / "none.cti", "NO_DEVICE", "there is no GenTL producer"),
        (tmp_path / "text.cti", "UNSUPPORTED", "not a GenTL producer.*ELF"),
        (tmp_path / "other.cti", "UNSUPPORTED", "not a GenTL producer.*no GCInitLib"),
        (f"{viky}#pink", "NO_DEVICE", 'no such camera, only "VikyTL_DEV_red"'),
    ]:
        with raises(code, cause):
            gpubuf.Camera(f"gentl:{source}")
    with gpubuf.Camera(f"gentl:{viky}"), raises("BUSY", "in use"):
        gpubuf.Camera(f"gentl:{viky}")

# SPDX-License-Identifier: MIT
"""The grabber on the real module's memory, from files and from the vivid driver."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from grabber import BUILD, CPU_EDGES, GRAB, REPO, grab, summary
from video import assert_frames, decode, sobel

pytestmark = pytest.mark.guest

# No --backend: the module must be what a user gets unasked.
SCRIPT = """
for clip in "$GUEST_SHARE"/*.y4m; do
    "$0" "$clip" --filter edges --json -o "$clip.edges" >"$clip.json" || exit
done
"$1" -S tests/grab/in_guest.py "$0" || exit
ip link set lo up
arv-fake-gv-camera-0.8 -i 127.0.0.1 >/dev/null 2>&1 &
for try in 1 2 3 4 5; do # the camera is slow to start here
    "$0" genicam:127.0.0.1 --size 64x48 --frame-rate 10 --frames 10 --json --force \\
        -o "$GUEST_SHARE/aravis.out" >"$GUEST_SHARE/aravis.json" && break
done
kill $!
"""


def build_v4l2loopback(folder: Path) -> None:
    source, kernel = (
        subprocess.check_output([REPO / "scripts/fetch-kernel", name], text=True).strip()
        for name in ("v4l2loopback", "6.12")
    )
    shutil.copytree(source, folder)
    options = [
        f"M={folder}",
        "CC=gcc",
        "KCFLAGS=-w -Dstrlcpy=strscpy",
        "CONFIG_DEBUG_INFO_BTF_MODULES=",
    ]
    subprocess.run(["make", "-C", f"{kernel}/headers", *options, "modules"], check=True)


@pytest.fixture(scope="module")
def results(footage: list[Path], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One boot for every test."""
    folder = tmp_path_factory.mktemp("guest")
    for clip in footage:
        shutil.copy(clip, folder)
    build_v4l2loopback(folder / "v4l2loopback")
    guest = ["env", f"BUILD={BUILD}", str(REPO / "scripts/guest"), "--share", str(folder)]
    subprocess.run([*guest, "--", "sh", "-c", SCRIPT, GRAB, sys.executable], check=True)
    return folder


def test_aravis_fills_the_modules_memory(results: Path) -> None:
    report = summary((results / "aravis.json").read_bytes())
    assert (report["backend"], report["frames"], report["damaged"]) == ("module", 10, 0)
    luma = decode((results / "aravis.out").read_bytes()).luma
    ramp = np.indices((48, 64)).sum(0) + luma[:, :1, :1].astype(int)
    assert np.array_equal(luma, ramp % 255)
    assert len(set(luma[:, 0, 0])) == 10


def test_a_v4l2_camera_takes_a_rate_and_settings(results: Path) -> None:
    header = (results / "set.out").read_bytes().partition(b"\n")[0]
    assert b" F10:1 " in header
    flipped, plain = (
        decode((results / f"{name}.out").read_bytes()).luma[0, -8:] for name in ("set", "set-back")
    )
    assert np.mean(flipped[:, ::-1] == plain) > 0.95  # vivid's mirror is not exact at a bar's edge
    assert np.mean(flipped == plain) < 0.05


def test_real_footage_on_the_module(footage: list[Path], results: Path) -> None:
    for clip in footage:
        report = summary((results / f"{clip.name}.json").read_bytes())
        assert (report["backend"], report["contiguous"]) == ("module", True)
        edges = (results / f"{clip.name}.edges").read_bytes()
        assert_frames(edges, sobel(decode(clip.read_bytes()).luma))
        assert edges == grab(clip, *CPU_EDGES, "-o", "-").stdout


@pytest.mark.parametrize(
    ("name", "reference", "fourcc", "transport", "height"),
    [
        ("default", "default", "YUYV", "dmabuf", 360),
        ("uyvy", "uyvy", "UYVY", "userptr", 720),
        ("grey", "grey", "GREY", "dmabuf", 360),
        ("nv12", "nv12", "NV12", "dmabuf", 360),
        ("nm12", "nv12", "NM12", "dmabuf", 360),
        ("from-rgb", "grey", "GREY", "dmabuf", 360),
        ("mmap", "nv12", "NV12", "mmap", 360),
        ("shared", "default", "YUYV", None, 360),
    ],
)
def test_vivid(
    results: Path, name: str, reference: str, fourcc: str, transport: str | None, height: int
) -> None:
    """The reference is the same picture, taken from the driver with read()."""
    report = summary((results / f"{name}.json").read_bytes())
    assert (report["backend"], report["damaged"]) == ("module", 0)
    assert (report["pixel_format"], report["transport"]) == (fourcc, transport)

    raw = np.fromfile(results / f"{reference}.raw", np.uint8)
    raw = {"YUYV": raw[::2], "UYVY": raw[1::2]}.get(fourcc, raw)
    width = height * 16 // 9
    luma = np.tile(raw[: width * height].reshape(height, width), (3, 1, 1))
    assert len(np.unique(luma)) >= 8  # the colour bars
    expected = sobel(luma) if report["filter"] == "edges" else luma
    assert_frames((results / f"{name}.out").read_bytes(), expected)


def test_a_paused_reader_costs_the_others_nothing(results: Path) -> None:
    before, during = (
        summary((results / f"top-{name}.json").read_bytes())["rings"][0]
        for name in ("before", "during")
    )
    assert not any(one["stalling"] for one in during["readers"])
    assert during["lost_to_stall"] == before["lost_to_stall"]

    paused, healthy = (
        summary((results / f"{name}.json").read_bytes()) for name in ("paused", "healthy")
    )
    assert (healthy["skipped"], healthy["end"], paused["end"]) == (0, "complete", "complete")
    assert paused["skipped"] > 100


def header_and_samples(results: Path, name: str) -> tuple[list[str], bytes]:
    header, _, first, *_ = (results / f"{name}.out").read_bytes().split(b"\n", 2)
    return header.decode().split(), first


def test_a_format_with_no_luma_is_put_back(results: Path) -> None:
    assert (results / "from-rgb.raw").stat().st_size == 640 * 360 * 3


@pytest.mark.parametrize(
    ("name", "reference", "tag"),
    [("y10", "y10", "Cmono10"), ("y16-kept", "y16", "Cmono16"), ("y16-be", "y16", "Cmono16")],
)
def test_deep_luma_keeps_its_depth(results: Path, name: str, reference: str, tag: str) -> None:
    tags, samples = header_and_samples(results, name)
    assert tag in tags
    assert samples[: 640 * 360 * 2] == (results / f"{reference}.raw").read_bytes()


def test_any_format_is_shared(results: Path) -> None:
    report = summary((results / "bayer.json").read_bytes())
    assert (report["pixel_format"], report["frames"], report["width"]) == ("RG12", 1, 320)


def test_colour_and_fields_are_in_the_header(results: Path) -> None:
    expected = {
        "default": {"Ip", "XCOLORRANGE=LIMITED", "XCOLORMATRIX=BT601"},
        "interlaced": {"H576", "F25:1", "It", "XCOLORRANGE=FULL"},
        "sequential": {"H576", "Ib"},
        "alternate": {"H288", "F50:1", "Ip"},
    }
    for name, tags in expected.items():
        assert tags <= set(header_and_samples(results, name)[0])
    woven, whole = (header_and_samples(results, name)[1] for name in ("sequential", "interlaced"))
    assert woven[720:] == whole[720:]  # the first row starts with noise


def test_v4l2loopback(results: Path) -> None:
    report = summary((results / "loopback.json").read_bytes())
    assert (report["transport"], report["frames"], report["damaged"]) == ("mmap", 5, 0)
    assert "no USERPTR" in report["transport_reason"]
    for frame in decode((results / "loopback.out").read_bytes()).luma:
        assert (np.diff(frame.ravel()) == 1).all()


def test_the_list_of_cameras(results: Path) -> None:
    text = (results / "cameras.txt").read_text()
    assert "set to GREY 720x288 at 25" in text
    assert "3840x2160 at 1, 2" in text
    assert text.index("/dev/video1:") < text.index("/dev/video10:")

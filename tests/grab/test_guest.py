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
"$1" -S tests/grab/in_guest.py "$0"
"""


@pytest.fixture(scope="module")
def results(footage: list[Path], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One boot for every test."""
    folder = tmp_path_factory.mktemp("guest")
    for clip in footage:
        shutil.copy(clip, folder)
    guest = ["env", f"BUILD={BUILD}", str(REPO / "scripts/guest"), "--share", str(folder)]
    subprocess.run([*guest, "--", "sh", "-c", SCRIPT, GRAB, sys.executable], check=True)
    return folder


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
        ("uyvy", "uyvy", "UYVY", "userptr", 360),
        ("grey", "grey", "GREY", "dmabuf", 720),
        ("nv12", "nv12", "NV12", "dmabuf", 360),
        ("nm12", "nv12", "NM12", "dmabuf", 360),
        ("from-rgb", "from-rgb", "GREY", "dmabuf", 360),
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


def test_a_paused_reader_costs_the_others_only_the_timeout(results: Path) -> None:
    before, during, after = (
        summary((results / f"top-{name}.json").read_bytes())["rings"][0]
        for name in ("before", "during", "after")
    )
    assert [one["name"] for one in during["readers"] if one["stalling"]] == ["paused"]
    assert during["lost_to_stall"] > before["lost_to_stall"]

    rate = max(before["frames_per_second"], after["frames_per_second"])
    lost = after["lost_to_stall"] - before["lost_to_stall"]
    assert 0 < lost <= rate * (after["stall_timeout"] + 1)
    paused, healthy = (
        summary((results / f"{name}.json").read_bytes()) for name in ("paused", "healthy")
    )
    assert (healthy["skipped"], healthy["end"], paused["end"]) == (0, "complete", "complete")
    assert paused["skipped"] > 100

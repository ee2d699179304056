# SPDX-License-Identifier: MIT
"""The converter's filters against Pillow's and OpenCV's, for crops and for boxes."""

import re

import cv2
import numpy as np
import pytest

import gpubuf

from .helpers import REPO, raises
from .pictures import HEIGHT, WIDTH, frame_of, noise, resized, rgb_frame

TOLERANCE = 0.05 / 255
FILL = (0.2, 0.4, 1)
FILTERS = pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])


def colours_of(frame):
    """Unresized, by the CPU. test_converter.py judges those."""
    convert = gpubuf.Converter(frame.format, (frame.format.width, frame.format.height))
    return convert(frame, np.empty(convert.shape, np.float32))


@FILTERS
def test_every_format_is_resized_as_by_pillow(run, interpolation):
    random = np.random.default_rng(1)
    table = (REPO / "libuser/format/pixels.cpp").read_text()
    codes = re.findall(r'row\("([^"]+)"', table)
    assert len(codes) > 80
    for code in codes:
        for extent in (0, 1):
            width, height = int(random.integers(5, 330)), int(random.integers(5, 130))
            frame = noise(gpubuf.Format(code, width, height))
            x, y = (int(random.integers(side)) * extent for side in (width, height))
            crop = x, y, width - x - (width - x) // 3 * extent, height - y
            scales = np.exp(random.uniform(np.log(1 / 100), np.log(4), 2))
            size = tuple(int(side) for side in np.clip(scales * crop[2:], 1, 120))
            expected = resized(colours_of(frame)[:, y:, x : x + crop[2]], size, interpolation)
            got = run(frame, size, crop=crop, interpolation=interpolation)
            assert np.abs(got - expected).max() < TOLERANCE, (frame.format, crop, size)


@FILTERS
@pytest.mark.parametrize("scale", [1 / 100, 1 / 17, 1 / 6, 0.47, 0.999, 1, 1.3, 4])
def test_photographs_and_noise_at_any_scale(run, photograph, interpolation, scale):
    size = (1201, 703) if scale < 0.2 else (WIDTH // 3, HEIGHT // 3)
    wanted = tuple(max(round(side * scale), 1) for side in size)
    tiled = np.tile(photograph, (2, 3, 1))[: size[1], : size[0]]
    for frame in rgb_frame(tiled), noise(gpubuf.Format("pRCC", *size)):
        expected = resized(colours_of(frame), wanted, interpolation)
        assert np.abs(run(frame, wanted, interpolation=interpolation) - expected).max() < TOLERANCE
        rounded = run(frame, wanted, interpolation=interpolation, dtype="uint8")
        assert np.abs(rounded - expected.clip(0, 1) * 255).max() < 0.55


@FILTERS
@pytest.mark.parametrize("size", [(7, 5), (64, 47), (301, 200)])
def test_without_antialiasing_it_is_opencvs(run, interpolation, size):
    frame = noise(gpubuf.Format("BGR3", 131, 97))
    flag = cv2.INTER_LINEAR if interpolation == "bilinear" else cv2.INTER_CUBIC
    colours = colours_of(frame).transpose(1, 2, 0)[3:90, 10:]
    options = {"antialias": False, "interpolation": interpolation, "interleaved": True}
    got = run(frame, size, crop=(10, 3, 121, 87), **options)
    assert np.abs(got - cv2.resize(colours, size, interpolation=flag)).max() < TOLERANCE


def test_a_thin_line_leaves_a_trace_wherever_it_is(run):
    rows = np.full((120, 3840), 200, np.uint8)
    for y, row in enumerate(rows):
        row[1000 + y : 1004 + y] = 0
    assert run(frame_of("GREY", (3840, 120), [rows]), (224, 120), dtype="uint8").min(2).max() < 180


@FILTERS
@pytest.mark.parametrize("fourcc", ["GREY", "YUYV", "NV12", "RG10"])
def test_a_box_is_a_crop_of_the_frame_in_its_fill(run, interpolation, fourcc):
    frame = noise(gpubuf.Format(fourcc, 150, 101))
    boxes = np.array([
        (0, 0, 150, 101), (17, 9, 31, 80), (149, 100, 1, 1), (8, 8, 40, 20), (-20, -30, 70, 90),
        (120, 70, 90, 45), (-200, -200, 550, 501), (10.25, 3.5, 20.5, 9.75), (-3.5, 0.5, 9, 0.25),
    ])  # fmt: skip
    canvas = np.empty((3, 501, 550), np.float32)
    canvas[:] = np.reshape(FILL, (3, 1, 1))
    canvas[:, 200:301, 200:350] = colours_of(frame)
    got = run(frame, (40, 20), boxes=boxes, fill=FILL, interpolation=interpolation)
    for entry, (x, y, width, height) in zip(got, np.add(boxes, (200, 200, 0, 0)), strict=True):
        part = canvas[:, int(y) : int(np.ceil(y + height)), int(x) : int(np.ceil(x + width))]
        within = x % 1, y % 1, x % 1 + width, y % 1 + height
        expected = resized(part, (40, 20), interpolation, box=within)
        assert np.abs(entry - expected).max() < TOLERANCE


def test_boxes_that_show_nothing_give_the_fill(run):
    frame, nan, inf = noise(gpubuf.Format("RGGB", 64, 48)), float("nan"), float("inf")
    boxes = [(5, 5, 0, 9), (5, 5, 9, -9), (64, 0, 9, 9), (0, -9, 9, 9), (-99, 500, 9, 9)]
    for place in range(4):
        for number in nan, inf, -inf, 1e30, -1e30, 262145:
            boxes.append([number if i == place else 9 for i in range(4)])
    for letterbox in False, True:
        got = run(frame, (33, 9), boxes=boxes, fill=FILL, letterbox=letterbox, interleaved=True)
        assert (got == np.float32(FILL)).all()
    extremes = [(5, 5, 1e-40, 1e-40), (-(2**17), -(2**17), 2**18, 2**18), (0, 0, 2**18, 1e-9)]
    assert np.isfinite(run(frame, (33, 9), boxes=extremes, letterbox=True)).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
def test_boxes_as_a_detector_leaves_them(run, dtype):
    frame = noise(gpubuf.Format("YUYV", 64, 48))
    detections = np.array([(3, 4, 50, 10, 1, 0), (20, 1, 8, 40, 1, 0)], dtype)
    options = {"letterbox": True, "fill": 0.5, "bgr": True}
    got = run(frame, (16, 16), boxes=detections[::-1, :4], **options)
    for entry, box in zip(got[::-1], detections[:, :4].astype(int).tolist(), strict=True):
        assert np.abs(entry - run(frame, (16, 16), crop=box, **options)).max() < 1e-6


def test_wrong_boxes_are_refused_and_none_are_fine():
    frame = noise(gpubuf.Format("GREY", 8, 8))
    convert = gpubuf.Converter(frame.format, (2, 2))
    batch = np.zeros((3, *convert.shape), np.float32)
    for boxes, cause in [
        (np.ones((3, 5)), r"must be \(N, 4\)"),
        (np.ones(4), r"must be \(N, 4\)"),
        (np.ones((3, 4), np.uint8), "float32"),
        (np.ones((2, 4)), r"wrong shape.*\(2, 3, 2, 2\)"),
        (np.ones((65536, 4)), "at most 65535"),
    ]:
        with raises("INVALID", cause):
            convert(frame, batch, boxes=boxes)
    for empty in [], np.ones(0), np.ones((0, 4)):
        convert(frame, batch[:0], boxes=empty)
    assert not batch.any()

# SPDX-License-Identifier: MIT
"""The converter's colours on photographs, against OpenCV, and its output."""

import cv2
import numpy as np
import pytest
from PIL import Image

import gpubuf

from .helpers import publish, raises, take
from .pictures import HEIGHT, PATTERNS, RAW, WIDTH, frame_of, noise, pack, resized, rgb_frame

# The largest difference from OpenCV, in steps of 1/255. It rounds after cvtColor() and again after
# resize(), and its YUV coefficients have three decimals.
TOLERANCE = 1.5
SIZES = [(WIDTH, HEIGHT), (224, 224), (83, 51), (640, 401)]


def assert_like(run, frame, rgb, white=255, tolerance=TOLERANCE, sizes=SIZES):
    assert len(np.unique(rgb)) > 100
    for size in sizes:
        expected = cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR) / white
        assert (
            np.abs(run(frame, size, interleaved=True, antialias=False) - expected).max() * 255
            <= tolerance
        )


@pytest.mark.parametrize(("packing", "bits"), RAW)
def test_grey_and_bayer(run, photograph, packing, bits):
    white = 2**bits - 1
    dither = np.random.default_rng(1).random(photograph.shape)  # so that the low bits count
    deep = ((photograph + dither) / 256 * 2**bits).astype("u1" if bits == 8 else "u2")
    grey, *bayer = RAW[packing, bits].split()
    two_steps = 2 * 255 / white  # of the format's own depth

    frame = frame_of(grey, (WIDTH, HEIGHT), [pack(deep[..., 1], packing, bits)], padding=3)
    rgb = cv2.cvtColor(deep[..., 1], cv2.COLOR_GRAY2RGB)
    assert_like(run, frame, rgb, white, tolerance=0.001, sizes=SIZES[:1])
    assert_like(
        run, frame, rgb, white, tolerance=min(TOLERANCE, two_steps + 0.01), sizes=SIZES[1:3]
    )

    for fourcc, pattern, size in zip(bayer, PATTERNS, SIZES, strict=False):
        mosaic = np.empty_like(deep[..., 0])
        for place, letter in enumerate(pattern):
            cell = slice(place // 2, None, 2), slice(place % 2, None, 2)
            mosaic[cell] = deep[..., "RGB".index(letter)][cell]
        rgb = cv2.cvtColor(mosaic, getattr(cv2, f"COLOR_Bayer{pattern}2RGB"))
        frame = frame_of(fourcc, (WIDTH, HEIGHT), [pack(mosaic, packing, bits)])
        assert_like(run, frame, rgb, white, min(TOLERANCE, two_steps + 0.01), [size])


@pytest.mark.parametrize(
    ("fourcc", "name"),
    [("YUYV", "YUY2"), ("UYVY", "UYVY"), ("YVYU", "YVYU")],
)
def test_packed_yuv(run, photograph, fourcc, name):
    packed = cv2.cvtColor(photograph, getattr(cv2, f"COLOR_RGB2YUV_{name}"))
    rgb = cv2.cvtColor(packed, getattr(cv2, f"COLOR_YUV2RGB_{name}"))
    assert_like(run, frame_of(fourcc, (WIDTH, HEIGHT), [packed], padding=7), rgb)


def test_ten_bit_packed_yuv(run):
    samples = np.random.default_rng(1).integers(64, 940, (6, 2 * 70))

    def frame(fourcc, rows):
        return frame_of(fourcc, (70, 6), [rows], padding=3)

    grey = np.where(np.arange(140) % 2 == 0, 512, samples)
    luma = run(frame("UYVP", pack(grey, "big", 10)), (70, 6))
    assert np.allclose(luma, (samples[:, 1::2] - 64) / 876, atol=1e-5)
    for size in (70, 6), (23, 4):
        deep = run(frame("UYVP", pack(samples & ~3, "big", 10)), size)
        assert np.allclose(deep, run(frame("UYVY", pack(samples >> 2, "byte", 8)), size), atol=1e-4)


@pytest.mark.parametrize("fourcc", ["YU12", "YV12", "NV12", "NV21", "P010"])
def test_planar_yuv(run, photograph, fourcc):
    whole = cv2.cvtColor(photograph, cv2.COLOR_RGB2YUV_I420)
    luma, (first, second) = whole[:HEIGHT], whole[HEIGHT:].reshape(2, HEIGHT // 2, -1)
    planes = [luma, first, second] if fourcc[0] == "Y" else [luma, np.dstack([first, second])]
    stored = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, WIDTH)
    name = {"YU12": "I420", "P010": "NV12"}.get(fourcc, fourcc)
    rgb = cv2.cvtColor(stored, getattr(cv2, f"COLOR_YUV2RGB_{name}"))
    if fourcc == "P010":
        planes = [(plane.astype("<u2") << 8).view(np.uint8) for plane in planes]
    assert_like(run, frame_of(fourcc, (WIDTH, HEIGHT), planes, padding=6), rgb)


@pytest.mark.parametrize(("fourcc", "name"), [("BGR3", "BGR"), ("AB24", "RGBA"), ("XR24", "BGRA")])
def test_rgb(run, photograph, fourcc, name):
    stored = cv2.cvtColor(photograph, getattr(cv2, f"COLOR_RGB2{name}"))
    assert_like(run, frame_of(fourcc, (WIDTH, HEIGHT), [stored], padding=1), photograph)


@pytest.mark.parametrize("limited", [True, False])
@pytest.mark.parametrize(
    ("encoding", "red", "blue"),
    [("bt601", 0.299, 0.114), ("bt709", 0.2126, 0.0722), ("bt2020", 0.2627, 0.0593)],
)
def test_the_encoding_and_range_are_followed(run, photograph, encoding, red, blue, limited):
    rgb = photograph / 255
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)
    planes = [16 + 219 * luma if limited else 255 * luma]
    planes += [128 + (224 if limited else 255) * one for one in chroma]
    planes = [plane.round().clip(0, 255).astype(np.uint8) for plane in planes]
    video = {"encoding": encoding, "range": "limited" if limited else "full"}
    frame = frame_of("YM24", (WIDTH, HEIGHT), planes, **video)
    assert_like(run, frame, photograph, tolerance=1.7, sizes=SIZES[:1])


def test_dtypes_orders_and_normalisation(run, photograph):
    frame, size = rgb_frame(photograph), (160, 90)
    plain = run(frame, size)
    assert (plain.shape, plain.dtype) == ((3, 90, 160), np.float32)
    assert np.array_equal(run(frame, size, interleaved=True), plain.transpose(1, 2, 0))
    assert np.abs(run(frame, size, dtype="uint8") - plain * 255).max() <= 0.5001

    # The last two channels are subnormal, and infinite in part, as float16.
    options = {"mean": (0.4, 0.5, 0.6), "std": (0.2, 3e4, 4e-6), "bgr": True}
    mean, std = (np.reshape(options[key], (3, 1, 1)) for key in ("mean", "std"))
    normalised = run(frame, size, **options)
    assert np.allclose(normalised * std + mean, plain[::-1], atol=1e-6)
    with np.errstate(over="ignore"):
        assert np.array_equal(run(frame, size, dtype="float16", **options), normalised.astype("f2"))


@pytest.mark.parametrize(
    ("crop", "picture", "corner"),
    [((31, 17, 400, 200), (128, 64), (0, 16)), ((301, 3, 100, 300), (32, 96), (48, 0))],
)
def test_a_crop_in_a_letterbox_maps_back(run, photograph, crop, picture, corner):
    x, y, width, height = crop
    options = {"crop": crop, "letterbox": True, "fill": (0.2, 0.4, 1), "interleaved": True}
    expected = np.full((96, 128, 3), (51, 102, 255), float)
    inside = cv2.resize(photograph[y : y + height, x : x + width], picture)
    expected[corner[1] :, corner[0] :][: picture[1], : picture[0]] = inside
    frame = rgb_frame(photograph)
    got = run(frame, (128, 96), antialias=False, **options)
    assert np.abs(got * 255 - expected).max() <= TOLERANCE

    convert = gpubuf.Converter(frame.format, (128, 96), **options)
    corners = np.array([corner, np.add(corner, picture)]) * convert.scale + convert.offset
    assert np.allclose(corners, [(x, y), (x + width, y + height)])


def test_an_odd_last_pixel_takes_the_chroma_before_it(run):
    row = np.array([[81, 90, 81, 240, 81, 90]], np.uint8)  # red, with no V for the third pixel
    out = run(frame_of("YUYV", (3, 1), [row], padding=2), (3, 1), dtype="uint8", interleaved=True)
    assert out.tolist() == [[[254, 0, 0]] * 3]


@pytest.mark.parametrize("gamma", [1, 2.2, 0.5, "srgb"])
def test_raw_samples_get_their_levels_before_the_resize(run, gamma):
    raw = np.random.default_rng(1).integers(0, 4096, (48, 64), np.uint16)
    raw[:16] = 256  # black, where a curve is steepest
    frame = frame_of("RG12", (64, 48), [pack(raw, "word", 12)])
    gains = (1.9, 1, 0.6)
    samples = run(frame, (64, 48), interleaved=True).astype(float) * 4095
    linear = ((samples - 256).round(2) / (4095 - 256) * gains).clip(0, 1)
    srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    colours = (srgb if gamma == "srgb" else linear ** (1 / gamma)).transpose(2, 0, 1)
    for size in (64, 48), (21, 13):
        got = run(frame, size, black_level=256, white_balance=gains, gamma=gamma, bgr=True)
        assert np.abs(got[::-1] - resized(colours, size)).max() < 2e-4


@pytest.mark.parametrize("fourcc", ["GRBG", "BA81", "YUYV", "NV21", "YM24", "XR24", "411P"])
def test_bytes_that_are_not_resized_are_the_rounded_floats(run, fourcc):
    frame = noise(gpubuf.Format(fourcc, 71, 9, encoding="bt2020"))
    levels = {"black_level": 9} if fourcc in ("GRBG", "XR24") else {}
    for x, width in (0, 71), (11, 37), (70, 1):
        for options in {}, {"interleaved": True}, {"interleaved": True, "bgr": True, **levels}:
            gains = (1.7, 1, 0.8) if options else (1, 1, 1)
            options = {**options, "crop": (x, 1, width, 8), "white_balance": gains}
            rounded = run(frame, (width, 8), dtype="uint8", **options)
            assert np.abs(rounded - run(frame, (width, 8), **options) * 255).max() < 0.7


def test_one_channel_is_pillows_luma(run, photograph):
    luma = np.asarray(Image.fromarray(photograph).convert("L"))
    for frame in rgb_frame(photograph), frame_of("GREY", (WIDTH, HEIGHT), [luma]):
        got = run(frame, (90, 70), channels=1, mean=0.5, std=(0.25,))
        assert got.shape == (1, 70, 90)
        assert np.abs((got / 4 + 0.5) * 255 - resized(luma[None], (90, 70))).max() <= 0.5
    assert run(frame, (9, 7), channels=1, interleaved=True).shape == (7, 9, 1)


@pytest.mark.parametrize("first", ["top", "bottom"])
@pytest.mark.parametrize("height", [20, 23])
def test_fields_that_follow_each_other_are_woven(run, first, height):
    random, older = np.random.default_rng(1), int(first == "bottom")
    planes = [random.integers(0, 256, (rows, 34), np.uint8) for rows in (height, -(-height // 2))]
    stored = [np.vstack([plane[older::2], plane[1 - older :: 2]]) for plane in planes]
    fields = frame_of("NV12", (34, height), stored, 3, field_order=f"sequential_{first}_first")
    woven = frame_of("NV12", (34, height), planes, 3)
    for size in (34, height), (9, 7):
        assert np.array_equal(run(fields, size), run(woven, size))


def test_the_converters_format_says_how_to_read_a_frame():
    ramp = np.arange(1024, dtype=np.uint16)
    frame = frame_of("Y10", (1024, 1), [pack(ramp[None] << 6, "word", 16)])  # as on a Jetson
    convert = gpubuf.Converter(gpubuf.Format("Y16", 1024, 1), (1024, 1), channels=1)
    assert np.allclose(convert(frame, np.empty(convert.shape, "f4")), ramp / 1023, atol=1e-3)


@pytest.mark.parametrize("change", [{"fourcc": "UYVY"}, {"encoding": "bt709"}])
def test_another_format_after_a_reconnect_is_refused(tmp_path, change):
    first = {"fourcc": "YUYV", "width": 8, "height": 4, "encoding": "bt601"}
    convert = gpubuf.Converter(gpubuf.Format(**first), (2, 2))
    reader = None
    for form in first, {**first, **change}:
        with gpubuf.Ring(gpubuf.Format(**form), 2) as ring:
            ring.share(tmp_path / "ring")
            reader = reader or gpubuf.Reader(tmp_path / "ring", reconnect_after_end=True)
            assert ring.wait_for_readers(1, timeout=30)
            publish(ring)
            frame = take(reader)
    with raises("INVALID", "another"):
        convert(frame, np.empty(convert.shape, "f4"))


def test_one_entry_of_a_batch_with_any_strides(photograph):
    frame = rgb_frame(photograph)
    convert = gpubuf.Converter(gpubuf.Format("RGB3", WIDTH, HEIGHT), (20, 10))  # another pitch
    expected = convert(frame, np.empty(convert.shape, np.float32))
    batch = np.zeros((3, 10, 20, 3), np.float32)
    convert(frame, batch[1, ::-1].transpose(2, 0, 1))
    assert np.array_equal(batch[1, ::-1], expected.transpose(1, 2, 0))
    assert expected.any()
    assert not batch[::2].any()


def test_a_wrong_out_or_frame_is_refused():
    frame = frame_of("GREY", (8, 4), [np.zeros((4, 8), np.uint8)], range="limited")
    convert = gpubuf.Converter(frame.format, (6, 2))
    good = np.zeros((3, 2, 6), np.float32)
    for out, cause in [
        (np.zeros((3, 6, 2), np.float32), r"wrong shape.*\(3, 6, 2\).*\(3, 2, 6\)"),
        (good[None], "wrong shape"),
        (good.astype(np.float64), "wrong dtype: it is float64"),
        (good.astype(bool), "wrong dtype"),
        (np.broadcast_to(good, good.shape), "read-only"),
        (np.lib.stride_tricks.as_strided(good, strides=(0, 0, 0)), "stride of 0"),
    ]:
        with raises("INVALID", cause):
            convert(frame, out)
    with pytest.raises(TypeError, match="DLPack"):
        convert(frame, [0.0])
    for other, cause in [
        (gpubuf.Format("GREY", 8, 5), "it is 8x4 GREY, not 8x5"),
        (gpubuf.Format("RG16", 8, 4), "another format"),
        (gpubuf.Format("GREY", 8, 4), "encoding or range"),
    ]:
        with raises("INVALID", cause):
            gpubuf.Converter(other, (6, 2))(frame, good)
    frame.close()
    with raises("INVALID", "closed"):
        convert(frame, good)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ({"size": (0, 4)}, "INVALID", "1 to 65536"),
        ({"size": (4, 65537)}, "INVALID", "1 to 65536"),
        ({"dtype": "int8"}, "UNSUPPORTED", "not int8"),
        ({"dtype": "uint8", "mean": (1, 1, 1)}, "INVALID", "uint8"),
        ({"std": (1, 0, 1)}, "INVALID", "std"),
        ({"mean": (0, float("nan"), 0)}, "INVALID", "finite"),
        ({"fill": (114, 114, 114)}, "INVALID", "0 to 1"),
        ({"channels": 2}, "INVALID", "1 or 3"),
        ({"channels": 1, "mean": (0.1, 0.2, 0.3)}, "INVALID", "mean must be one number"),
        ({"interpolation": "lanczos"}, "INVALID", "bicubic"),
        ({"gamma": -1}, "INVALID", "above 0"),
        ({"gamma": "rec709"}, "INVALID", "srgb"),
        ({"gamma": float("nan")}, "INVALID", "finite"),
        ({"black_level": 255}, "INVALID", "below 255"),
        ({"black_level": 16, "format": gpubuf.Format("YUYV", 8, 4)}, "INVALID", "raw samples"),
        ({"white_balance": (2, 1, 1)}, "INVALID", "grey"),
        ({"white_balance": (0, 0, 0)}, "INVALID", "above 0"),
        ({"crop": (1, 0, 8, 4)}, "INVALID", "not inside"),
        ({"crop": (0, 0, 0, 0)}, "INVALID", "empty"),
        ({"format": gpubuf.Format.raw(99)}, "UNSUPPORTED", "only pictures"),
        ({"format": gpubuf.Format("RGGB", 2, 2)}, "INVALID", "3x3"),
        ({"format": gpubuf.Format("YUYV", 1, 2)}, "INVALID", "whole"),
    ],
)
def test_bad_options(options, code, cause):
    with raises(code, cause):
        gpubuf.Converter(**{"format": gpubuf.Format("GREY", 8, 4), "size": (4, 4), **options})


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("current", [False, True])
def test_frameworks_arrays_follow_their_earlier_work(photograph, library, current):
    frame = rgb_frame(photograph)
    convert = gpubuf.Converter(frame.format, (64, 48), dtype="float16", gpu=0)
    expected = convert(frame, np.empty(convert.shape, np.float16))
    framework = pytest.importorskip(library)
    getter = "current_stream" if library == "torch" else "get_current_stream"
    stream = getattr(framework.cuda, getter if current else "Stream")()
    if library == "torch":
        batch = framework.empty((2, *convert.shape), dtype=framework.float16, device="cuda")
        batch = batch.to(memory_format=framework.channels_last)
        framework.cuda._sleep(20_000_000)  # so that the zeros would come after the conversion
        batch.zero_()
        pinned = framework.empty(convert.shape, dtype=framework.float16, pin_memory=True)
        assert np.array_equal(convert(frame, pinned).numpy(), expected)
    else:
        batch = framework.zeros((2, *convert.shape), "float16")
    convert(frame, batch[1], stream)
    stream.synchronize()
    assert np.allclose(batch.tolist(), [np.zeros_like(expected), expected], rtol=0, atol=1e-3)

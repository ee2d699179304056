# SPDX-License-Identifier: MIT
"""The grabber's options for any camera, and GenICam's pixel formats beyond the converter."""

import json

import numpy as np
import pytest
from fake_camera import SOURCE, run

import gpubuf


@pytest.mark.parametrize(("text", "tag"), [("50", "50:1"), ("59.94", "2997:50"), ("99/2", "99:2")])
def test_a_frame_rate_is_whole_decimal_or_a_ratio(text, tag, tmp_path):
    run("gpubuf-grab", "pattern:8x8", "--frames", "1", "--frame-rate", text, "-o", tmp_path / "out")
    assert f" F{tag} ".encode() in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize("text", ["0", "1/0", "-5", "fast", "1.2.3", "1/"])
def test_a_bad_frame_rate_is_refused(text):
    assert "--frame-rate takes" in run("gpubuf-grab", "pattern", f"--frame-rate={text}").stderr


def test_settings_are_applied_in_order(fake):
    settings = ["--set", "Width=64", "--set", "TestBoolean=true", "--set=Width=96"]
    done = run("gpubuf-grab", *settings, SOURCE, "--frames", "1", "--json")
    assert json.loads(done.stdout)["width"] == 96
    assert "is not NAME=VALUE" in run("gpubuf-grab", SOURCE, "--set", "Width").stderr
    assert "is for a camera" in run("gpubuf-grab", "pattern", "--set", "Width=8").stderr


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono10Packed", "Mono12Packed"])
def test_packed_samples_are_read_as_baslers_sdk_reads_them(name):
    pylon = pytest.importorskip("pypylon.pylon")
    form = gpubuf.Format(name, 64, 8)
    data = np.random.default_rng(1).integers(0, 256, form.frame_size, np.uint8)
    image, theirs = pylon.PylonImage(), pylon.ImageFormatConverter()
    kind = getattr(pylon, "PixelType_" + name.replace("Packed", "packed"))
    image.AttachMemoryView(memoryview(data), kind, 64, 8, 0)
    theirs.OutputPixelFormat, theirs.OutputBitAlignment.Value = pylon.PixelType_Mono16, "LsbAligned"
    convert = gpubuf.Converter(form, (64, 8), channels=1)
    ours = convert(data, np.empty(convert.shape, np.float32))[0] * (2 ** int(name[4:6]) - 1)
    assert np.array_equal(ours.round(), theirs.Convert(image).GetArray())

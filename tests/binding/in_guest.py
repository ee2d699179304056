# SPDX-License-Identifier: MIT
"""Runs in the guest, and prints TAP: vivid's frames in NumPy, on the module's memory."""

import contextlib
import io
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from pictures import RAW, frame_of, pack

import gpubuf

TOLERANCE = 3.5  # vivid truncates its Y, U and V, and one step of U is two of blue

print("1..6", flush=True)
subprocess.run(["modprobe", "vivid", "n_devs=1", "node_types=1"], check=True)

with contextlib.redirect_stdout(io.StringIO()) as output:
    runpy.run_path("examples/python/capture.py")
head, *lines = output.getvalue().splitlines()
assert head.endswith("640x360 GREY module dmabuf"), head
assert len(lines) == 10
assert all("(360, 640)" in line and 64 < float(line.split()[-1]) < 192 for line in lines), lines
print("ok 1 - the_capture_example", flush=True)

with gpubuf.Camera("/dev/video0", contiguous=True, label="from python") as camera:
    image = np.asarray(next(camera.reader()).host.plane(0))
with open("/dev/video0", "rb", buffering=0) as node:  # free again, and read() is not ours
    reference = np.frombuffer(node.read(image.size), np.uint8).reshape(image.shape)
below_the_text = slice(300, None)
assert np.array_equal(image[below_the_text], reference[below_the_text])
assert len(np.unique(image[below_the_text])) >= 8  # the colour bars
listing = [f"{os.environ['BUILD']}/gpubuf", "list"]
assert b"from python" in subprocess.check_output(listing)
assert "/dev/gpubuf" in Path("/proc/self/maps").read_text()
del image
assert b"from python" not in subprocess.check_output(listing)
print("ok 2 - an_array_outlives_its_camera", flush=True)


class Enough(Exception):
    pass


def model(*_):
    raise Enough(sys._getframe(1).f_globals["tensor"].copy())


sample = Path("README.md").read_text().partition("```python\n")[2].partition("```")[0]
try:
    exec(sample.replace('"pattern"', '"/dev/video0"'), {"print": model})
except Enough as enough:
    (tensor,) = enough.args
assert (tensor.shape, tensor.dtype) == ((3, 360, 640), np.float16)
assert len(np.unique(tensor[0, 300:])) >= 2
print("ok 3 - the_readmes_sample", flush=True)


def capture(fourcc, **controls):
    options = {"width": 320, "height": 180, "frame_rate": 60, "slot_count": 3}
    if controls:
        with gpubuf.Camera("/dev/video0", **options) as setter:
            for name, value in controls.items():
                setter.set_control(name, value)
            setter.set_control("string", "abc")
            setter.set_control("boolean", True)
            assert (setter.get_control("string"), setter.get_control("boolean")) == ("abc", True)
    with gpubuf.Camera("/dev/video0", fourcc=fourcc, **options) as source:
        return next(source.reader())


def convert(frame):
    converter = gpubuf.Converter(frame.format, (320, 180), interleaved=True)
    return converter(frame, np.empty(converter.shape, np.float32)) * 255


def bars(frame):
    return convert(frame)[100, 20::40]


expected = np.array(capture("RGB3", osd_text_mode=2).host.plane(0))[100, 20::40]
assert len(np.unique(expected, axis=0)) == 8
(found,) = json.loads(subprocess.check_output([listing[0], "cameras", "--json"]))["cameras"]
assert (found["driver"], found["current"]["fourcc"]) == ("vivid", "RGB3")
assert [60, 1] in found["formats"][0]["sizes"][0]["frame_rates"]
codes = [one["fourcc"] for one in found["formats"] if one["convertible"]]
assert len(codes) >= 46, codes
greys = {names.split()[0] for names in RAW.values()}
for code in codes:
    right = (expected @ [0.2126, 0.7152, 0.0722])[:, None] if code in greys else expected
    assert np.abs(bars(capture(code)) - right).max() <= TOLERANCE, code
print("ok 4 - each_of_vivids_formats_converts_to_its_rgb_bars", flush=True)

# vivid has no formats that are packed by the bit, so its own pictures are packed here.
for (packing, bits), names in RAW.items():
    if packing not in ("byte", "word") and bits in (10, 12):
        for code, plain in zip(names.split(), RAW["word", bits].split(), strict=False):
            frame = capture(plain)
            rows = pack(np.asarray(frame.host.plane(0)), packing, bits)
            assert np.array_equal(convert(frame_of(code, (320, 180), [rows])), convert(frame)), code
print("ok 5 - packed_forms_of_vivids_pictures", flush=True)

for number, encoding in (2, "bt709"), (6, "bt2020"), (8, "smpte240m"):
    for quantization, name in (1, "full"), (2, "limited"):
        frame = capture("NV12", y_cbcr_encoding=number, quantization=quantization)
        assert (frame.format.encoding, frame.format.range) == (encoding, name)
        assert np.abs(bars(frame) - expected).max() <= TOLERANCE, (encoding, name)
assert np.abs(bars(capture("RGB3")) - expected).max() <= TOLERANCE  # which is in limited range now
print("ok 6 - the_drivers_encoding_and_range_are_followed", flush=True)
subprocess.run(["rmmod", "vivid"], check=True)

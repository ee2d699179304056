# SPDX-License-Identifier: MIT
"""Runs in the guest, and prints TAP: vivid's frames in NumPy, on the module's memory."""

import contextlib
import io
import os
import runpy
import subprocess
from pathlib import Path

import numpy as np

import gpubuf

print("1..2", flush=True)
subprocess.run(["modprobe", "vivid", "n_devs=1", "node_types=1"], check=True)

with contextlib.redirect_stdout(io.StringIO()) as output:
    runpy.run_path("examples/python/capture.py")
head, *lines = output.getvalue().splitlines()
assert head.endswith("fourcc='GREY', width=640, height=360, frame_size=230400) module dmabuf"), head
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
subprocess.run(["rmmod", "vivid"], check=True)

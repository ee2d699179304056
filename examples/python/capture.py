# SPDX-License-Identifier: MIT
"""Ten frames from a camera into NumPy, with no copy."""

import numpy as np

import gpubuf

with gpubuf.Camera("/dev/video0", width=640, height=360, fourcc="GREY") as camera:
    print(camera.format, camera.info().backend, camera.transport)
    with camera.reader() as reader:
        for _, frame in zip(range(10), reader, strict=False):
            image = np.asarray(frame.host.plane(0))
            print(frame.sequence, image.shape, f"mean {image.mean():.1f}")

# SPDX-License-Identifier: MIT
"""The converter on the CPU, beside one thread of OpenCV that does the same work."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import gpubuf

Picture = np.ndarray[Any, Any]
Size = tuple[int, int]
FULL_HD, UHD = (1920, 1080), (3840, 2160)

# The shape of OpenCV's array, in rows and columns for each pixel and then channels; its conversion.
FORMATS = {
    "GREY": ((1.0, 1), None),
    "RGB3": ((1.0, 3), None),
    "YUYV": ((1.0, 2), cv2.COLOR_YUV2RGB_YUY2),
    "NV12": ((1.5, 1), cv2.COLOR_YUV2RGB_NV12),
    "RGGB": ((1.0, 1), cv2.COLOR_BayerRGGB2RGB),
}

# The format, the two sizes, antialiasing, and whether the output is a normalised tensor.
CASES = [
    *((code, UHD, (640, 360), smooth, True) for smooth in (True, False) for code in FORMATS),
    ("YUYV", FULL_HD, (224, 224), True, True),
    ("YUYV", FULL_HD, (1280, 720), False, True),
    ("YUYV", UHD, (640, 360), False, False),
    ("YUYV", UHD, UHD, True, False),
    ("RGGB", UHD, UHD, True, False),
]


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def compare(code: str, frame: Size, size: Size, antialias: bool, tensor: bool) -> dict[str, Any]:
    (rows, channels), conversion = FORMATS[code]
    y, x, _ = np.indices((int(frame[1] * rows), frame[0], channels))
    picture = (128 + 30 * np.sin(x / 90) + 30 * np.sin(y / 70)).astype(np.uint8).squeeze()
    convert = gpubuf.Converter(
        gpubuf.Format(code, *frame),
        size,
        dtype="float32" if tensor else "uint8",
        interleaved=not tensor,
        antialias=antialias,
        channels=1 if code == "GREY" else 3,
    )
    out: Picture = np.empty(convert.shape, "float32" if tensor else "uint8")
    rgb: Picture = np.empty((frame[1], frame[0], 3), np.uint8)
    planes = np.empty_like(out)

    # INTER_AREA is OpenCV's only antialiasing filter. It has half as many taps each way as ours.
    def opencv() -> Picture:
        result = picture if conversion is None else cv2.cvtColor(picture, conversion, rgb)
        if size != frame:
            kind = cv2.INTER_AREA if antialias else cv2.INTER_LINEAR
            result = cv2.resize(result, size, interpolation=kind)
        if not tensor:
            return result
        for plane, channel in zip(planes, cv2.split(result), strict=True):
            np.multiply(channel, np.float32(1 / 255), out=plane)
        return planes

    difference = np.abs(convert(picture, out).astype(float) - opencv()).max()
    if difference > (4 / 255 if tensor else 4):
        raise RuntimeError(f"{code} by OpenCV differs, by up to {difference}")
    times = [(milliseconds(lambda: convert(picture, out)), milliseconds(opencv)) for _ in range(31)]
    ours, peer = (statistics.median(side) for side in zip(*times, strict=True))
    work = "{} {}x{} to {}x{} {}".format(code, *frame, *size, out.dtype)
    work += "" if antialias else ", not antialiased"
    return {"work": work, "ours": ours, "opencv": peer, "ratio": peer / ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON; times are in milliseconds")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    results = [compare(*case) for case in CASES]
    if options.json:
        print(json.dumps({"opencv": cv2.__version__, "results": results}))
        return
    for result in results:
        print("{work}: {ours:.2f} ms against {opencv:.2f} ms, {ratio:.2f}".format(**result))


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""Pictures in V4L2's and GenICam's layouts, from their documents and not the library's table."""

import numpy as np
from PIL import Image

import gpubuf

WIDTH, HEIGHT = 500, 384  # of the photograph
PATTERNS = ["BGGR", "GBRG", "GRBG", "RGGB"]

# (packing, bits): the grey format, and the Bayer ones in the order of PATTERNS.
RAW = {
    ("byte", 8): "GREY BA81 GBRG GRBG RGGB",
    ("word", 10): "Y10 BG10 GB10 BA10 RG10",
    ("word", 12): "Y12 BG12 GB12 BA12 RG12",
    ("word", 14): "Y14 BG14 GB14 GR14 RG14",
    ("word", 16): "Y16 BYR2 GB16 GR16 RG16",
    ("mipi", 10): "Y10P pBAA pGAA pgAA pRAA",
    ("mipi", 12): "Y12P pBCC pGCC pgCC pRCC",
    ("mipi", 14): "Y14P pBEE pGEE pgEE pREE",
    ("ipu3", 10): "ip3y ip3b ip3g ip3G ip3r",
    **{
        (packing, bits): " ".join(
            f"{name}{bits}{suffix}" for name in ["Mono", *(f"Bayer{cell[:2]}" for cell in PATTERNS)]
        )
        for packing, suffix, depths in [("little", "p", (10, 12, 14)), ("gige", "Packed", (10, 12))]
        for bits in depths
    },
    ("high", 12): "Y012",
    ("big", 16): "Y16-BE",
    ("big", 10): "Y10B",
}


def pack(samples, packing, bits):
    """Rows of samples as rows of bytes."""
    height, width = samples.shape
    if packing in ("byte", "word", "high"):
        shifted = samples.astype(np.uint16) << (16 - bits if packing == "high" else 0)
        return shifted.astype("u1" if packing == "byte" else "<u2", order="C").view(np.uint8)

    if packing == "gige":
        first, second, low = samples[:, ::2], samples[:, 1::2], 2 ** (bits - 8)
        parts = first // low, first % low + second % low * 16, second // low
        return np.dstack(parts).astype(np.uint8).reshape(height, -1)

    group = {"little": 1, "mipi": 2 if bits == 12 else 4, "ipu3": 25, "big": 1}[packing]
    padded = np.pad(samples, ((0, 0), (0, -width % group))).reshape(height, -1, group, 1)
    lowest_first = (padded >> np.arange(bits) & 1).astype(np.uint8)
    if packing == "big":
        return np.packbits(lowest_first[..., ::-1].reshape(height, -1), axis=1)
    if packing in ("ipu3", "little"):
        parts = [lowest_first]
    else:
        parts = [lowest_first[..., -8:], lowest_first[..., :-8]]
    stream = np.concatenate([part.reshape(*padded.shape[:2], -1) for part in parts], axis=2)
    stream = stream.reshape(height, 1, -1) if packing == "little" else stream
    return np.packbits(stream, axis=2, bitorder="little").reshape(height, -1)


def frame_of(fourcc, size, planes, padding=0, **video):
    """A frame whose planes have these rows of bytes, and whose padding is not zero."""
    pitch = planes[0].reshape(size[1], -1).shape[1] + padding
    form = gpubuf.Format(fourcc, *size, pitch=pitch, **video)
    with gpubuf.Ring(form, 2, backend="pages") as ring:
        reader = ring.reader()
        with ring.acquire() as slot:
            data = np.asarray(slot.host)
            data[:] = 0xA5
            for plane, rows in zip(form.planes, planes, strict=True):
                room = data[plane.offset :][: plane.pitch * plane.height].reshape(plane.height, -1)
                flat = rows.reshape(plane.height, -1)
                room[:, : flat.shape[1]] = flat
            slot.publish()
    return next(reader)


def rgb_frame(rgb):
    return frame_of("RGB3", rgb.shape[1::-1], [rgb], padding=5)


def resized(planes, size, interpolation="bilinear", **options):
    """By Pillow, in its float mode."""
    kind = Image.Resampling[interpolation.upper()]
    pictures = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in planes)
    return np.array([picture.resize(size, kind, **options) for picture in pictures])


def noise(form):
    with gpubuf.Ring(form, 2, backend="pages") as ring, ring.acquire() as slot:
        reader = ring.reader()
        np.asarray(slot.host)[:] = np.random.default_rng(1).integers(0, 256, form.frame_size)
        slot.publish()
    return next(reader)

# SPDX-License-Identifier: MIT
"""The converter, beside PyTorch's operators, and a copy followed by the same kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

import gpubuf

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FORMATS = {"YUYV": "YUYV", "NV12": "NV12", "12-bit Bayer": "pRCC"}
OPERATORS = "a copy and PyTorch's operators"
STAGED = "a copy and the same kernel"
Operators = Callable[[torch.Tensor], torch.Tensor]
Size = tuple[int, int]
Work = Callable[[], torch.Tensor]


@dataclass
class Contenders:
    """Each goes from a frame in pinned memory to a float16 tensor on the GPU, and waits for it."""

    name: str
    ours: Work
    peers: dict[str, Work]


def constant(values: object) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float16, device="cuda")


def gain_and_bias(white: int) -> tuple[torch.Tensor, torch.Tensor]:
    gain = [1 / white / one for one in STD]
    bias = [-mean / std for mean, std in zip(MEAN, STD, strict=True)]
    return constant(gain).view(3, 1, 1), constant(bias).view(3, 1, 1)


def operators_for(fourcc: str, width: int, height: int, size: Size, antialias: bool) -> Operators:
    """As fast as eager operators allow: float16, constants made once, and for YUV the colour
    matrix after the resize, on fewer pixels."""
    gain, bias = gain_and_bias(1)
    weights = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]]) / 255
    matrix, offset = constant(weights), constant(-weights @ [[16], [128], [128]])

    def resize(planes: torch.Tensor) -> torch.Tensor:
        if planes.shape[1:] == size[::-1]:
            return planes
        return functional.interpolate(
            planes[None], size[::-1], mode="bilinear", antialias=antialias
        )[0]

    def from_yuv(luma: torch.Tensor, chroma: torch.Tensor) -> torch.Tensor:
        yuv = torch.cat([resize(luma[None].half()), resize(chroma.permute(2, 0, 1).half())])
        rgb = torch.addmm(offset, matrix, yuv.view(3, -1)).clamp_(0, 1)
        return torch.addcmul(bias, rgb.view(3, *size[::-1]), gain)

    def yuyv(data: torch.Tensor) -> torch.Tensor:
        return from_yuv(data[::2].view(height, width), data[1::2].view(height, -1, 2))

    def nv12(data: torch.Tensor) -> torch.Tensor:
        luma, chroma = data.split(width * height)
        return from_yuv(luma.view(height, width), chroma.view(height // 2, -1, 2))

    # Bilinear demosaicing is one strided convolution, with an output for each colour of each
    # pixel of a cell.
    sparse = np.outer([1, 2, 1], [1, 2, 1]) / 4
    spreads = [sparse, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4, sparse]
    colours = np.tile([[2, 1], [1, 0]], (2, 2))  # from one row and column before an RGGB cell
    kernels = constant(
        np.array(
            [
                [np.pad(spread, ((y, 1 - y), (x, 1 - x))) * (colours == colour) * 16 / 4095]
                for colour, spread in enumerate(spreads)
                for y in (0, 1)
                for x in (0, 1)
            ]
        )
    )
    shifts = torch.tensor([0, 4], dtype=torch.uint8, device="cuda")

    def bayer(data: torch.Tensor) -> torch.Tensor:
        groups = data.view(height, -1, 3)
        mosaic = groups[..., :2].half().add_(groups[..., 2:] >> shifts & 15, alpha=1 / 16)
        cells = functional.conv2d(mosaic.view(1, 1, height, width), kernels, stride=2, padding=1)
        return torch.addcmul(bias, resize(functional.pixel_shuffle(cells, 2)[0]), gain)

    return {"YUYV": yuyv, "NV12": nv12, "pRCC": bayer}[fourcc]


def contenders(name: str, width: int, height: int, size: Size, antialias: bool) -> Contenders:
    stream = torch.cuda.current_stream()
    form = gpubuf.Format(FORMATS[name], width, height)
    convert = gpubuf.Converter(
        form, size, dtype="float16", mean=MEAN, std=STD, gpu=0, antialias=antialias
    )
    out = torch.empty(convert.shape, dtype=torch.float16, device="cuda")

    # Smooth and never clipped, because the peers interpolate and clip in another order.
    place = np.arange(form.frame_size)
    wave = np.sin(place % form.planes[0].pitch / 300 + place % 2 * 2) + np.sin(place / 4e5)
    pinned = torch.from_numpy((128 + 15 * wave).astype(np.uint8)).pin_memory()
    ring = gpubuf.Ring(form, 4, gpu=0)
    reader = ring.reader(gpu=0)
    for _ in range(4):
        with ring.acquire() as slot:
            np.asarray(slot.host)[:] = pinned.numpy()
            slot.publish()
        next(reader).close()

    # One frame in device memory is held throughout, so that the peer pays for no ring.
    staging_ring = gpubuf.Ring(form, 2, backend="device")
    staging_reader = staging_ring.reader()
    with staging_ring.acquire() as slot:
        staging = torch.from_dlpack(slot.on(stream))
        slot.publish()
    staged_frame = next(staging_reader)

    def ours() -> torch.Tensor:
        ring.acquire().publish()  # as a camera would, having written there
        with next(reader) as frame:
            convert(frame, out, stream)
        stream.synchronize()
        return out

    def after_a_copy(operators: Operators) -> Work:
        def work() -> torch.Tensor:
            result = operators(staging.copy_(pinned, non_blocking=True))
            stream.synchronize()
            return result

        return work

    peers = {
        OPERATORS: after_a_copy(operators_for(form.fourcc, width, height, size, antialias)),
        STAGED: after_a_copy(lambda _: convert(staged_frame, out, stream)),
    }
    expected = ours().clone()
    for peer, work in peers.items():
        out.zero_()
        if (difference := (work() - expected)[:, 2:-2, 2:-2].abs().max()) > 0.1:
            raise RuntimeError(f"{name} by {peer} differs, by up to {difference}")
    title = f"{name} {width}x{height} to {size[0]}x{size[1]}"
    return Contenders(title if antialias else f"{title}, not antialiased", ours, peers)


def all_contenders() -> Iterator[Contenders]:
    """The three at 4K with antialiasing come first, and then those without."""
    torch.backends.cudnn.benchmark = True
    for frame, size, antialias in [
        ((3840, 2160), (640, 360), True),
        ((3840, 2160), (640, 360), False),
        ((1920, 1080), (1920, 1080), True),
    ]:
        for name in FORMATS:
            yield contenders(name, *frame, size, antialias)

# SPDX-License-Identifier: MIT
"""Grab, preprocess and infer in three processes: pipeline.py VIDEO_420.y4m EDGES.npy"""

import sys
import tempfile
from collections.abc import Iterator
from multiprocessing import Process, set_start_method
from pathlib import Path

import numpy as np
import torch

import gpubuf


def share(ring: gpubuf.Ring, socket: Path) -> gpubuf.Ring:
    ring.share(socket)
    ring.wait_for_readers(1)
    return ring


def connect(socket: Path) -> gpubuf.Reader:
    return gpubuf.Reader(socket, wait=60, gpu=0)


def format_of(video: str) -> gpubuf.Format:
    with open(video, "rb") as file:
        tags = {tag[:1]: tag[1:] for tag in file.readline().split()}
    if tags.get(b"C", b"420") not in (b"420", b"420jpeg", b"420mpeg2", b"420paldv"):
        sys.exit("this example reads only 8-bit 4:2:0 video")
    return gpubuf.Format("YU12", int(tags[b"W"]), int(tags[b"H"]))


def grab(video: str, picture: gpubuf.Format, folder: Path) -> None:
    with open(video, "rb") as file, share(gpubuf.Ring(picture, 8), folder / "pictures") as ring:
        file.readline()
        while file.readline():
            with ring.acquire() as slot:
                slot.publish(bytes_used=file.readinto(np.asarray(slot.host).data))


def normalize(luma: torch.Tensor, out: torch.Tensor) -> None:
    out.copy_(luma).sub_(128).div_(128)


def preprocess(folder: Path) -> None:
    reader, stream = connect(folder / "pictures"), torch.cuda.current_stream()
    tensor = gpubuf.Format.tensor((1, *reader.format.planes[0].shape), "float16")
    with share(gpubuf.Ring(tensor, 8, backend="device"), folder / "tensors") as ring:
        for frame in reader:
            with frame, ring.acquire() as slot:
                luma = torch.from_dlpack(frame.on(stream).plane(0))
                normalize(luma, out=torch.from_dlpack(slot.on(stream).plane(0)))
                slot.publish(like=frame)  # returns at once; readers get it after the GPU's work


def edges(image: torch.Tensor, sobel: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.conv2d(image.float(), sobel, stride=2).relu_()


def run(video: str) -> Iterator[torch.Tensor]:
    with tempfile.TemporaryDirectory() as name:
        for stage, arguments in (grab, [video, format_of(video)]), (preprocess, []):
            Process(target=stage, args=[*arguments, Path(name)], daemon=True).start()
        sobel = torch.tensor([[[[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]]]], device="cuda")
        for frame in connect(Path(name, "tensors")):
            yield edges(torch.from_dlpack(frame.on(torch.cuda.current_stream()).plane(0)), sobel)


if __name__ == "__main__":
    set_start_method("spawn")
    np.save(sys.argv[2], torch.cat(list(run(sys.argv[1]))).cpu().numpy())

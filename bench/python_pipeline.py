# SPDX-License-Identifier: MIT
"""The three-process example beside the same stages joined by torch.multiprocessing queues."""

import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[1] / "examples/python"))
import pipeline

WIDTH, HEIGHT = 1920, 1080
FRAMES, WARM_UP = 600, 100
DEPTH = 8  # as the example's rings


def grab(video: str, pictures: Any, done: Any) -> None:
    # Shared tensors are reused, which is much faster than making one for each frame.
    size = pipeline.format_of(video).frame_size
    spare = [torch.zeros(size, dtype=torch.uint8).share_memory_() for _ in range(DEPTH + 2)]
    with open(video, "rb") as file:
        file.readline()
        for picture in itertools.cycle(spare):
            if not file.readline():
                break
            file.readinto(picture.numpy().data)
            pictures.put(picture)
    pictures.put(None)
    done.wait()  # a queue's tensors need the process that sent them


def preprocess(pictures: Any, tensors: Any, done: Any) -> None:
    while (picture := pictures.get()) is not None:
        out = torch.empty((1, HEIGHT, WIDTH), dtype=torch.float16, device="cuda")
        pipeline.normalize(picture[: WIDTH * HEIGHT].view(HEIGHT, WIDTH).cuda(), out)
        tensors.put(out)
    tensors.put(None)
    done.wait()


def run_with_queues(video: str) -> Iterator[torch.Tensor]:
    processes = torch.multiprocessing
    pictures, tensors, done = processes.Queue(DEPTH), processes.Queue(DEPTH), processes.Event()
    processes.Process(target=grab, args=(video, pictures, done), daemon=True).start()
    processes.Process(target=preprocess, args=(pictures, tensors, done), daemon=True).start()
    sobel = torch.tensor([[[[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]]]], device="cuda")
    while (image := tensors.get()) is not None:
        yield pipeline.edges(image, sobel)
    done.set()


def time_frames(results: Iterator[torch.Tensor]) -> tuple[float, torch.Tensor]:
    """Microseconds a frame, and each result's sum."""
    sums = [result.sum() for result in itertools.islice(results, WARM_UP)]
    torch.cuda.synchronize()
    began = time.perf_counter_ns()
    sums += [result.sum() for result in itertools.islice(results, FRAMES - WARM_UP)]
    torch.cuda.synchronize()
    each = (time.perf_counter_ns() - began) / (FRAMES - WARM_UP) / 1000
    if len(sums) != FRAMES or next(results, None) is not None:
        raise RuntimeError("a pipeline gave the wrong number of frames")
    return each, torch.stack(sums)


def measure_pipelines(rounds: int) -> dict[str, list[float]]:
    """The two sides take turns, and must give the same results."""
    torch.multiprocessing.set_start_method("forkserver")
    torch.multiprocessing.set_forkserver_preload(["torch", "cupy"])
    noise = np.random.default_rng(0).bytes(WIDTH * HEIGHT * 3 // 2 + FRAMES)
    samples: dict[str, list[float]] = {"ours": [], "peer": []}
    with tempfile.NamedTemporaryFile() as video:
        video.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT}\n".encode())
        for frame in range(FRAMES):
            video.write(b"FRAME\n" + noise[frame : frame - FRAMES])
        video.flush()
        for _ in range(rounds):
            ours, our_sums = time_frames(pipeline.run(video.name))
            peer, peer_sums = time_frames(run_with_queues(video.name))
            if not torch.allclose(our_sums, peer_sums, rtol=1e-6, atol=0):
                raise RuntimeError("the two pipelines gave different results")
            samples["ours"].append(ours)
            samples["peer"].append(peer)
    return samples

# SPDX-License-Identifier: MIT
"""The Python binding beside PyTorch's and CuPy's pinned memory. Needs both, and a GPU."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cupy
import numpy as np
import torch
from python_pipeline import measure_pipelines
from python_tensors import OPERATORS, STAGED, all_contenders

import gpubuf

FRAMES = {"1080p RGB": (1920, 1080), "4K RGB": (3840, 2160)}
SLOT_SIZE = 1920 * 1080 * 3
SLOTS = 4

Work = Callable[[], object]


@dataclass
class Comparison:
    name: str
    ours: Work
    peer_name: str
    peer: Work
    calls: int  # in one sample


def sample(work: Work, calls: int) -> float:
    """Microseconds a call."""
    began = time.perf_counter_ns()
    for _ in range(calls):
        work()
    return (time.perf_counter_ns() - began) / calls / 1000


def measure(comparison: Comparison, rounds: int) -> dict[str, list[float]]:
    """The two sides take turns, and the first tenth is thrown away."""
    samples: dict[str, list[float]] = {"ours": [], "peer": []}
    for _ in range(rounds + rounds // 10):
        samples["ours"].append(sample(comparison.ours, comparison.calls))
        samples["peer"].append(sample(comparison.peer, comparison.calls))
    return {side: times[-rounds:] for side, times in samples.items()}


def frame_comparisons(name: str, width: int, height: int) -> Iterator[Comparison]:
    """From bytes on the host to floats from 0 to 1 in device memory, waited for."""
    stream = torch.cuda.current_stream()
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    pageable = torch.from_numpy(pixels)
    flat, pinned = pageable.flatten(), pageable.pin_memory()
    buffer_host = torch.from_dlpack(gpubuf.Buffer(pixels.nbytes, gpu=0).host)
    pool = gpubuf.Pool(pixels.nbytes, SLOTS, gpu=0)
    ring = gpubuf.Ring(gpubuf.Format("RGB3", width, height), SLOTS, gpu=0)
    reader = ring.reader(gpu=0)

    def scale(frame: torch.Tensor) -> torch.Tensor:
        result = frame * (1 / 255)
        stream.synchronize()
        return result

    def capture() -> torch.Tensor:
        ring.acquire().publish()  # as a camera would, having written there
        return torch.from_dlpack(next(reader).on(stream).plane(0))

    def cloned() -> torch.Tensor:
        return scale(capture().clone())

    def in_place() -> torch.Tensor:
        return scale(capture())

    def staged() -> torch.Tensor:
        with pool.acquire() as slot:
            torch.from_dlpack(slot.host).copy_(flat)
            return scale(torch.from_dlpack(slot.on(stream)).clone().view(pixels.shape))

    def buffered() -> torch.Tensor:
        buffer_host.copy_(flat)
        return scale(buffer_host.to("cuda", non_blocking=True).view(pixels.shape))

    def pin_and_send() -> torch.Tensor:
        return scale(pageable.pin_memory().to("cuda", non_blocking=True))

    def send() -> torch.Tensor:
        return scale(pinned.to("cuda", non_blocking=True))

    for _ in range(SLOTS):
        with ring.acquire() as slot:
            np.asarray(slot.host.plane(0))[:] = pixels
            slot.publish()
        next(reader).close()
    expected = scale(pageable.cuda())
    for work in [cloned, in_place, buffered, staged, pin_and_send, send]:
        if not torch.equal(work(), expected):
            raise RuntimeError(f"{work.__name__} gave a wrong result")

    usual = "pin_memory() and to()"
    yield Comparison(f"{name}, a ring's frame, cloned", cloned, usual, pin_and_send, 5)
    yield Comparison(f"{name}, a ring's frame, in place", in_place, usual, pin_and_send, 5)
    yield Comparison(f"{name}, pageable, through a buffer", buffered, usual, pin_and_send, 5)
    yield Comparison(f"{name}, pageable, through a slot", staged, usual, pin_and_send, 5)
    yield Comparison(f"{name}, a ring's frame, cloned", cloned, "to(), pinned already", send, 5)


def slot_comparisons() -> Iterator[Comparison]:
    """Taking warm pinned memory for a frame, and giving it back."""
    pool = gpubuf.Pool(SLOT_SIZE, SLOTS, gpu=0)
    empty, uint8, allocate = torch.empty, torch.uint8, cupy.cuda.alloc_pinned_memory
    peers: dict[str, Work] = {
        "PyTorch's allocator": lambda: empty(SLOT_SIZE, dtype=uint8, pin_memory=True),
        "CuPy's allocator": lambda: allocate(SLOT_SIZE),
    }
    for name, peer in peers.items():
        yield Comparison("a warm slot", lambda: pool.acquire(), name, peer, 1000)


def tensor_comparisons() -> Iterator[Comparison]:
    for one in all_contenders():
        for name, peer in one.peers.items():
            yield Comparison(one.name, one.ours, name, peer, 5)


def spread(times: list[float]) -> str:
    deciles = statistics.quantiles(times, n=10, method="inclusive")
    return f"{deciles[4]:.4g} ({deciles[0]:.4g} to {deciles[8]:.4g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print every sample, in microseconds")
    parser.add_argument("--rounds", type=int, default=100, help="samples for each side")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")

    comparisons = [
        comparison for name, size in FRAMES.items() for comparison in frame_comparisons(name, *size)
    ]
    measured = [
        (comparison.name, comparison.peer_name, measure(comparison, options.rounds))
        for comparison in [*comparisons, *slot_comparisons(), *tensor_comparisons()]
    ]
    pipelines = measure_pipelines(max(2, options.rounds // 33))
    measured.append(("1080p through three processes", "torch.multiprocessing queues", pipelines))
    report = []
    at_4k: dict[str, list[float]] = defaultdict(list)  # in the order of all_contenders()
    for work, peer, samples in measured:
        ratio = statistics.median(samples["peer"]) / statistics.median(samples["ours"])
        report.append({"work": work, "against": peer, "ratio": ratio, **samples})
        if "3840x2160" in work:
            at_4k[peer].append(ratio)
        if not options.json:
            print(
                f"{work}: {spread(samples['ours'])} us; "
                f"{peer}: {spread(samples['peer'])} us; {ratio:.2f} times as fast"
            )
    ratios = {
        "pipeline_vs_torch_queue": report[-1]["ratio"],
        "tensor_vs_torch": min(at_4k[OPERATORS][:3]),
        "tensor_unfiltered_vs_torch": min(at_4k[OPERATORS][3:]),
        "tensor_unfiltered_vs_staged": min(at_4k[STAGED][3:5]),
    }
    machine = {
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "cupy": cupy.__version__,
        "backend": gpubuf.Buffer(SLOT_SIZE).info().backend,
    }
    print(
        json.dumps({**machine, "ratios": ratios, "results": report})
        if options.json
        else {**machine, **ratios}
    )


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""Running gpubuf record and gpubuf replay beside rings and readers of this process."""

import contextlib
import struct
import time
from concurrent.futures import ThreadPoolExecutor

from samples import TIMEOUT, running, sample_of, summary_of

import gpubuf


def shared_ring(form, socket, slots=8, **options):
    ring = gpubuf.Ring(form, slots, meta_size=64, **options)
    ring.share(socket)
    return ring


def record(file, streams, *arguments, **options):
    """`streams` maps each socket's name to a format and its samples."""
    sockets = [file.with_name(name) for name in streams]
    rings = [shared_ring(form, at) for at, (form, _) in zip(sockets, streams.values(), strict=True)]
    with running("record", *sockets, "-o", file, *arguments, **options) as recorder:
        for ring, (_, samples) in zip(rings, streams.values(), strict=True):
            ring.wait_for_readers(1, TIMEOUT)
            for sample in samples:
                sample.publish(ring)
            ring.close()
        return summary_of(recorder)


def read_ring(socket, player):
    """The format and the samples. The format is None if the player fails before it shares."""
    form, samples = None, []
    with contextlib.suppress(gpubuf.Error):
        while not socket.exists() and player.poll() is None:
            time.sleep(0.002)
        wait = 0 if player.poll() is not None else TIMEOUT
        with gpubuf.Reader(socket, wait=wait, keep_damaged=True) as reader:
            form = reader.format
            for frame in reader:
                with frame:
                    samples.append(sample_of(frame))
    return form, samples


def replay(file, *arguments, rings=1, speed="max", folder=None, **options):
    """The summary, and then what each ring gave."""
    sockets = [(folder or file.parent) / f"replay-{number}" for number in range(rings)]
    flags = ["--share", *sockets, "--speed", speed, "--wait-for-readers", 1, *arguments]
    with running("replay", file, *flags, **options) as player, ThreadPoolExecutor(rings) as pool:
        streams = list(pool.map(lambda socket: read_ring(socket, player), sockets))
        return summary_of(player), *streams


def samples_in(path, topic="/a"):
    return [sample_of(frame) for frame in gpubuf.Recording(path)[topic]]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def records_in(data):
    """The offset, opcode and end of each record that is outside a chunk and whole."""
    offset = 8
    while offset + 9 <= len(data):
        opcode, size = struct.unpack_from("<BQ", data, offset)
        if opcode == 0 or offset + 9 + size > len(data):
            return
        yield offset, opcode, offset + 9 + size
        offset += 9 + size


def committed_size(data):
    return struct.unpack_from("<Q", data, data.index(b"gpubuf\2\0\0\0") + 10)[0]


def committed_frames(data):
    size = committed_size(data)
    return sum(opcode == 6 and end <= size for _, opcode, end in records_in(data))

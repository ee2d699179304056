# SPDX-License-Identifier: MIT
"""A view keeps its memory and its slot, whatever is closed, deleted or collected first."""

import gc
import os
import random
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, finish, publish, start, take


def resources():
    gc.collect()
    return len(os.listdir("/proc/self/fd")), Path("/proc/self/maps").read_text().count("memfd:")


class World:
    """Objects of every kind, and arrays with the value that each must go on showing."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random = random.Random(seed)
        self.folder = folder
        self.things: list[Any] = []
        self.arrays: list[tuple[Any, int]] = []
        self.checked = 0

    def pick(self, kind):
        things = [thing for thing in self.things if isinstance(thing, kind) and not thing.closed]
        return self.random.choice(things) if things else None

    def watch(self, view, value):
        array = self.random.choice([np.asarray, np.from_dlpack, memoryview])(view)
        self.arrays.append((array[1:], value))

    def fill(self, thing):
        value = self.random.randrange(1, 256)
        np.asarray(thing.host)[:] = value
        self.watch(thing.host, value)
        self.things.append(thing)
        return value

    def make(self):
        if not self.pick(gpubuf.Pool):
            self.things.append(gpubuf.Pool(4096, 3))
            self.fill(gpubuf.Buffer(4096))
        if not self.pick(gpubuf.Ring):
            ring, path = gpubuf.Ring(GREY, 4), self.folder / str(self.random.getrandbits(32))
            ring.share(path)
            self.things += [ring, gpubuf.Reader(path)]
        elif len(self.things) < 20:
            mode = self.random.choice(["every", "latest"])
            self.things.append(self.pick(gpubuf.Ring).reader(mode=mode))

    def acquire(self):
        if pool := self.pick(gpubuf.Pool):
            self.fill(pool.acquire(timeout=0))

    def write(self):
        if ring := self.pick(gpubuf.Ring):
            slot = ring.acquire(timeout=0)
            value = self.fill(slot)
            if self.random.random() < 0.8:
                slot.publish(timestamp_ns=value)

    def read(self):
        if (reader := self.pick(gpubuf.Reader)) and (frame := reader.next(timeout=0)):
            self.watch(frame.host, frame.timestamp_ns)
            self.things.append(frame)

    def close(self):
        if thing := self.pick(object):
            thing.close()

    def drop(self):
        items = self.random.choice([self.things, self.arrays])
        if items:
            cycle: list[Any] = [items.pop(self.random.randrange(len(items)))]
            if self.random.random() < 0.3:
                cycle.append(cycle)

    def step(self):
        steps = [self.make, self.acquire, self.write, self.read, self.close, self.drop]
        steps.append(lambda: gc.collect(0))
        try:
            self.random.choices(steps, [2, 3, 6, 6, 1, 20, 2])[0]()
        except gpubuf.Timeout:
            return
        except gpubuf.Error as error:  # a ring that was dropped has failed
            if "call end" not in str(error):
                raise
        for array, value in self.arrays:
            assert bytes(array) == bytes([value]) * len(array)
            self.checked += 1


@pytest.mark.parametrize("seed", range(8))
def test_no_order_shows_reused_memory_or_leaks(seed, tmp_path):
    before = resources()
    world = World(seed, tmp_path)
    for _ in range(1500):
        world.step()
    assert world.checked > 200
    del world
    assert resources() == before


def test_an_array_keeps_a_pools_slot():
    pool = gpubuf.Pool(100, 1)
    with pool.acquire() as slot:
        array = np.asarray(slot.host)[5:]
    with pytest.raises(gpubuf.Timeout):
        pool.acquire(timeout=0.01)
    del array
    assert pool.acquire(timeout=0).index == 0


def test_a_writers_array_keeps_its_slot_after_the_publish():
    ring = gpubuf.Ring(GREY, 2)
    slot = ring.acquire()
    array = np.asarray(slot.host)
    array[:] = 200
    slot.publish()
    publish(ring, 5)
    assert (array == 200).all()
    del array
    assert {held.index for held in [ring.acquire(timeout=0), ring.acquire(timeout=0)]} == {0, 1}


@pytest.mark.parametrize("leave", ["close", "del"])
def test_a_left_over_array_does_not_stall_the_writer(leave, tmp_path):
    ring = gpubuf.Ring(GREY, 2)
    ring.share(tmp_path / "ring")
    reader = gpubuf.Reader(tmp_path / "ring")
    publish(ring, 2)
    array = np.asarray(take(reader).host)
    if leave == "close":
        reader.close()
    else:
        del reader
    publish(ring, 10)
    assert not array.any()


def test_a_left_over_array_does_not_keep_the_socket(tmp_path):
    arrays = []
    for value in (1, 2):
        with gpubuf.Ring(GREY, 2) as ring:
            ring.share(tmp_path / "ring")
            arrays.append(np.asarray(ring.acquire().host))
            arrays[-1][:] = value
        assert not (tmp_path / "ring").exists()
    assert [set(array) for array in arrays] == [{1}, {2}]


def test_exit_with_everything_alive_and_daemon_threads_waiting():
    script = """
        import threading, time
        ring, pool = gpubuf.Ring(gpubuf.Format.raw(64), 2), gpubuf.Pool(64, 1)
        reader, slot = ring.reader(), pool.acquire()
        ring.acquire().publish()
        view = memoryview(reader.next().host)
        capsule = slot.host.__dlpack__()

        def poll():
            while True:
                try:
                    reader.next(0)
                except gpubuf.Timeout:
                    pass

        for wait in (reader.next, pool.acquire, poll, poll, poll):
            threading.Thread(target=wait, daemon=True).start()

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.slow = SlowExit()
    """
    assert finish(start(script)) == (0, "", "")


def test_a_forked_child_is_told_and_harms_nothing(tmp_path):
    script = """
        import os
        with gpubuf.Ring(gpubuf.Format.raw(64), 2) as ring:
            ring.share(sys.argv[1])
            reader = ring.reader()
            ring.acquire().publish()
            frame, slot = reader.next(), ring.acquire()
            if os.fork() == 0:
                try:
                    reader.next()
                except gpubuf.Error as error:
                    print(error.code.name)
                sys.exit()
            print(os.wait()[1], ring.stats().slots_in_use, os.path.exists(sys.argv[1]))
            slot.publish()
            print(reader.next().sequence)
    """
    assert finish(start(script, tmp_path / "ring"))[:2] == (0, "FORKED\n0 1 True\n1\n")

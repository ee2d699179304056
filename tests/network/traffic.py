# SPDX-License-Identifier: MIT
"""A steady stream of frames over a link, each of which is checked on the far side."""

import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from link import until
from samples import TIMEOUT, pixels

import gpubuf

FORM = gpubuf.Format("GREY", 1280, 720)


class Traffic:
    """Frames that arrive in bands, and a far reader that checks each one that it gets."""

    def __init__(self, link):
        self.ring, self.link = link.ring(FORM), link
        self.epoch = self.last = self.written = -1
        self.frames = 0
        self.must_end = threading.Event()

    def write(self):
        self.ring.wait_for_readers(1, TIMEOUT)
        for number in itertools.takewhile(lambda _: not self.must_end.is_set(), itertools.count()):
            data = pixels(FORM.frame_size, number)
            with self.ring.acquire(TIMEOUT) as slot:
                slot.begin(number + 1)
                for end in range(len(data) // 4, len(data) + 1, len(data) // 4):
                    memoryview(slot.host)[:end] = data[:end]
                    slot.advance(end)
                    time.sleep(0.0005)
                slot.publish(meta=str(number).encode(), damaged=number % 7 == 0)
            self.written = number
        self.ring.end()

    def read(self):
        for frame in self.link.reader(reconnect=True):
            number = int(frame.meta)
            assert bytes(frame.host) == pixels(FORM.frame_size, number)
            assert (frame.timestamp_ns, frame.damaged) == (number + 1, number % 7 == 0)
            assert number == self.last + 1 if frame.epoch == self.epoch else number > self.last
            self.epoch, self.last, self.frames = frame.epoch, number, self.frames + 1

    @contextlib.contextmanager
    def flowing(self):
        with ThreadPoolExecutor() as pool:
            self.jobs = [pool.submit(self.write), pool.submit(self.read)]
            try:
                self.await_next_ring(-1)
                yield
            except BaseException:
                self.link.close()
                raise
            finally:
                self.must_end.set()
            for job in self.jobs:
                job.result(TIMEOUT)
        assert self.last == self.written

    def await_next_ring(self, epoch):
        until(lambda: self.epoch > epoch or any(job.done() and job.result() for job in self.jobs))


def kill_either_side(link, kills, there=()):
    traffic, dice = Traffic(link), random.Random(1)
    starts = [link.send, lambda: link.receive(prefix=there)]
    sides = [start() for start in starts]
    with traffic.flowing():
        for _ in range(kills):
            time.sleep(dice.uniform(0, 0.03))
            victim, epoch = dice.randrange(2), traffic.epoch
            sides[victim].kill()
            sides[victim].wait()
            sides[victim] = starts[victim]()
            traffic.await_next_ring(epoch)
    assert traffic.frames > kills
    assert [side.wait(TIMEOUT) for side in sides] == [0, 0]

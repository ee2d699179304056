# SPDX-License-Identifier: MIT
"""Two network namespaces, with kills and a link that goes down; and RDMA, in a guest."""

import contextlib
import itertools
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from link import until
from samples import REPO, TIMEOUT, pixels

import gpubuf

FORM = gpubuf.Format("GREY", 1280, 720)


@pytest.fixture
def there(link):
    """The prefix for a command on the other machine."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        prefix = ["nsenter", "--target", str(holder.pid), "--net"]
        ip("link add name near type veth peer name far netns", holder.pid)
        for name, number, where in [("near", 1, []), ("far", 2, prefix)]:
            ip(f"address add 192.0.2.{number}/24 dev", name, prefix=where)
            ip("link set up", name, prefix=where)
        link.address = "192.0.2.2:7000"
        yield prefix
        ip("link delete near")


def ip(words, *more, prefix=()):
    subprocess.run([*prefix, "ip", *words.split(), *map(str, more)], check=True)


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


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.extended)])
def test_every_frame_is_exact_through_kills_of_either_side(link, there, kills):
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


def test_a_link_that_goes_down_is_a_failure_and_both_sides_reconnect(link, there):
    traffic, sides = Traffic(link), [link.send(), link.receive(prefix=there)]
    with traffic.flowing():
        plain, epoch = link.reader(mode="latest"), traffic.epoch
        ip("link set down near")
        with pytest.raises(
            gpubuf.Error, match=r"link from 192\.0\.2\.1 was lost: nothing has come"
        ):
            list(plain)
        link.await_note("send", 'waiting for "192.0.2.2:7000": libfabric')
        ip("link set up near")
        traffic.await_next_ring(epoch)
    assert [side.wait(TIMEOUT) for side in sides] == [0, 0]


@pytest.mark.guest
def test_over_software_rdma_into_the_modules_memory():
    script = [sys.executable, Path(__file__).with_name("over_rdma.py")]
    path = f"PYTHONPATH={os.environ['PYTHONPATH']}:{REPO / 'tests'}"
    subprocess.run([REPO / "scripts/guest", "--", "env", path, *script], check=True)

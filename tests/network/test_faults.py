# SPDX-License-Identifier: MIT
"""Two network namespaces, with kills and a link that goes down; and RDMA, in a guest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from link import until
from samples import REPO, TIMEOUT
from traffic import Traffic, kill_either_side

import gpubuf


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


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.extended)])
def test_every_frame_is_exact_through_kills_of_either_side(link, there, kills):
    kill_either_side(link, kills, there)


def test_a_link_that_goes_down_is_a_failure_and_both_sides_reconnect(link, there):
    traffic, sides = Traffic(link), [link.send(), link.receive(prefix=there)]
    with traffic.flowing():
        plain, epoch = link.reader(mode="latest"), traffic.epoch
        ip("link set down near")
        with pytest.raises(
            gpubuf.Error, match=r"link from 192\.0\.2\.1 was lost: nothing has come"
        ):
            list(plain)
        link.await_note("send", 'waiting for "192.0.2.2:7000"')
        ip("link set up near")
        traffic.await_next_ring(epoch)
    assert [side.wait(TIMEOUT) for side in sides] == [0, 0]


@pytest.mark.guest
def test_over_software_rdma_into_the_modules_memory():
    script = [sys.executable, Path(__file__).with_name("over_rdma.py")]
    path = f"PYTHONPATH={os.environ['PYTHONPATH']}:{REPO / 'tests'}"
    subprocess.run([REPO / "scripts/guest", "--", "env", path, *script], check=True)

# SPDX-License-Identifier: MIT
"""For a guest: the verbs provider on the kernel's software RDMA, into the module's memory."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from link import Link
from samples import TIMEOUT, pixels, summary_of
from traffic import FORM, kill_either_side

# A dummy interface has no speed, and libfabric finds the largest inline size by trial and error.
USUAL_LINES = "speed is unknown|rxe_create_qp"
# The kernel destroys a killed process's RDMA objects newest first, so a receiver's memory region
# goes before its queue pair. A write that arrives in between ends with IB_WC_REM_ACCESS_ERR.
REFUSED_WRITE = "make_send_cqe: non-flush error status = 10"
SETUP = """
    modprobe -a dummy rdma_rxe rdma_ucm
    ip link set lo up
    ip link add card type dummy
    ip address add 192.0.2.1/24 dev card
    ip link set card up
    rdma link add rxe0 type rxe netdev card
"""


def expect_in_kernel_log(*patterns):
    Path("/dev/kmsg").write_text(f"<3>guest: expect: {'|'.join(patterns)}\n")


@contextlib.contextmanager
def new_link():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Link(folder, "192.0.2.1:7000", "verbs")) as link,
    ):
        try:
            yield link
        finally:
            print(*(log.read_text() for log in link.folder.glob("*.log")))


def an_early_reader_follows_the_rows_and_a_wrong_key_is_refused(link):
    ring, other = link.ring(FORM), link.folder / "other"
    other.write_bytes(os.urandom(32))
    receiver = link.receive()
    assert summary_of(link.send(key=other))["error"].startswith("wrong key")
    link.send()
    reader, data = link.reader(early=True), pixels(FORM.frame_size, 1)
    assert reader.info().backend == "module"
    with ring.acquire() as slot:
        slot.begin()
        with reader.next(TIMEOUT) as frame:
            receiver.send_signal(signal.SIGSTOP)  # the rows need no help from it
            for end in (1, 1280 * 500, len(data)):
                memoryview(slot.host)[:end] = data[:end]
                slot.advance(end)
                frame.wait(end, TIMEOUT)
                assert (frame.arrived, bytes(frame.host)[:end]) == (end, data[:end])
            receiver.send_signal(signal.SIGCONT)
            slot.publish()
            assert frame.confirm(TIMEOUT)


def shift_of_timestamps(link, *options):
    """The receiver's clock is 1,000 s ahead."""
    ring = link.ring(FORM)
    link.receive(*options, prefix=["unshare", "--time", "--monotonic", "1000"]), link.send()
    reader = link.reader()
    ring.acquire().publish(timestamp_ns=0)
    return reader.next(TIMEOUT).timestamp_ns / 1e9


expect_in_kernel_log(USUAL_LINES)
subprocess.run(["sh", "-ec", SETUP], check=True)
with new_link() as one:
    an_early_reader_follows_the_rows_and_a_wrong_key_is_refused(one)
with new_link() as one:
    assert shift_of_timestamps(one) == 0
with new_link() as one:
    assert abs(shift_of_timestamps(one, "--local-clock") - 1000) < 0.1
expect_in_kernel_log(USUAL_LINES, REFUSED_WRITE)
with new_link() as one:
    kill_either_side(one, 4)

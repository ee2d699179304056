# SPDX-License-Identifier: MIT
"""Waits let other threads and Ctrl-C in, and tell a timeout from the end from an error."""

import os
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpubuf

from .helpers import GREY, finish, publish, raises, start, take


def test_a_waiting_thread_has_released_the_gil():
    # With no switch interval to speak of, a thread gives up the GIL only by choice.
    script = """
        import threading
        sys.setswitchinterval(1000)
        ring, seen = gpubuf.Ring(gpubuf.Format.raw(64), 2), []
        reader = ring.reader()
        thread = threading.Thread(target=lambda: seen.extend(frame.sequence for frame in reader))
        thread.start()
        for _ in range(2000):
            ring.acquire().publish()
        ring.close()
        thread.join()
        print(seen == list(range(2000)))
    """
    assert finish(start(script)) == (0, "True\n", "")


@pytest.mark.parametrize("wait", ["list(reader)", "ring.acquire()", "pool.acquire()"])
def test_ctrl_c_ends_a_wait(wait):
    process = start(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ring, pool = gpubuf.Ring(gpubuf.Format.raw(64), 2), gpubuf.Pool(64, 1)
        reader, held = ring.reader(), [ring.acquire(), ring.acquire(), pool.acquire()]
        try:
            print("waiting")
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert process.stdout.readline() == "waiting\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert finish(process) == (0, "interrupted\n", "")


def test_close_from_another_thread_ends_a_wait():
    ring, pool = gpubuf.Ring(GREY, 2), gpubuf.Pool(64, 1)
    reader, held = ring.reader(), [ring.acquire(), ring.acquire(), pool.acquire()]
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(list, reader)
        acquiring = [threads.submit(owner.acquire) for owner in (ring, pool)]
        time.sleep(0.1)
        reader.close()
        assert reading.result(30) == []
        assert reader.next() is None
        ring.close()
        pool.close()
        assert all(isinstance(wait.exception(30), gpubuf.Error) for wait in acquiring)
    assert not any(slot.closed for slot in held)


def test_a_timeout_is_not_the_end():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader(spin=1e-4)
    began = time.monotonic()
    with pytest.raises(TimeoutError, match="no frame came in time"):
        reader.next(timeout=0.12)
    assert time.monotonic() - began >= 0.12
    assert select.select([reader], [], [], 0)[0] == []
    publish(ring)
    ring.end()
    assert select.select([reader], [], [], 30)[0] == [reader]
    assert take(reader).sequence == 0
    assert reader.next(timeout=float("inf")) is None
    with raises("END", "ended"):
        ring.acquire()


def test_readers_hear_of_the_writers_exception():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader()
    with pytest.raises(KeyError), ring:
        raise KeyError
    with raises("SYSTEM", "writer raised KeyError"):
        list(reader)

    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader()
    ring.end("the cable is out")
    with raises("SYSTEM", "the cable is out"):
        reader.next()


def test_a_spinning_reader_sleeps_in_the_end():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader(spin=0.05)
    began = time.thread_time()
    with pytest.raises(gpubuf.Timeout):
        reader.next(timeout=1)
    assert time.thread_time() - began < 0.15


def test_a_frame_outlives_its_killed_writer(tmp_path):
    script = """
        import time
        ring = gpubuf.Ring(gpubuf.Format.raw(3), 2)
        ring.share(sys.argv[1])
        while not ring.stats().readers:
            time.sleep(0.01)
        slot = ring.acquire()
        memoryview(slot.host)[:] = b"abc"
        slot.publish()
        time.sleep(60)
    """
    writer = start(script, tmp_path / "ring")
    reader = gpubuf.Reader(tmp_path / "ring", wait=30)
    frame = take(reader)
    writer.kill()
    finish(writer)
    with raises("NO_WRITER", "writer has died"):
        reader.next()
    assert bytes(frame.host) == b"abc"


def test_ctrl_c_ends_a_connect_to_a_stopped_writer(tmp_path):
    writer = start(
        """
        import os, signal
        ring = gpubuf.Ring(gpubuf.Format.raw(8), 2)
        ring.share(sys.argv[1])
        os.kill(os.getpid(), signal.SIGSTOP)
        """,
        tmp_path / "ring",
    )
    os.waitpid(writer.pid, os.WUNTRACED)
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            gpubuf.Reader(sys.argv[1])
        except KeyboardInterrupt as interrupt:
            print("interrupted after", interrupt.__context__)
    """
    began = time.monotonic()
    result = finish(start(script, tmp_path / "ring"))
    writer.kill()
    finish(writer)
    assert result == (0, "interrupted after None\n", "")
    assert time.monotonic() - began < 9  # the library's own wait is 10 s


def test_ctrl_c_ends_a_loop_that_never_waits():
    script = """
        import itertools, os, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        ring = gpubuf.Ring(gpubuf.Format.raw(8), 2)
        slots = iter(ring.acquire, None)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            any(map(gpubuf.RingSlot.close, slots))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert finish(start(script)) == (0, "interrupted\n", "")


def test_close_wakes_a_waiter_on_the_fd():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader()
    with select.epoll() as waiter:
        waiter.register(reader, select.EPOLLIN)
        assert waiter.poll(0) == []
        reader.close()
        assert waiter.poll(30) == [(reader.fileno(), select.EPOLLIN)]
        waiter.unregister(reader)
    assert ring.stats().readers == 0

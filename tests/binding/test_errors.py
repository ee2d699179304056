# SPDX-License-Identifier: MIT
"""Bad arguments, and calls out of order, raise with the cause named."""

import os
import pickle

import pytest

import gpubuf

from .helpers import GREY, publish, raises, take


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        (lambda: gpubuf.Buffer(0), "INVALID", "0 bytes"),
        (lambda: gpubuf.Buffer(-1), "INVALID", "nbytes is -1, which is negative"),
        (lambda: gpubuf.Buffer(1 << 50), "LIMIT", "cannot allocate"),
        (lambda: gpubuf.Buffer(1, gpu=-1), "INVALID", "gpu is -1"),
        (lambda: gpubuf.Buffer(1, gpu=99), "NO_GPU", "GPU|CUDA"),
        (lambda: gpubuf.Buffer(1, backend="THP\n"), "INVALID", r"'THP\\n', which is not one of"),
        (lambda: gpubuf.Buffer(1, label="a\0b"), "INVALID", "label has a NUL"),
        (lambda: gpubuf.Buffer(1, label="é" * 32), "INVALID", "63"),
        (lambda: gpubuf.Pool(1, 1 << 40), "INVALID", "1 to 4096"),
        (lambda: gpubuf.Pool(1, 1).acquire(float("nan")), "INVALID", "timeout must be"),
        (lambda: gpubuf.Pool(1, 1).acquire(-1), "INVALID", "timeout must be"),
        (lambda: gpubuf.Ring(GREY, 1), "INVALID", "2 to 4096 slots"),
        (lambda: gpubuf.Ring(GREY, -2), "INVALID", "slot_count is -2"),
        (lambda: gpubuf.Ring(GREY, 2).reader(mode="all"), "INVALID", "'every', 'latest'"),
        (lambda: gpubuf.Ring(GREY, 2).acquire().publish(), "END", "has ended"),
        (lambda: gpubuf.Format("GREYS", 1, 1), "INVALID", "four ASCII characters"),
        (lambda: gpubuf.Format("MJPG", 1, 1), "UNSUPPORTED", "MJPG"),
        (lambda: gpubuf.Format("GREY", 1 << 32, 1), "INVALID", "width is 4294967296"),
        (lambda: gpubuf.Format.raw(1, frame_rate=(30, 0)), "INVALID", "frame_rate must be"),
        (lambda: gpubuf.Format.raw(1, metadata="x" * 256), "INVALID", "the most is 255"),
        (lambda: gpubuf.Reader(os.fsdecode(b"/no/\xff\n")), "NO_WRITER", r"/no/\\xff"),
        (lambda: gpubuf.Camera("/no/camera"), "NO_DEVICE", "/no/camera"),
    ],
)
def test_bad_arguments(call, code, message):
    with raises(code, message):
        call()


def test_a_path_is_never_cut_at_a_nul(tmp_path):
    with pytest.raises((TypeError, gpubuf.Error)):
        gpubuf.Ring(GREY, 2).share(f"{tmp_path}/a\0b")
    assert not list(tmp_path.iterdir())


def test_a_refused_publish_keeps_the_slot():
    ring = gpubuf.Ring(GREY, 2)
    slot = ring.acquire()
    with raises("INVALID", "at most 3072"):
        slot.publish(bytes_used=3073)
    slot.publish()
    with raises("INVALID", "this slot is closed"):
        slot.publish()
    assert ring.stats().published == 1


def test_what_is_closed_says_so():
    ring, pool = gpubuf.Ring(GREY, 2), gpubuf.Pool(1, 1)
    reader = ring.reader()
    publish(ring)
    for thing, name, use in [
        (gpubuf.Buffer(1), "buffer", lambda buffer: buffer.host),
        (take(reader), "frame", lambda frame: frame.on(None)),
        (pool.acquire(), "slot", lambda slot: slot.host),
        (pool, "pool", gpubuf.Pool.acquire),
        (reader, "reader", gpubuf.Reader.stats),
        (ring, "ring", gpubuf.Ring.reader),
    ]:
        with thing as entered:
            assert entered is thing
        thing.close()
        assert thing.closed
        for call in (use, type(thing).__enter__):
            with raises("INVALID", f"this {name} is closed"):
                call(thing)


def time_out():
    ring = gpubuf.Ring(GREY, 2)
    ring.reader().next(timeout=0)


@pytest.mark.parametrize("call", [lambda: gpubuf.Buffer(0), time_out])
def test_an_error_can_cross_to_another_process(call):
    with pytest.raises(gpubuf.Error) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (caught.type, caught.value.code, str(caught.value))

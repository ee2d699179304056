# SPDX-License-Identifier: MIT
"""What the obvious code gets. tests/ring/defaults.cpp has the library's side."""

import os
import signal
import time

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, finish, publish, raises, start, take
from .stand_in import Stream


def test_damage_is_skipped_named_and_passed_on():
    with gpubuf.Ring(GREY, 4, meta_size=4) as ring, gpubuf.Ring(GREY, 4, meta_size=4) as out:
        plain, stage = ring.reader(), ring.reader(early=True, keep_damaged=True)
        last = out.reader(keep_damaged=True)
        ring.acquire().publish(bytes_used=0, lost_at_source=2, meta=b"ab")
        with pytest.raises(gpubuf.Timeout, match="damaged"):
            plain.next(0.05)
        assert (plain.stats().damaged, plain.stats().dropped) == (1, 1)
        with take(stage) as frame:
            assert frame.confirm()
        out.acquire().publish(like=frame)
        copy = take(last)
        assert (copy.damaged, copy.lost_at_source, copy.meta) == (True, 2, b"ab")
        assert 0 < copy.timestamp_ns == frame.timestamp_ns <= time.monotonic_ns()


def test_an_early_frame_that_turns_out_short():
    with gpubuf.Ring(GREY, 2) as ring, ring.reader(early=True) as reader, ring.acquire() as slot:
        slot.begin()
        frame = take(reader)
        slot.publish(bytes_used=100)
        assert not frame.confirm()
        convert = gpubuf.Converter(GREY, (8, 8))
        with raises("INCOMPLETE", "published short"):
            convert(frame, np.empty(convert.shape, "float32"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("writes", [False, True])
def test_a_forked_child_keeps_the_pixels_that_it_inherited(writes):
    with gpubuf.Ring(GREY, 2) as ring, ring.reader() as reader:
        publish(ring)
        image = np.asarray(take(reader).host.plane(0))
        pool = gpubuf.Pool(8, 1)
        scratch = np.asarray(pool.acquire().host)
        waiting, go = os.pipe()
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            os.read(waiting, 1)
            if writes:  # the parent would never see it
                scratch[0] = 1
            os._exit(int(image.any() or scratch.any()))
        del image, scratch
        np.asarray(pool.acquire(30).host)[:] = 9
        publish(ring, 2)
        os.write(go, b"1")
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status == (-signal.SIGSEGV if writes else 0)


def test_a_consumers_stream_waits_for_the_views_own(cuda, gate):
    own, consumer = Stream(cuda), Stream(cuda)
    with gpubuf.Ring(GREY, 2) as ring, ring.reader() as reader, ring.acquire() as slot:
        view = gpubuf.Buffer(8).on(own)
        gate.block(own)
        capsule = view.__dlpack__(stream=consumer.ptr)
        slot.on(consumer)
        slot.publish()
        with pytest.raises(gpubuf.Timeout):
            reader.next(0.05)
        gate.open()
        take(reader)
        del capsule


@pytest.mark.parametrize("way", ["wait_on", "copy", "upload"])
def test_a_cut_marks_what_a_consumers_stream_publishes(cuda, way):
    own, consumer = Stream(cuda), Stream(cuda)
    source, out = gpubuf.Ring(GREY, 2), gpubuf.Ring(GREY, 2)
    reader, last = source.reader(early=True), out.reader(keep_damaged=True)
    for cut in (False, True, False):
        with source.acquire() as slot, out.acquire() as result:
            slot.begin()
            with take(reader) as frame:
                if way != "upload":
                    frame.wait_on(own, GREY.frame_size)
                view = frame.upload(own) if way == "upload" else frame.on(own)
                capsule = view.__dlpack__(stream=consumer.ptr, copy=way == "copy")
                result.on(consumer)
                result.publish(like=frame)
            if not cut:
                slot.publish()
        del view, capsule
        assert take(last).damaged == cut


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_cannot_view_a_frame_that_it_inherited():
    with gpubuf.Ring(GREY, 2) as ring, ring.reader() as reader:
        publish(ring)
        frame = take(reader)
        if (child := os.fork()) == 0:
            try:
                np.asarray(frame.host)
            except gpubuf.Error as error:
                os._exit(int(error.code != gpubuf.Status.FORKED))
            os._exit(2)
        assert os.waitpid(child, 0)[1] == 0


def test_a_process_exits_while_its_stream_waits_for_a_paused_writer(tmp_path):
    script = """
        reader = gpubuf.Reader(sys.argv[1], early=True, gpu=0)
        out = gpubuf.Ring(reader.format, 2)
        frame, slot = reader.next(), out.acquire()
        copy = frame.upload(None)
        slot.on(None)
        slot.publish()
        with out:
            sys.exit(3)
    """
    with gpubuf.Ring(GREY, 2) as ring, ring.acquire() as slot:
        ring.share(tmp_path / "ring")
        stage = start(script, tmp_path / "ring")
        ring.wait_for_readers(1, 30)
        slot.begin()
        assert finish(stage) == (3, "", "")


@pytest.mark.parametrize("bits", range(9, 17))
def test_white_in_a_deep_file_is_white(bits, tmp_path):
    white = np.full(4, 2**bits - 1, "<u2").tobytes()
    (tmp_path / "in").write_bytes(b"YUV4MPEG2 W2 H2 Cmono%d\nFRAME\n" % bits + white)
    with gpubuf.Camera(tmp_path / "in") as camera:
        convert = gpubuf.Converter(camera.format, (1, 1), dtype="uint8")
        assert convert(take(camera.reader()), np.empty(convert.shape, "uint8")).min() == 255

# SPDX-License-Identifier: MIT
"""Device views on the stand-in for libcuda, with streams that wait until the test lets them go."""

import contextlib
import ctypes
import gc
import signal
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, eventually, publish, raises, take
from .stand_in import Gate, Pointer, Stream, current_gpu


@pytest.fixture
def ring():
    with gpubuf.Ring(GREY, 2) as ring:
        yield ring


@pytest.fixture
def reader(ring):
    with ring.reader() as reader:
        publish(ring)
        yield reader


def assert_held_until_open(ring, gate):
    other = ring.acquire()
    try:
        with pytest.raises(gpubuf.Timeout):
            ring.acquire(timeout=0.05)
    finally:
        gate.open()
    assert ring.acquire(timeout=30).index != other.index


@pytest.mark.parametrize(
    "spell",
    [
        lambda stream: stream,
        lambda stream: stream.ptr,
        lambda stream: types.SimpleNamespace(cuda_stream=stream.ptr, device_index=0),
        lambda stream: types.SimpleNamespace(__cuda_stream__=lambda: (0, stream.ptr)),
    ],
    ids=["cupy", "handle", "torch", "protocol"],
)
def test_the_slot_waits_for_work_queued_while_a_view_lived(cuda, ring, reader, gate, spell):
    stream = Stream(cuda)
    with take(reader) as frame:
        view = frame.on(spell(stream)).plane(0)
    gate.block(stream)
    del view
    assert_held_until_open(ring, gate)


def test_the_slot_waits_for_the_dlpack_consumers_stream(cuda, ring, reader, gate, monkeypatch):
    current = [Stream(cuda)]
    cupy = types.SimpleNamespace(cuda=types.SimpleNamespace(get_current_stream=lambda: current[0]))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    capsule = take(reader).on(None).__dlpack__(stream=current[0].ptr, max_version=(1, 0))
    gate.block(current[0])
    stream = weakref.ref(current.pop())
    assert stream() is not None
    del capsule
    assert stream() is None
    assert_held_until_open(ring, gate)


@pytest.mark.parametrize("kind", ["frame", "slot"])
def test_a_default_stream_is_that_of_the_views_gpu(cuda, ring, reader, kind):
    pool = gpubuf.Pool(100, 2)
    view = (take(reader) if kind == "frame" else pool.acquire()).on(None, gpu=1)
    with current_gpu(cuda, 1):
        gate = Gate(cuda)
        gate.block(None, gpu=1)
    del view
    assert_held_until_open(ring if kind == "frame" else pool, gate)


def test_a_frame_keeps_its_stream(cuda, reader):
    stream = Stream(cuda)
    view, alive = take(reader).on(stream), weakref.ref(stream)
    del stream
    gc.collect()
    assert alive() is not None
    del view
    assert alive() is None


def test_a_frame_dropped_during_a_graph_capture_goes_back_afterwards(cuda, ring, reader):
    stream = Stream(cuda)
    view = take(reader).on(stream)
    assert cuda.cuStreamBeginCapture_v2(stream.handle, 0) == 0
    del view
    assert cuda.cuStreamEndCapture(stream.handle, ctypes.byref(Pointer())) == 0
    assert ring.stats().slots_in_use == 1
    with pytest.raises(gpubuf.Timeout):
        reader.next(timeout=0)
    eventually(lambda: ring.stats().slots_in_use == 0)


@pytest.mark.parametrize("gpu", [None, 0])
@pytest.mark.parametrize("tie", [gpubuf.Slot.on, gpubuf.Slot.release_after])
def test_a_pools_slot_waits_for_its_stream(cuda, gate, tie, gpu):
    pool, stream = gpubuf.Pool(100, 2, gpu=gpu), Stream(cuda)
    gate.block(stream)
    tie(pool.acquire(), stream)
    assert_held_until_open(pool, gate)


def test_a_pools_slot_waits_for_a_consumers_stream_too(cuda, gate):
    first, second = Stream(cuda), Stream(cuda)
    pool = gpubuf.Pool(100, 1)
    pool.acquire().on(first).__dlpack__(stream=-1)
    capsule = pool.acquire(30).on(first).__dlpack__(stream=second.ptr)
    gate.block(second)
    del capsule
    try:
        with pytest.raises(gpubuf.Timeout):
            pool.acquire(0.05)
    finally:
        gate.open()
    assert pool.acquire(30).index == 0


def test_what_a_device_view_tells_its_consumers(cuda):
    ring = gpubuf.Ring(gpubuf.Format("Y16", 10, 6, pitch=32), 2, gpu=0)
    reader = ring.reader()
    publish(ring, 2)
    frame = [take(reader), take(reader)][1]
    registered = Pointer()
    host = Pointer(frame.host.address)
    assert cuda.cuMemHostGetDevicePointer_v2(ctypes.byref(registered), host, 0) == 0
    view = frame.on(None).plane(0)
    assert view.__dlpack_device__() == (2, 0)
    assert view.__cuda_array_interface__ == {
        "version": 3,
        "shape": (6, 10),
        "strides": (32, 2),
        "typestr": "<u2",
        "data": (registered.value, True),
        "stream": None,
    }
    with pytest.raises(TypeError):
        memoryview(view)
    assert not hasattr(frame.host, "__cuda_array_interface__")


def test_a_view_is_on_its_streams_gpu(cuda):
    buffer = gpubuf.Buffer(10)
    far = types.SimpleNamespace(ptr=0, device_id=1)
    assert [buffer.on(None).gpu, buffer.on(far).gpu, buffer.on(None, gpu=1).gpu] == [0, 1, 1]
    assert gpubuf.Buffer(10, gpu=1).on(None).__dlpack_device__() == (2, 1)
    with raises("INVALID", "the stream is on GPU 1"):
        buffer.on(far, gpu=0)
    for bad in ("default", -1, 1.0, True):
        with pytest.raises(TypeError, match="stream must be"):
            buffer.on(bad)


@pytest.mark.parametrize(
    "members",
    [{"record": None, "done": True}, {"device_id": 0, "mem": None}, {"device_id": 0, "size": 8}],
    ids=["event", "pointer", "memory"],
)
def test_cupys_other_handles_are_no_streams(cuda, reader, members):
    with pytest.raises(TypeError, match="stream must be"):
        take(reader).on(types.SimpleNamespace(ptr=0x12345678, **members))


def test_the_slot_waits_for_a_torch_stream_of_any_device(cuda, ring, reader, gate, monkeypatch):
    stream = Stream(cuda)

    def cuda_stream(stream_id, device_index, device_type):
        return types.SimpleNamespace(cuda_stream={3: stream.ptr}[stream_id], device_index=0)

    def generic(kind):
        device = types.SimpleNamespace(type=kind)
        return types.SimpleNamespace(stream_id=3, device_index=0, device_type=1, device=device)

    monkeypatch.setitem(sys.modules, "torch", types.ModuleType("torch"))
    monkeypatch.setitem(sys.modules, "torch.cuda", types.SimpleNamespace(Stream=cuda_stream))
    with take(reader) as frame:
        with pytest.raises(TypeError, match="must be a CUDA stream"):
            frame.on(generic("cpu"))
        frame.on(generic("cuda"))
        gate.block(stream)
    assert_held_until_open(ring, gate)


def test_arrays_that_cupy_keeps_do_not_fill_the_ring(cuda, monkeypatch):
    kept = []
    cupy = types.SimpleNamespace(alloc_pinned_memory=lambda size: kept.clear())
    monkeypatch.setitem(sys.modules, "cupy.cuda", cupy)
    ring = gpubuf.Ring(GREY, 2, gpu=0)
    reader = ring.reader()
    for _ in range(6):
        publish(ring)
        kept.append(np.asarray(take(reader).host.plane(0)))
    assert [array[0, 0] for array in kept] == [4, 5]


class Tensor(ctypes.Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = (("head", Pointer * 3), ("flags", ctypes.c_uint64), ("data", Pointer))


def test_a_device_copy_follows_the_stream_and_holds_no_slot(cuda, ring, reader, gate):
    producer, consumer = Stream(cuda), Stream(cuda)
    source, result = gpubuf.Buffer(64, gpu=0), gpubuf.Buffer(64, gpu=0)
    gate.block(producer)
    capsule = source.on(producer).__dlpack__(stream=consumer.ptr, max_version=(1, 0), copy=True)
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(Tensor), ctypes.py_object, ctypes.c_char_p)
    tensor = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")[0]
    assert tensor.flags == 2  # copied, and not read-only
    assert tensor.data != source.on(None).address

    back = [Pointer(result.on(None).address), Pointer(tensor.data), ctypes.c_size_t(64)]
    assert cuda.cuMemcpyAsync(*back, consumer.handle) == 0
    np.asarray(source.host).fill(7)  # as the producer's kernel would
    gate.open()
    assert cuda.cuStreamSynchronize(consumer.handle) == 0
    assert set(np.asarray(result.host)) == {7}

    of_frame = take(reader).on(producer).plane(0).__dlpack__(copy=True)
    eventually(lambda: ring.stats().slots_in_use == 0)
    del of_frame


def test_ctrl_c_ends_a_close_that_waits_for_the_gpu(cuda, gate):
    buffer = gpubuf.Buffer(64, gpu=0)
    gate.block(None)

    def close():
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        buffer.close()
        while True:
            pass

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        close()
    signal.signal(signal.SIGALRM, previous)


@contextlib.contextmanager
def own_context(cuda):
    context = Pointer()
    assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    yield
    assert cuda.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0


def test_a_slot_waits_for_the_default_stream_that_it_was_tied_to(cuda):
    pool = gpubuf.Pool(100, 2, gpu=0)
    with own_context(cuda):
        gate, view = Gate(cuda), pool.acquire().on(None)
        gate.block(None)
    del view
    assert_held_until_open(pool, gate)


@pytest.mark.parametrize("known_by", ["its stream", "the closing thread"])
def test_closing_a_buffer_waits_for_another_context(cuda, known_by):
    buffer = gpubuf.Buffer(64, gpu=0)

    def assert_close_waits():
        threading.Timer(0.1, gate.open).start()
        buffer.close()
        assert np.asarray(gate.word.host).all()

    with own_context(cuda):
        gate, stream = Gate(cuda), Stream(cuda)
        gate.block(stream)
        if known_by == "the closing thread":
            assert_close_waits()
    if known_by == "its stream":
        buffer.on(stream)
        assert_close_waits()

# SPDX-License-Identifier: MIT
"""PyTorch and CuPy on a real GPU."""

import ctypes
import gc
import threading
import time

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, finish, publish, start, take

pytestmark = pytest.mark.gpu
CYCLES = 20_000_000  # about 10 ms


class Torch:
    def __init__(self, convert="from_dlpack"):
        self.library = pytest.importorskip("torch")
        self.stream, self.using = self.library.cuda.Stream, self.library.cuda.stream
        self.array = getattr(self.library, convert)
        self.synchronize = self.library.cuda.synchronize

    def dawdle(self):
        self.library.cuda._sleep(CYCLES)

    def address(self, array):
        assert array.is_cuda
        return array.data_ptr()

    def doubled(self, array):
        return array.to(self.library.int32) * 2

    def fetch(self, array):
        return array.cpu().numpy()


class CuPy:
    def __init__(self, convert):
        self.library = pytest.importorskip("cupy")
        self.array = getattr(self.library, convert)
        self.synchronize = self.library.cuda.Device().synchronize
        loop = f"for (long long t = clock64(); clock64() - t < {CYCLES};) {{}}"
        self.kernel = self.library.RawKernel(f'extern "C" __global__ void f() {{ {loop} }}', "f")

    def stream(self):
        return self.library.cuda.Stream(non_blocking=True)

    def using(self, stream):
        return stream

    def dawdle(self):
        self.kernel((1,), (1,), ())

    def address(self, array):
        return array.data.ptr

    def doubled(self, array):
        return array.astype("int32") * 2

    def fetch(self, array):
        return array.get()


@pytest.fixture(params=["torch", "cupy.asarray", "cupy.from_dlpack"])
def gpu(request):
    library, _, convert = request.param.partition(".")
    gpu = Torch() if library == "torch" else CuPy(convert)
    # The first use of a kernel loads it, which would wait for the slow one.
    gpu.dawdle()
    for view in (gpubuf.Buffer(64).on(None), any_plane()):
        gpu.doubled(gpu.array(view))
    gpu.synchronize()
    return gpu


def any_plane():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader()
    publish(ring)
    return take(reader).on(None).plane(0)


def registered_address(view):
    """From the driver, which fails unless that memory is registered."""
    address = ctypes.c_void_p()
    ask = ctypes.CDLL("libcuda.so.1").cuMemHostGetDevicePointer_v2
    assert ask(ctypes.byref(address), ctypes.c_void_p(view.address), 0) == 0
    return address.value


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("fourcc", "pitch"), [("NV12", 2048), ("Y16", 0), ("RGB3", 5761)])
def test_computing_on_frames_at_the_registered_address(gpu, fourcc, pitch, shared, tmp_path):
    ring = gpubuf.Ring(gpubuf.Format(fourcc, 1920, 1080, pitch=pitch), 2)
    ring.share(tmp_path / "ring")
    reader = gpubuf.Reader(tmp_path / "ring", gpu=0) if shared else ring.reader()
    stream = gpu.stream()
    for seed in range(3):
        with ring.acquire() as slot:
            memoryview(slot.host)[:] = np.random.default_rng(seed).bytes(ring.format.frame_size)
            slot.publish()
        with take(reader) as frame, gpu.using(stream):
            for index in range(frame.host.plane_count):
                array = gpu.array(frame.on(stream).plane(index))
                assert gpu.address(array) == registered_address(frame.host.plane(index))
                expected = np.asarray(frame.host.plane(index)).astype("int32") * 2
                assert np.array_equal(gpu.fetch(gpu.doubled(array)), expected)


@pytest.mark.parametrize("named", [True, False], ids=["named", "current"])
def test_a_slow_side_stream_never_sees_its_slot_reused(gpu, named, tmp_path):
    script = """
        import time
        with gpubuf.Ring(gpubuf.Format("GREY", 64, 48), 3) as ring:
            ring.share(sys.argv[1])
            while not ring.stats().readers:
                time.sleep(0.01)
            for number in range(60):
                slot = ring.acquire()
                memoryview(slot.host)[:] = bytes([number]) * 64 * 48
                slot.publish()
    """
    writer = start(script, tmp_path / "ring")
    side, results = gpu.stream(), []
    with gpubuf.Reader(tmp_path / "ring", gpu=0, wait=30) as reader, gpu.using(side):
        for frame in reader:
            gpu.dawdle()
            results.append(gpu.doubled(gpu.array(frame.on(side if named else None).plane(0))))
    gpu.synchronize()
    assert [set(gpu.fetch(result).flat) for result in results] == [{2 * n} for n in range(60)]
    assert finish(writer) == (0, "", "")


def test_a_slow_side_stream_never_sees_a_pools_slot_reused(gpu):
    pool, side, results = gpubuf.Pool(64, 2, gpu=0), gpu.stream(), []
    with gpu.using(side):
        for number in range(30):
            with pool.acquire() as slot:
                np.asarray(slot.host)[:] = number
                gpu.dawdle()
                results.append(gpu.doubled(gpu.array(slot.on(side))))
    gpu.synchronize()
    assert [set(gpu.fetch(result)) for result in results] == [{2 * n} for n in range(30)]


def test_a_buffer_outlasts_work_that_is_only_queued(gpu):
    side = gpu.stream()
    with gpu.using(side), gpubuf.Buffer(64) as buffer:
        np.asarray(buffer.host)[:] = 21
        array = gpu.array(buffer.on(side))
        for _ in range(10):
            gpu.dawdle()
        result = gpu.doubled(array)
    del array
    gc.collect()
    gpu.synchronize()
    assert set(gpu.fetch(result)) == {42}


def test_a_kernel_writes_where_numpy_reads(gpu):
    buffer = gpubuf.Buffer(1 << 20)
    array = gpu.array(buffer.on(None))
    array += 3
    gpu.synchronize()
    assert (np.asarray(buffer.host) == 3).all()


def test_exit_with_tensors_alive_and_work_queued():
    script = """
        import cupy, torch
        ring = gpubuf.Ring(gpubuf.Format("GREY", 64, 48), 2)
        reader = ring.reader()
        ring.acquire().publish()
        frame = reader.next()
        with cupy.cuda.Stream(non_blocking=True):
            array = cupy.from_dlpack(frame.on(None))
        tensor = torch.from_dlpack(frame.on(torch.cuda.Stream()))
        torch.cuda._sleep(200_000_000)
        total = tensor.sum()
    """
    assert finish(start(script)) == (0, "", "")


def test_a_dlpack_copy_is_in_device_memory_and_holds_no_slot(gpu):
    ring = gpubuf.Ring(gpubuf.Format("GREY", 64, 48, pitch=80), 2)
    reader, side, other, copies = ring.reader(), gpu.stream(), gpu.stream(), []
    for _ in range(6):
        publish(ring)
        with take(reader) as frame:
            with gpu.using(side):
                gpu.dawdle()
            with gpu.using(other):
                copy = gpu.library.from_dlpack(frame.on(side).plane(0), copy=True)
                assert gpu.address(copy) != registered_address(frame.host)
                copy += 1
                copies.append(copy)
    gpu.synchronize()
    assert [set(gpu.fetch(copy).flat) for copy in copies] == [{n + 1} for n in range(6)]


def test_cupy_copies_of_host_views_keep_the_ring_running():
    gpu = CuPy("asarray")
    ring = gpubuf.Ring(GREY, 3, gpu=0)
    reader, results = ring.reader(), []
    writer = threading.Thread(target=publish, args=(ring, 20))
    writer.start()
    for _ in range(20):
        gpu.dawdle()
        results.append(gpu.library.asarray(np.asarray(take(reader).host.plane(0))))
    writer.join()
    assert [set(gpu.fetch(result).flat) for result in results] == [{n} for n in range(20)]


def test_what_is_a_stream_and_what_is_not():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    pool, stream = gpubuf.Pool(64, 1, gpu=0), torch.Stream(device="cuda")
    with pool.acquire() as slot:
        memory = cupy.cuda.alloc(8)
        others = [cupy.cuda.Event(), memory, memory.mem, torch.cuda.Event(), torch.Stream("cpu")]
        for other in others:
            with pytest.raises(TypeError, match="stream must be"):
                slot.on(other)
        with stream:
            torch.cuda._sleep(20 * CYCLES)
        slot.on(stream)
    pool.acquire(timeout=30)
    assert stream.query()


@pytest.mark.parametrize("backend", ["auto", "device"])
def test_a_frame_written_behind_a_slow_kernel_arrives_whole(gpu, backend):
    writing, reading = gpu.stream(), gpu.stream()
    tensor = gpubuf.Format.tensor((3, 5, 7), "float16")
    with gpubuf.Ring(tensor, 3, backend=backend, meta_size=1) as ring, ring.reader() as reader:
        for number in range(1, 30):
            with gpu.using(writing), ring.acquire(timeout=30) as slot:
                gpu.dawdle()
                out = gpu.array(slot.on(writing).plane(0))
                out[:] = number
                slot.publish(meta=bytes([number]))
            with gpu.using(reading), take(reader) as frame:
                view = frame.upload(reading) if number % 2 else frame.on(reading)
                found = gpu.fetch(gpu.array(view.plane(0)))
            assert (found.shape, found.dtype, frame.meta[0]) == ((3, 5, 7), np.float16, number)
            assert (found == number).all()


@pytest.mark.parametrize("dtype", ["bfloat16", "complex64", "int64"])
def test_pytorch_gets_a_tensors_type(dtype):
    torch = pytest.importorskip("torch")
    tensor = gpubuf.Format.tensor(torch.Size([2, 3]), getattr(torch, dtype))
    with gpubuf.Ring(tensor, 2, backend="device") as ring, ring.reader() as reader:
        values = torch.arange(6, device="cuda").view(2, 3).to(getattr(torch, dtype))
        with ring.acquire() as slot:
            torch.mul(values, 2, out=torch.from_dlpack(slot.on(None).plane(0)))
            slot.publish()
        assert torch.equal(torch.from_dlpack(take(reader).on(None).plane(0)), values * 2)


def test_calls_run_band_by_band_as_the_rows_arrive(gpu):
    ring = gpubuf.Ring(GREY, 2, gpu=0)
    reader, stream = ring.reader(early=True, gpu=0), gpu.stream()
    with gpu.using(stream):  # allocating under a waiting kernel could wait for it
        warm = [gpu.doubled(gpu.array(any_plane())[:16]) for _ in range(3)]
    del warm
    with ring.acquire() as slot:
        slot.begin()
        with take(reader) as frame, gpu.using(stream):
            luma, bands = gpu.array(frame.on(stream).plane(0)), []
            for row in (0, 16, 32):
                frame.wait_on(stream, (row + 16) * 64)
                bands.append(gpu.doubled(luma[row : row + 16]))
        for band in range(3):
            time.sleep(0.01)
            np.asarray(slot.host.plane(0))[16 * band : 16 * band + 16] = band + 1
            slot.advance((band + 1) * 16 * 64)
        slot.publish()
    gpu.synchronize()
    assert [np.unique(gpu.fetch(band)).tolist() for band in bands] == [[2], [4], [6]]


@pytest.fixture(params=["torch.from_dlpack", "torch.as_tensor", "cupy.asarray", "cupy.from_dlpack"])
def any_gpu(request):
    """With each kernel of these tests loaded, since loading waits for the others."""
    library, _, convert = request.param.partition(".")
    gpu = Torch(convert) if library == "torch" else CuPy(convert)
    gpu.dawdle()
    for view in (gpubuf.Buffer(64).on(None), gpubuf.Ring(GREY, 2).acquire().on(None).plane(0)):
        gpu.array(view)[...] = 1
        gpu.doubled(gpu.array(view))
    gpu.synchronize()
    return gpu


def test_order_a_conversion_with_no_stream_runs_on_the_current_one(gpu):
    convert = gpubuf.Converter(GREY, (8, 8), dtype="uint8", gpu=0)
    out = gpu.array(gpubuf.Buffer(192, backend="device").on(None)).reshape(convert.shape)
    gpu.doubled(out)
    gpu.synchronize()
    results = []
    with gpubuf.Ring(GREY, 2, gpu=0) as ring, ring.reader() as reader, gpu.using(gpu.stream()):
        for _ in range(10):
            publish(ring)
            gpu.dawdle()
            results.append(gpu.doubled(convert(take(reader), out)))
    gpu.synchronize()
    assert [set(gpu.fetch(result).flat) for result in results] == [{2 * n} for n in range(10)]


@pytest.mark.parametrize("source", ["buffer", "pool", "ring"])
def test_order_the_current_stream_waits_for_the_views_own(any_gpu, source):
    gpu = any_gpu
    own, current = gpu.stream(), gpu.stream()
    owner = {"pool": gpubuf.Pool(64, 1), "ring": gpubuf.Ring(gpubuf.Format.raw(64), 2)}.get(source)
    view = (owner.acquire() if owner else gpubuf.Buffer(64)).on(own)
    with gpu.using(current):
        gpu.doubled(gpu.array(view))  # so that its pool has memory, as allocating may wait
    with gpu.using(own):
        gpu.dawdle()
        gpu.array(view)[...] = 7
    with gpu.using(current):
        result = gpu.doubled(gpu.array(view))
    gpu.synchronize()
    assert set(gpu.fetch(result)) == {14}


@pytest.mark.parametrize("wait_first", [True, False])
def test_order_the_current_stream_waits_for_rows(gpu, wait_first):
    own, current = gpu.stream(), gpu.stream()
    with gpubuf.Ring(GREY, 2, gpu=0) as ring, ring.reader(early=True, gpu=0) as reader:
        with gpu.using(current):
            gpu.doubled(gpu.array(any_plane()))
        gpu.synchronize()
        slot = ring.acquire()
        slot.begin()
        with take(reader) as frame, gpu.using(current):
            if wait_first:
                frame.wait_on(own, GREY.frame_size)
            array = gpu.array(frame.on(own).plane(0))
            if not wait_first:
                frame.wait_on(own, GREY.frame_size)
            result = gpu.doubled(array)
        time.sleep(0.05)
        np.asarray(slot.host)[:] = 7
        slot.publish()
        gpu.synchronize()
    assert set(gpu.fetch(result).flat) == {14}


def test_order_a_publish_waits_for_the_current_stream(any_gpu):
    gpu = any_gpu
    own, current = gpu.stream(), gpu.stream()
    with gpubuf.Ring(GREY, 2, gpu=0) as ring, ring.reader() as reader, gpu.using(current):
        with ring.acquire() as slot:
            array = gpu.array(slot.on(own).plane(0))
            gpu.dawdle()
            array[...] = 7
            slot.publish()
        assert set(bytes(take(reader).host)) == {7}


def test_converting_into_cupys_negative_strides():
    cupy = pytest.importorskip("cupy")
    convert = gpubuf.Converter(GREY, (64, 48))
    with gpubuf.Ring(GREY, 2) as ring, ring.reader() as reader, ring.acquire() as slot:
        np.asarray(slot.host)[:] = np.arange(GREY.frame_size) % 251
        slot.publish()
        frame, out = take(reader), cupy.zeros(convert.shape, "float32")
        convert(frame, out[::-1, ::-1, ::-1])
        expected = convert(frame, np.empty(convert.shape, "float32"))
        assert np.array_equal(out.get()[::-1, ::-1, ::-1], expected)


def test_exiting_while_pytorch_waits_for_a_paused_writer(tmp_path):
    script = """
        import torch
        frame = gpubuf.Reader(sys.argv[1], early=True, gpu=0).next()
        luma = torch.from_dlpack(frame.on(None).plane(0))
        luma.sum().item()
        frame.wait_on(None, 1)
        torch.keep = (frame, luma.sum())  # freed late, if at all
    """
    with gpubuf.Ring(GREY, 2) as ring, ring.acquire() as slot:
        ring.share(tmp_path / "ring")
        stage = start(script, tmp_path / "ring")
        ring.wait_for_readers(1, 60)
        slot.begin()
        assert finish(stage) == (0, "", "")

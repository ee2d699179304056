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
    def __init__(self):
        self.library = pytest.importorskip("torch")
        self.stream, self.using = self.library.cuda.Stream, self.library.cuda.stream
        self.array = self.library.from_dlpack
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
    if not named and gpu.array.__name__ == "asarray":
        pytest.skip("__cuda_array_interface__ does not pass the current stream")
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

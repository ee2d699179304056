# SPDX-License-Identifier: MIT
"""Basler's SDK captures into a ring's slots, and other processes read the frames there.

python vendor_sdk.py SERIAL camera.ring 100 &
gpubuf-grab camera.ring -o camera.y4m
"""

import argparse
import contextlib

from pypylon import pylon

import gpubuf

SLOTS = 8


class SlotFactory(pylon.BufferFactory):
    """The allocator that pylon calls for each of its buffers when grabbing starts."""

    def __init__(self, ring: gpubuf.Ring) -> None:
        super().__init__()
        self.ring = ring

    def AllocateBuffer(self, size: int) -> tuple[int, gpubuf.SlotView]:
        if size > self.ring.format.frame_size:
            raise ValueError(f"pylon needs {size} bytes, more than a frame: turn chunk data off")
        slot = self.ring.acquire(0).keep_acquired()
        return slot.address, slot  # pylon keeps the second, which keeps the memory

    def FreeBuffer(self, address: int, slot: gpubuf.SlotView) -> None:
        """The ring owns the memory."""


def capture(camera: pylon.InstantCamera, ring: gpubuf.Ring, frames: int) -> None:
    camera.SetBufferFactory(SlotFactory(ring))
    camera.MaxNumBuffer.Value = SLOTS
    camera.StartGrabbingMax(frames)
    # pylon refills a buffer once its result is released. So each result waits here, by its slot's
    # address, until acquire() says that the readers have finished with that slot.
    published: dict[int, pylon.GrabResult] = {}
    while camera.IsGrabbing():
        # The wait is short, because no frame can come while the readers have every slot.
        result = camera.RetrieveResult(10, pylon.TimeoutHandling_Return)
        if result.IsValid():
            address = result.GetBufferContext().address
            published[address] = result
            ring.publish(address, damaged=not result.GrabSucceeded())
        with contextlib.suppress(gpubuf.Timeout):
            while published:
                published.pop(ring.acquire(0).keep_acquired().address).Release()


def share(serial: str, path: str, frames: int) -> None:
    wanted = pylon.DeviceInfo()
    wanted.SetSerialNumber(serial)
    camera = pylon.InstantCamera(pylon.TlFactory.GetInstance().CreateFirstDevice(wanted))
    camera.Open()
    try:
        camera.PixelFormat.Value = "Mono8"
        form = gpubuf.Format("GREY", camera.Width.Value, camera.Height.Value)
        with gpubuf.Ring(form, SLOTS, live=True) as ring:
            ring.share(path)
            ring.wait_for_readers(1)
            capture(camera, ring, frames)
    finally:
        camera.Close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Shares a Basler camera as a ring.")
    parser.add_argument("serial", help="the camera's serial number")
    parser.add_argument("path", help="the ring's socket")
    parser.add_argument("frames", type=int, help="how many frames to capture")
    share(**vars(parser.parse_args()))

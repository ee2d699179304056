# SPDX-License-Identifier: MIT
"""`async for frame in reader`."""

import asyncio
import os

from ._core import Frame, Reader
from ._errors import Timeout

# next() also retries the releases that had to wait, such as CuPy's. The writer may need one.
_RETRY_SECONDS = 0.1


async def _readable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    own = os.dup(fd)  # a loop keeps one callback for each fd, and several tasks may wait
    retry = loop.call_later(_RETRY_SECONDS, ready.set)
    try:
        loop.add_reader(own, ready.set)
        await ready.wait()
    finally:
        retry.cancel()
        loop.remove_reader(own)
        os.close(own)


async def next_frame(reader: Reader) -> Frame:
    """Takes the frame last, so that a task that is cancelled loses none."""
    await asyncio.sleep(0)  # a reader that never has to wait must still let other tasks run
    while True:
        try:
            frame = reader.next(timeout=0)
            break
        except Timeout:
            pass
        await _readable(reader.fileno())
    if frame is None:
        raise StopAsyncIteration
    return frame

# SPDX-License-Identifier: MIT
"""From the socket to a tensor, following the rows. These use only loopback."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from wire import Sender, open_stream, sdp

import gpubuf

SIZE = 640, 360


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def send_slowly(sender, packets):
    for start in range(0, len(packets), 32):
        sender.send(packets[start : start + 32])
        time.sleep(0.002)


@pytest.mark.filterwarnings("ignore:net.core.rmem_max")
@pytest.mark.parametrize("gpu", [None, pytest.param(0, marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("fourcc", "fields", "spin"),
    [("UYVP", None, 0), ("UYVP", None, 1), ("UYVY", "in field", 0), ("RGB3", None, 1)],
)
def test_a_followed_tensor_is_the_whole_frames(tmp_path, gpu, fourcc, fields, spin):
    arrays = np if gpu is None else pytest.importorskip("cupy")
    sender = Sender(fourcc, SIZE, 1200, fields, to=("127.0.0.1", free_port()))
    text = sdp(fourcc, SIZE, "interlace" if fields else "", port=sender.to[1])
    with open_stream(tmp_path, text, gpu=gpu) as camera, ThreadPoolExecutor() as threads:
        convert = gpubuf.Converter(camera.format, (224, 224), gpu=gpu)
        reader = camera.reader(early=True, gpu=gpu, spin=spin)
        for number in range(4):
            pixels = arrays.asarray(np.frombuffer(sender.stored(number), np.uint8))
            whole = convert(pixels, arrays.empty(convert.shape, "float32")).tolist()
            tensor, packets = arrays.zeros(convert.shape, "float32"), sender.packets(number)
            sender.send(packets[:1])
            with reader.next(timeout=30) as frame:
                assert frame.arrived < camera.format.frame_size
                sending = threads.submit(send_slowly, sender, packets[1:])
                convert(frame, tensor)
                assert frame.confirm()
                assert tensor.tolist() == whole
            sending.result()

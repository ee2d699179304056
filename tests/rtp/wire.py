# SPDX-License-Identifier: MIT
"""RFC 4175 packets and SDP files, written from the RFCs without the library's code."""

import os
import socket
import struct
import time
from pathlib import Path

import numpy as np

import gpubuf

BUILD = Path(__file__).parents[2] / os.environ.get("BUILD", "build")
PORT = 5004
# The sampling, the depth, and the pixels and bytes of a group.
KINDS = {
    "UYVY": ("YCbCr-4:2:2", 8, 2, 4),
    "UYVP": ("YCbCr-4:2:2", 10, 2, 5),
    "RGB3": ("RGB", 8, 1, 3),
    "BGR3": ("BGR", 8, 1, 3),
}


def sdp(fourcc="UYVY", size=(32, 8), more="", address="127.0.0.1", port=PORT, lines=""):
    sampling, depth = KINDS[fourcc][:2]
    return (
        f"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=test\r\nt=0 0\r\nm=video {port} RTP/AVP 96\r\n"
        f"c=IN IP{6 if ':' in address else 4} {address}\r\n{lines}a=rtpmap:96 raw/90000\r\n"
        f"a=fmtp:96 sampling={sampling}; width={size[0]}; height={size[1]}; "
        f"depth={depth}; {more}\r\n"
    )


def open_stream(folder, text=None, **options):
    (folder / "stream.sdp").write_bytes((text or sdp()).encode())
    return gpubuf.Camera(folder / "stream.sdp", **options)


class Sender:
    """Frame `number` has its own noise. `fields` is None, or how interlaced rows are numbered."""

    def __init__(self, fourcc="UYVY", size=(32, 8), room=100, fields=None, **header):
        self.group = KINDS[fourcc][2:]
        self.shape = size[1], size[0] // self.group[0] * self.group[1]
        self.room, self.fields = room, fields
        self.header = {"kind": 96, "ssrc": 7, "start": 2**32 - 4000, "period": 1500} | header
        self.sequence = 65000
        self.to = header.get("to", ("127.0.0.1", PORT))
        self.socket = socket.socket(socket.getaddrinfo(*self.to)[0][0], socket.SOCK_DGRAM)

    def __del__(self):
        self.socket.close()

    def timestamp(self, number):
        return (self.header["start"] + number * self.header["period"]) % 2**32

    def picture(self, number):
        return np.random.default_rng(number).integers(1, 256, self.shape, np.uint8)

    def stored(self, number):
        picture = self.picture(number)
        return (np.vstack([picture[::2], picture[1::2]]) if self.fields else picture).tobytes()

    def packets(self, number):
        picture, packets = self.picture(number), []
        for field in (0, 1) if self.fields else (0,):
            rows = picture[field::2] if self.fields else picture
            data, row_size = rows.tobytes(), self.shape[1]
            step = self.room // self.group[1] * self.group[1]
            stamp = (self.timestamp(number) + field * self.header["period"] // 2) % 2**32
            for start in range(0, len(data), step):
                at, end, headers = start, min(start + step, len(data)), b""
                while at < end:
                    row, offset = divmod(at, row_size)
                    size = min(end - at, row_size - offset)
                    at += size
                    line = 2 * row + field if self.fields == "in frame" else row
                    pixel = offset // self.group[1] * self.group[0]
                    headers += struct.pack(
                        "!3H", size, field << 15 | line, (at < end) << 15 | pixel
                    )
                second = (end == len(data)) << 7 | self.header["kind"]
                fixed = 0x80, second, self.sequence % 65536, stamp, self.header["ssrc"], 0
                packets.append(struct.pack("!BBHIIH", *fixed) + headers + data[start:end])
                self.sequence += 1
        return packets

    def send(self, packets):
        for packet in packets:
            self.socket.sendto(packet, self.to)

    def send_frames(self, *numbers):
        for number in numbers:
            self.send(self.packets(number))


def take(reader):
    """The next frame's RTP timestamp, its bytes or None if it is damaged, and the frames lost."""
    with reader.next(timeout=30) as frame:
        data = None if frame.damaged else bytes(frame.host)
        return struct.unpack("=II", frame.meta)[0], data, frame.lost_at_source


def good(sender, number, lost=0):
    return sender.timestamp(number), sender.stored(number), lost


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def counts(camera):
    names = [control.name for control in camera.controls()]
    return {name[len("packets_") :]: count for name in names if (count := camera.get_control(name))}

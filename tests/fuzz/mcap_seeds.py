# SPDX-License-Identifier: MIT
"""Small MCAP files for the fuzzer to start from."""

import io
import struct
import zlib
from pathlib import Path

from mcap.writer import CompressionType, Writer


def ours() -> bytes:
    """The stored sample without its padding and its large frames, committed to the end."""
    data = (Path(__file__).parents[1] / "recording/format-1.mcap").read_bytes()
    records, offset = [], 8
    while data[offset] != 0x0F:
        size = 9 + struct.unpack_from("<Q", data, offset + 1)[0]
        if data[offset] == 0x06 and size > 2000:
            records.pop()
        elif data[offset] != 0x82:
            records.append(data[offset : offset + size])
        offset += size
    commit = struct.pack("<6sIQ", b"gpubuf", 1, 8 + sum(map(len, records)))
    records[1] = records[1][:9] + commit + struct.pack("<I", zlib.crc32(commit))
    return data[:8] + b"".join(records)


def foreign(encoding: bytes, step: int, compression: CompressionType) -> bytes:
    """Two images of 2x2 pixels. A CRC would keep the fuzzer out of the chunk."""
    output = io.BytesIO()
    writer = Writer(output, compression=compression, enable_crcs=False)
    writer.start()
    schema = writer.register_schema("sensor_msgs/msg/Image", "ros2msg", b"")
    channel = writer.register_channel("/image", "cdr", schema)
    fields = (1, 2, 1, b"", 2, 2, len(encoding) + 1, encoding, 1, step, 24, bytes(range(24)))
    message = b"\0\1\0\0" + struct.pack(f"IIIsIII{len(encoding) + 1}sBII24s", *fields)
    for time in (1, 2):
        writer.add_message(channel, time, message, time)
    writer.finish()
    return output.getvalue()


def mcap_seeds() -> list[bytes]:
    kinds = [(b"mono16", 4), (b"nv12", 2), (b"32FC1", 12)]
    return [ours(), *(foreign(*kind, one) for kind in kinds for one in CompressionType)]

# SPDX-License-Identifier: MIT
"""PyPI's mcap and rosbags read our files, and we read theirs."""

import io
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rig import record, replay
from samples import TIMEOUT, Sample, pixels, running, summary_of

from gpubuf import Converter, Format, Reader, Recording, align

try:
    from mcap.reader import NonSeekingReader, SeekingReader
    from mcap.writer import CompressionType, IndexType, Writer
    from mcap_ros2.decoder import DecoderFactory
    from mcap_ros2.writer import Writer as RosWriter
    from rosbags import rosbag1, rosbag2
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore
except ModuleNotFoundError as missing:
    pytest.skip(f"{missing.name} is not installed", allow_module_level=True)

IMAGE = "sensor_msgs/msg/Image"
STORE = get_typestore(Stores.ROS2_HUMBLE)
DEFINITION = STORE.generate_msgdef(IMAGE, ros_version=2)[0]
ENCODINGS = {
    "GREY": "mono8",
    "Y16": "mono16",
    "RGB3": "rgb8",
    "AR24": "bgra8",
    "GRBG": "bayer_grbg8",
    "RG16": "bayer_rggb16",
    "YUYV": "yuv422_yuy2",
    "UYVY": "yuv422",
    "NV12": "nv12",
}
STREAMS = {
    name: (form, [Sample(pixels(form.frame_size, n), 10**9 * n + 7) for n in range(4)])
    for fourcc, name in ENCODINGS.items()
    for form in [Format(fourcc, 320, 240)]
}


def image(data, width, height, encoding, step, stamp=0, big=False):
    types = STORE.types
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    header = types["std_msgs/msg/Header"](time, "camera")
    return types[IMAGE](header, height, width, encoding, big, step, np.frombuffer(data, np.uint8))


def images(name):
    form, samples = STREAMS[name]
    return [
        image(one.data, 320, 240, name, form.planes[0].pitch, one.timestamp_ns) for one in samples
    ]


def write_mcap(file, topics, little_endian=True, **options):
    with file.open("wb") as output:
        writer = Writer(output, **options)
        writer.start("ros2")
        chatter = writer.register_channel("/chatter", "json", 0)
        schema = writer.register_schema(IMAGE, "ros2msg", DEFINITION.encode())
        writer.add_attachment(0, 0, "calibration", "text/plain", b"1 0 0")
        for topic, messages in topics.items():
            channel = writer.register_channel(topic, "cdr", schema)
            for time, message in enumerate(messages):
                writer.add_message(chatter, time, b"{}", time)
                data = STORE.serialize_cdr(message, IMAGE, little_endian=little_endian)
                writer.add_message(channel, time, bytes(data), time)
        writer.finish()
    return file


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    file = tmp_path_factory.mktemp("ours") / "a.mcap"
    record(file, STREAMS | {"raw": (Format.raw(99), [Sample(b"abc")])})
    return file


@pytest.mark.parametrize("kind", [SeekingReader, NonSeekingReader])
def test_mcap_decodes_our_pixels(ours, kind):
    with ours.open("rb") as file:
        reader = kind(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        messages = [
            (one.channel.topic, one.decoded_message) for one in reader.iter_decoded_messages()
        ]
    assert [bytes(one.data) for topic, one in messages if topic == "/raw"] == [b"abc"]
    for name, (form, samples) in STREAMS.items():
        found = [one for topic, one in messages if topic == f"/{name}"]
        stamps = [one.header.stamp.sec * 10**9 + one.header.stamp.nanosec for one in found]
        assert list(map(Sample, (bytes(one.data) for one in found), stamps)) == samples
        shapes = {(one.width, one.height, one.step, one.encoding) for one in found}
        assert shapes == {(320, 240, form.planes[0].pitch, name)}


def test_mcap_checks_our_pixels(ours):
    data = bytearray(ours.read_bytes())
    data[data.index(STREAMS["rgb8"][1][2].data) + 99] ^= 1
    with pytest.raises(ValueError, match="crc"):
        list(SeekingReader(io.BytesIO(data), validate_crcs=True).iter_messages())


def test_our_index_finds_a_time(ours):
    with ours.open("rb") as file:
        reader = SeekingReader(file)
        times = [message.log_time for *_, message in reader.iter_messages("/rgb8")]
        found = reader.iter_messages("/rgb8", starting_at=times[2], ending_before=times[3])
        assert [message.sequence for *_, message in found] == [2]
        summary = reader.get_summary()
        assert summary.statistics.message_count == len(summary.chunk_indexes) == 37
        for index in summary.chunk_indexes:
            ((channel, offset),) = index.message_index_offsets.items()
            file.seek(offset)
            expected = (7, index.message_index_length - 9, channel, 16, index.message_start_time, 0)
            assert struct.unpack("<BQHIQQ", file.read(31)) == expected


def test_rosbags_decodes_our_pixels(ours):
    with AnyReader([ours]) as reader:
        topics = [one for one in reader.connections if one.topic == "/mono16"]
        found = [reader.deserialize(data, IMAGE).data for *_, data in reader.messages(topics)]
    assert [one.tobytes() for one in found] == [one.data for one in STREAMS["mono16"][1]]


def copy_sample(file, topic, edit):
    """`edit` gives the topic and the metadata of each message's own new channel."""
    with Path(__file__).with_name("format-1.mcap").open("rb") as source, file.open("wb") as output:
        writer = Writer(output)
        writer.start()
        for schema, channel, message in SeekingReader(source).iter_messages(topic):
            number = writer.register_schema(schema.name, schema.encoding, schema.data)
            name, metadata = edit(channel)
            writer.add_message(
                writer.register_channel(name, "cdr", number, metadata), 0, message.data, 0
            )
        writer.finish()
    return replay(file)


def test_a_copy_by_mcap_keeps_the_formats_and_pixels(tmp_path):
    form, samples = copy_sample(tmp_path / "a", "/tensors", lambda one: (one.topic, one.metadata))[
        1
    ]
    assert form == Format.tensor((3, 4, 5), "float16", frame_rate=(30000, 1001))
    assert samples == [Sample(pixels(120, 2))]


def test_a_tensors_slot_may_be_larger_than_it(tmp_path):
    roomy = {"gpubuf.format": "0 0 0 4096"}
    file = tmp_path / "b"
    form, _ = copy_sample(tmp_path / "a", "/tensors", lambda one: ("/a", one.metadata | roomy))[1]
    stream = (form, [Sample(pixels(4096, 1))])
    record(file, {"ring": stream})
    assert (form.frame_size, replay(file)[1]) == (4096, stream)


def test_a_copy_whose_format_does_not_fit_is_refused(tmp_path):
    nv21 = {"gpubuf.format": f"{int.from_bytes(b'NV21', 'little')} 256 180 70200"}
    changed, _ = copy_sample(tmp_path / "a", "/left", lambda one: ("/a", one.metadata | nv21))
    assert "does not fit" in changed["error"]


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.ZSTD},
        {"compression": CompressionType.LZ4, "chunk_size": 200_000},
        {"compression": CompressionType.NONE},
        {"compression": CompressionType.NONE, "enable_crcs": False, "little_endian": False},
        {"use_chunking": False},
        {"index_types": IndexType.NONE, "repeat_channels": False, "use_statistics": False},
    ],
    ids=str,
)
def test_mcaps_files_replay(tmp_path, options):
    file = write_mcap(
        tmp_path / "a.mcap", {"/none": []} | {n: images(n) for n in STREAMS}, **options
    )
    assert replay(file, rings=len(STREAMS))[1:] == tuple(STREAMS.values())


def test_mcap_ros2s_files_replay(tmp_path):
    with RosWriter(str(tmp_path / "a.mcap")) as writer:
        schema = writer.register_msgdef(IMAGE, DEFINITION)
        for number, message in enumerate(images("rgb8")):
            message.data = message.data.tobytes()
            writer.write_message("/image", schema, message, log_time=number * 10**8)
    summary, stream = replay(tmp_path / "a.mcap", speed=1)
    assert stream == STREAMS["rgb8"]
    assert 0.3 <= summary["seconds"] < 3  # by the log times, and not the stamps


def write_bag(folder, plugin="MCAP", mode="NONE", messages=None, start=0):
    writer = rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin[plugin])
    if mode != "NONE":
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/image", IMAGE, typestore=STORE)
        for number, message in enumerate(messages or images("bayer_grbg8"), start):
            writer.write(connection, number, STORE.serialize_cdr(message, IMAGE))
    return folder


@pytest.mark.parametrize("mode", ["NONE", "STORAGE", "MESSAGE", "FILE"])
def test_a_rosbag2_folder_of_split_files_replays(tmp_path, mode):
    form, samples = STREAMS["bayer_grbg8"]
    (tmp_path / "bag").mkdir()
    for number in range(12):
        message = images("bayer_grbg8")[number % 4]
        (part,) = write_bag(tmp_path / str(number), "MCAP", mode, [message], number).glob("*.mcap*")
        part.rename(tmp_path / "bag" / f"bag_{part.name}")
    assert replay(tmp_path / "bag")[1] == (form, samples * 3)


def test_the_command_that_the_error_gives_converts_an_sqlite_bag(tmp_path):
    error = replay(write_bag(tmp_path / "BAG", "SQLITE3"))[0]["error"]
    assert "is a ROS 2 bag in SQLite" in error
    command = error.rpartition("; ")[2].split()
    subprocess.run(
        [Path(sys.executable).with_name(command[0]), *command[1:]], cwd=tmp_path, check=True
    )
    assert replay(tmp_path / "NEW")[1] == STREAMS["bayer_grbg8"]
    with rosbag1.Writer(tmp_path / "a.bag"):
        pass
    assert re.search("is a ROS 1 bag.*rosbags-convert", replay(tmp_path / "a.bag")[0]["error"])


@pytest.mark.parametrize(
    ("schema", "encoding", "advice"),
    [
        ("sensor_msgs/Image", "ros1", "rosbags-convert"),
        ("sensor_msgs/msg/CompressedImage", "cdr", "republish compressed raw"),
        ("foxglove.RawImage", "protobuf", "reads only sensor_msgs/msg/Image"),
    ],
)
def test_images_of_another_type_are_named(tmp_path, schema, encoding, advice):
    with (tmp_path / "a.mcap").open("wb") as output:
        writer = Writer(output)
        writer.start()
        channel = writer.register_channel("/cam", encoding, writer.register_schema(schema, "", b""))
        writer.add_message(channel, 0, b"?", 0)
        writer.finish()
    for flags in [], ["--topic", "/cam"]:
        error = replay(tmp_path / "a.mcap", *flags)[0]["error"]
        assert re.search(f'"/cam" has {schema} in {encoding}.*{advice}', error)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    "bad",
    [
        (b"", 0, 0, "", 0),
        (b"a", 2, 1, "mono8", 2),
        (b"abcdef", 2, 1, "mono8", 2),
        (b"ab", 2, 1, "32FC1", 2),
    ],
    ids=["empty", "short", "long", "narrow step"],
)
def test_one_bad_image_is_one_damaged_frame(tmp_path, place, bad):
    messages = [image(*bad) if n == place else image(b"ab", 2, 1, "mono8", 2) for n in range(4)]
    summary, (_, samples) = replay(write_mcap(tmp_path / "a.mcap", {"/image": messages}))
    assert samples == [Sample(b"", damaged=True) if n == place else Sample(b"ab") for n in range(4)]
    assert summary["result"] == "ok"


def test_one_image_of_another_size_is_damaged_in_a_ring_and_whole_in_a_recording(tmp_path):
    messages = [image(b"ab", *size, "mono8", size[0]) for size in [(2, 1), (1, 2), (2, 1)]]
    file = write_mcap(tmp_path / "a.mcap", {"/image": messages})
    assert [one.damaged for one in replay(file)[1][1]] == [False, True, False]
    assert [one.format.width for one in Recording(file)["/image"] if not one.damaged] == [2, 1, 2]


def test_8uc3_is_a_picture_in_opencvs_order(tmp_path):
    file = write_mcap(tmp_path / "a.mcap", {"/image": [image(b"\1\2\3" * 4, 2, 2, "8UC3", 6)]})
    frames = Recording(file)["/image"]
    convert = Converter(frames.format, (1, 1), dtype="uint8")
    assert convert(frames[0], np.empty(convert.shape, "uint8")).ravel().tolist() == [3, 2, 1]


def write_times(file, topics):
    """Each topic has the log time and the stamp of each frame, in seconds."""
    with file.open("wb") as output:
        writer = Writer(output, chunk_size=200)
        writer.start()
        schema = writer.register_schema(IMAGE, "ros2msg", b"")
        for topic, times in topics.items():
            channel = writer.register_channel(topic, "cdr", schema)
            for logged, stamp in times:
                data = STORE.serialize_cdr(image(b"a", 1, 1, "mono8", 1, round(stamp * 1e9)), IMAGE)
                writer.add_message(channel, round(logged * 1e9), bytes(data), 0)
        writer.finish()
    return file


def test_replay_is_in_the_order_of_time_whatever_the_files(tmp_path):
    times = [(n / 100, n / 100) for n in [1, 0, *range(39, 1, -1)]]
    file = write_times(tmp_path / "a.mcap", {"/left/image_raw": times, "/right/image_raw": times})
    with running("replay", file, "--share", tmp_path / "right", tmp_path / "left") as player:
        readers = [Reader(tmp_path / name, wait=TIMEOUT) for name in ("left", "right")]
        stamps = [frames[0].timestamp_ns for frames in align(readers, 1000)]
        assert summary_of(player)["rings"][0]["topic"] == "/right/image_raw"
    assert stamps == [n * 10**7 for n in range(40)]


@pytest.mark.parametrize(("logged", "stamped"), [(3600, 0), (3600, 3600), (8, 0)])
def test_replay_keeps_its_pace_across_a_clocks_jump(tmp_path, logged, stamped):
    times = [(n / 10 + logged * (n > 2), n / 10 + stamped * (n > 2)) for n in range(5)]
    summary, _ = replay(write_times(tmp_path / "a.mcap", {"/a": times}), speed=1)
    assert 0.39 <= summary["seconds"] < 8


def test_depth_padded_and_big_endian_images(tmp_path):
    depth = np.arange(12, dtype="f4").reshape(3, 4)
    deep = np.arange(6, dtype="u2").reshape(2, 3)
    topics = {
        "/depth": [image(np.pad(depth, ((0, 0), (0, 1))).tobytes(), 4, 3, "32FC1", 20)],
        "/big": [image(deep.byteswap().tobytes(), 3, 2, "mono16", 6, big=True)],
        "/padded": [image(bytes(range(16)), 5, 2, "mono8", 8)],
    }
    assert replay(write_mcap(tmp_path / "a.mcap", topics), rings=3)[1:] == (
        (Format.tensor((3, 4), "float32"), [Sample(depth.tobytes())]),
        (Format("Y16", 3, 2), [Sample(deep.tobytes())]),
        (Format("GREY", 5, 2, pitch=8), [Sample(bytes(range(16)))]),
    )


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([image(b"ab", 2, 1, "jpeg\x1b", 2)], 'encoding "jpeg\\x1b"'),
        ([image(b"ab", 2, 2, "mono8", 2)], "an image of 2 bytes, which does not fit"),
        ([image(b"ab", 0, 1, "mono8", 2)], "a bad image"),
        ([image(b"ab", 60000, 60000, "mono8", 60000)], "the limit is 1073741824"),
    ],
)
def test_bad_images_are_named(tmp_path, messages, cause):
    error = replay(write_mcap(tmp_path / "a.mcap", {"/image": messages}))[0]["error"]
    assert cause in error
    assert "the record at byte" in error


@pytest.mark.parametrize("compression", CompressionType)
def test_a_changed_byte_in_a_chunk_is_never_replayed(tmp_path, compression):
    noise = np.random.default_rng(1).bytes(4000)
    file = tmp_path / "a.mcap"
    write_mcap(file, {"/image": [image(noise, 4000, 1, "mono8", 4000)]}, compression=compression)
    file.write_bytes(file.read_bytes().replace(noise[2000:2008], bytes(8)))
    summary, (_, samples) = replay(file)
    assert "chunk" in summary["error"]
    assert samples == []

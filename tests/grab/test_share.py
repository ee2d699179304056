# SPDX-License-Identifier: MIT
"""--share, and sockets as sources."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest
import ring
from grabber import CPU_EDGES, TIMEOUT, grab, message, read_exactly, summary
from sockets import wait_for
from video import assert_frames, encode, noise, sobel

LUMA = noise(64, 48, count=40)
FOREVER = ("pattern:640x480", "--frames", str(10**15))


@pytest.fixture
def share(start: Any, socket: Path) -> Any:
    def start_sharing(*args: Any, readers: int = 1) -> Any:
        process = start(*args, "--share", socket, "--wait-for-readers", str(readers))
        wait_for(socket, process)
        return process

    return start_sharing


def saved(folder: Path, data: bytes) -> Path:
    (folder / "in.y4m").write_bytes(data)
    return folder / "in.y4m"


@pytest.fixture
def idle_pair(start: Any, socket: Path) -> tuple[Any, Any]:
    """A writer that waits for more input, and a reader that has written all of it so far."""
    header, _, frames = encode(LUMA[:3]).partition(b"\n")
    writer = start("-", "--share", socket, "--wait-for-readers", "1")
    writer.stdin.write(header + b"\n")
    wait_for(socket, writer)
    reader = start(socket, "-o", "-", "--json")
    writer.stdin.write(frames)
    expected = grab("-", "-o", "-", input=encode(LUMA[:3])).stdout
    assert read_exactly(reader.stdout, len(expected)) == expected
    return writer, reader


@pytest.mark.parametrize(
    ("sampling", "tags", "line"),
    [
        ("420", "F30000:1001 It A128:117 XCOLORRANGE=LIMITED", b"FRAME"),
        ("422", "Im C422", b"FRAME Itii"),
        ("444", "F0:0 C444", b"FRAME"),
        ("mono", "Cmono", b"FRAME"),
    ],
)
def test_readers_get_what_the_file_gives(
    share: Any, start: Any, socket: Path, tmp_path: Path, sampling: str, tags: str, line: bytes
) -> None:
    luma = noise(33, 17, count=100)
    source = saved(tmp_path, encode(luma, sampling, tags, line))
    writer = share(source, *CPU_EDGES, "-o", tmp_path / "own", readers=2)
    plain = start(socket, "-o", tmp_path / "plain")
    edges = grab(socket, *CPU_EDGES, "-o", "-").stdout
    assert (writer.wait(TIMEOUT), plain.wait(TIMEOUT)) == (0, 0)
    assert_frames(edges, sobel(luma))
    assert edges == (tmp_path / "own").read_bytes() == grab(source, *CPU_EDGES, "-o", "-").stdout
    assert (tmp_path / "plain").read_bytes() == grab(source, "-o", "-").stdout
    assert not socket.exists()


def test_a_guessed_colour_matrix_is_named(socket: Path, tmp_path: Path) -> None:
    source = saved(tmp_path, encode(noise(1280, 2, count=1), "420"))
    assert b"taking bt709 from its size" in grab(source, "--share", socket).stderr
    told = grab(source, "--share", socket, "--encoding", "bt601", "-o", "-")
    assert b"matrix" not in told.stderr
    assert b" XCOLORMATRIX=BT601\n" in told.stdout


def test_the_chroma_is_shared_too(share: Any, socket: Path, tmp_path: Path) -> None:
    picture = os.urandom(5 * 3 + 2 * 3 * 2)
    share(saved(tmp_path, b"YUV4MPEG2 W5 H3\nFRAME\n" + picture))
    with ring.hold_first_frame(socket) as frame:
        assert frame == picture


@pytest.mark.parametrize("edges", [False, True])
@pytest.mark.parametrize(("padding", "offset"), [(0, 0), (10, 129)])
@pytest.mark.parametrize("fourcc", ["GREY", "NV12", "YU12", "YUYV", "UYVY"])
def test_layouts(
    start: Any, socket: Path, tmp_path: Path, fourcc: str, padding: int, offset: int, edges: bool
) -> None:
    with ring.writer(socket, fourcc, 64, 48, padding, offset) as writer:
        reader = start(socket, *(CPU_EDGES if edges else ()), "-o", tmp_path / "out")
        writer.publish(LUMA)
    assert reader.wait(TIMEOUT) == 0
    assert_frames((tmp_path / "out").read_bytes(), sobel(LUMA) if edges else LUMA)


def test_losses_are_counted_by_cause(start: Any, socket: Path) -> None:
    with ring.writer(socket, "GREY", 64, 48) as writer:
        reader = start(socket, "--json")
        writer.publish(LUMA[:2], lost_at_source=3)
        writer.publish(LUMA[:3], lost_to_stall=5, flags=1)
    report = summary(reader.communicate(timeout=TIMEOUT)[0])
    keys = ["frames", "dropped", "lost_at_source", "lost_to_stall", "damaged"]
    assert [report[key] for key in keys] == [5, 21, 6, 15, 3]


def test_a_ring_with_no_luma_is_refused(socket: Path) -> None:
    with ring.writer(socket, "RGGB", 64, 48):
        assert '"RGGB" has no luma' in message(grab(socket, "-o", "-", status=1))


def test_the_writers_error_reaches_its_readers(share: Any, socket: Path, tmp_path: Path) -> None:
    writer = share(saved(tmp_path, encode(LUMA)[:-1]))
    result = grab(socket, "-o", "-", status=1)
    assert "frame 40: cut off" in message(result)
    assert_frames(result.stdout, LUMA[:39])
    assert writer.wait(TIMEOUT) == 1


def test_a_killed_writer_is_named_and_replaced(idle_pair: Any, socket: Path) -> None:
    writer, reader = idle_pair
    writer.kill()
    rest, errors = reader.communicate(timeout=TIMEOUT)
    assert (reader.returncode, rest) == (1, b"")
    assert "writer has died" in summary(errors)["error"]
    writer.wait(TIMEOUT)
    assert socket.exists()
    grab("pattern:8x8", "--share", socket)
    assert not socket.exists()


def test_a_taken_socket_spares_the_output(share: Any, socket: Path, tmp_path: Path) -> None:
    share("pattern:8x8")
    out = saved(tmp_path, b"precious")
    grab("pattern:8x8", "--share", socket, "-o", out, status=1)
    assert out.read_bytes() == b"precious"
    assert "shared already" in message(grab(socket, "--share", tmp_path / "again", status=2))


def test_a_group_is_admitted(share: Any, socket: Path) -> None:
    share("pattern:8x8", "--share-group", str(os.getgid()))
    assert socket.stat().st_mode & 0o027 == 0o020


def test_a_reader_that_leaves_frees_the_writer(share: Any, socket: Path) -> None:
    writer = share("pattern:64x48", "--json")
    assert summary(grab(socket, "--frames", "2", "--json").stdout)["frames"] == 2
    assert summary(writer.communicate(timeout=TIMEOUT)[0])["frames"] == 300


def interrupt(process: Any) -> None:
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 130


def test_ctrl_c_ends_a_wait_for_frames(idle_pair: Any) -> None:
    writer, reader = idle_pair
    interrupt(reader)
    assert writer.poll() is None


def test_ctrl_c_on_the_writer_ends_the_stream_well(idle_pair: Any, socket: Path) -> None:
    writer, reader = idle_pair
    interrupt(writer)
    assert reader.wait(TIMEOUT) == 0
    assert not socket.exists()


@pytest.mark.parametrize("fifo", [False, True])
def test_ctrl_c_ends_a_wait_to_start(share: Any, socket: Path, tmp_path: Path, fifo: bool) -> None:
    if fifo:
        os.mkfifo(tmp_path / "out")
    interrupt(share(*FOREVER, "-o", tmp_path / "out"))
    assert not socket.exists()


def test_ctrl_c_ends_a_wait_for_a_stalled_reader(share: Any, socket: Path) -> None:
    writer = share(*FOREVER)
    with ring.hold_first_frame(socket):
        interrupt(writer)
    assert not socket.exists()

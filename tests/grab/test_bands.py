# SPDX-License-Identifier: MIT
"""--band-rows: frames that are passed on and filtered as they arrive."""

import signal

import pytest
import ring
from grabber import TIMEOUT, grab, message, summary
from sockets import wait_for
from video import assert_frames, encode, noise, sobel

LUMA = noise(64, 48, count=4)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def edges(request):
    return ("--filter", "edges", "--processor", request.param)


@pytest.mark.parametrize(("width", "height", "rows"), [(33, 17, 1), (640, 481, 8), (16, 5, 9)])
def test_a_pipe_gives_the_same_output(edges, width, height, rows):
    luma = noise(width, height, count=20)
    result = grab("-", *edges, f"--band-rows={rows}", "-o", "-", input=encode(luma))
    assert_frames(result.stdout, sobel(luma))


def test_the_pattern_gives_the_same_output():
    whole = ("pattern:70x50", "--frames=9", "-o", "-")
    assert grab(*whole, "--band-rows=7").stdout == grab(*whole).stdout


def follow_a_file(start, socket, source, edges):
    writer = start(source, "--band-rows=8", "--share", socket, "--wait-for-readers=1")
    wait_for(socket, writer)
    followed = grab(socket, *edges, "--band-rows=8", "-o", "-").stdout
    assert writer.wait(TIMEOUT) == 0
    assert followed == grab(source, *edges, "-o", "-").stdout


def test_another_process_follows_a_file_with_its_tags(start, socket, tmp_path):
    source = tmp_path / "in.y4m"
    source.write_bytes(encode(noise(33, 17, count=50), "422", "Im C422", b"FRAME Itii"))
    follow_a_file(start, socket, source, ("--filter=edges", "--processor=cpu"))


@pytest.mark.gpu
def test_the_gpu_follows_real_footage_from_another_process(start, socket, footage):
    for clip in footage:
        follow_a_file(start, socket, clip, ("--filter=edges", "--processor=gpu"))


@pytest.mark.parametrize(("fourcc", "padding", "offset"), [("UYVY", 48, 144), ("YUYV", 6, 3)])
def test_packed_frames_that_arrive_whole(start, socket, tmp_path, edges, fourcc, padding, offset):
    with ring.writer(socket, fourcc, 64, 48, padding, offset) as writer:
        reader = start(socket, *edges, "--band-rows=5", "-o", tmp_path / "out")
        writer.publish(LUMA)
    assert reader.wait(TIMEOUT) == 0, reader.stderr.read()
    assert_frames((tmp_path / "out").read_bytes(), sobel(LUMA))


def test_a_frame_that_is_cut_off_is_not_written(edges):
    cut = encode(LUMA, "mono")[:-1000]
    result = grab("-", *edges, "--band-rows=8", "-o", "-", input=cut, status=1)
    assert "frame 4: cut off" in message(result)
    assert_frames(result.stdout, sobel(LUMA[:3]))


@pytest.mark.parametrize(("killed", "end"), [(True, "error"), (False, "interrupted")])
def test_a_follower_ends_in_the_middle_of_a_frame(start, socket, edges, killed, end):
    header, _, frames = encode(LUMA[:2], "mono").partition(b"\n")
    writer = start("-", "--band-rows=8", "--share", socket, "--wait-for-readers=1")
    writer.stdin.write(header + b"\n" + frames[:-1000])
    wait_for(socket, writer)
    reader = start(socket, *edges, "--band-rows=8", "-o", "-", "--json")
    output = reader.stdout.readline() + reader.stdout.readline()
    with pytest.raises(Exception, match="timed out"):
        reader.wait(0.1)

    writer.kill() if killed else reader.send_signal(signal.SIGINT)
    rest, errors = reader.communicate(timeout=TIMEOUT)
    assert_frames(output + rest, sobel(LUMA[:1]))
    assert summary(errors)["end"] == end

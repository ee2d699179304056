# SPDX-License-Identifier: MIT
"""Packets that are lost, late, repeated, malformed or another sender's."""

import random
import socket
import struct
import time

import pytest
from wire import Sender, counts, good, open_stream, sdp, take, wait_until

import gpubuf

pytestmark = pytest.mark.usefixtures("own_network")

SILENCE = 1.1


@pytest.fixture
def camera(tmp_path):
    with open_stream(tmp_path, slots=16) as opened:
        yield opened


@pytest.fixture
def reader(camera):
    return camera.reader(keep_damaged=True)


def test_rows_are_final_up_to_the_first_gap(camera):
    sender, reader = Sender(), camera.reader(early=True)
    packets = sender.packets(0)  # of 100 bytes, in rows of 64
    sender.send([packets[0], packets[1], packets[3]])
    with reader.next(timeout=30) as frame:
        wait_until(lambda: counts(camera) == {"used": 3} and frame.arrived)
        frame.wait(192, timeout=30)
        assert frame.arrived == 192
        sender.send([packets[2]])
        frame.wait(384, timeout=30)
        assert (frame.arrived, bytes(frame.host)[:384]) == (384, sender.stored(0)[:384])
        sender.send(packets[4:])
        assert frame.confirm()


def test_no_packet_changes_what_has_come(camera, reader):
    sender = Sender()
    packets = sender.packets(0)
    forged = [packet[:-20] + bytes(20) for packet in packets]
    sender.send([*packets[:3], *forged[:3], *packets[3:], *forged])
    assert take(reader) == good(sender, 0)
    wait_until(lambda: counts(camera) == {"used": 6, "repeated_or_late": 9})


@pytest.mark.parametrize("lost", [0, 2, 5])
def test_a_lost_packet_damages_only_its_frame_and_leaves_no_old_pixels(tmp_path, lost):
    with open_stream(tmp_path, slots=4) as camera:
        sender, reader = Sender(), camera.reader(keep_damaged=True)
        for number in range(8):
            sender.send_frames(number)
            assert take(reader) == good(sender, number)
        sender.send(packet for place, packet in enumerate(sender.packets(8)) if place != lost)
        sender.send_frames(9)
        with reader.next(timeout=30) as frame:
            expected = bytearray(sender.stored(8))
            expected[100 * lost : 100 * lost + 100] = bytes(min(100, 512 - 100 * lost))
            assert (frame.damaged, frame.bytes_used) == (True, 100 * lost)
            assert bytes(frame.host.plane(0)) == expected
        assert take(reader) == good(sender, 9)


def test_a_frame_that_stops_is_published_as_damaged(reader):
    sender = Sender()
    sender.send(sender.packets(0)[:2])
    assert take(reader) == (sender.timestamp(0), None, 0)


def test_a_frame_that_was_joined_in_the_middle_is_no_loss(reader):
    sender = Sender()
    sender.send(sender.packets(0)[2:])
    sender.send_frames(1)
    assert take(reader) == good(sender, 1)


@pytest.mark.parametrize("missing", [1, 7, 30])
def test_missing_frames_are_counted_and_a_pause_is_not(reader, missing):
    sender = Sender()
    sender.send_frames(0, 1)
    for number in range(missing):
        sender.packets(2 + number)
    sender.send_frames(2 + missing, 9 + missing)
    expected = [(0, 0), (1, 0), (2 + missing, missing), (9 + missing, 0)]
    assert [take(reader) for _ in expected] == [good(sender, *one) for one in expected]


def test_a_pause_spoils_no_count(reader):
    sender = Sender()
    sender.send_frames(0, 1)
    sender.send(sender.packets(2)[:-1])
    sender.send_frames(40, 41, 80)
    sender.sequence += 3 * 6
    sender.send_frames(84)
    assert [take(reader)[2] for _ in range(7)] == [0, 0, 0, 0, 0, 0, 3]


def test_missing_frames_are_counted_when_the_sequence_numbers_wrap(tmp_path):
    with open_stream(tmp_path, sdp(size=(64, 64))) as camera:
        sender, reader = Sender(size=(64, 64), room=128, period=100), camera.reader()
        sender.send_frames(0)
        assert take(reader) == good(sender, 0)
        sender.send_frames(1)
        assert take(reader) == good(sender, 1)
        sender.sequence += 64 * 1030
        time.sleep(0.3)
        sender.send_frames(1032)
        assert take(reader) == good(sender, 1032, 1030)


@pytest.mark.parametrize("fields", ["in field", "in frame"])
def test_fields_of_two_frames_never_make_a_good_one(tmp_path, fields):
    with open_stream(tmp_path, sdp(more="interlace")) as camera:
        sender, reader = Sender(fields=fields), camera.reader()
        sender.send([*sender.packets(0)[:3], *sender.packets(1)[3:]])
        sender.send_frames(2)
        assert take(reader)[:2] == good(sender, 2)[:2]


@pytest.mark.parametrize("fields", [None, "in field", "in frame"])
def test_10000_frames_with_loss_reordering_and_duplication(tmp_path, fields):
    dice, sender, frames, burst = random.Random(1), Sender(fields=fields), 10_000, 25
    text = sdp(more="interlace" if fields else "")
    with open_stream(tmp_path, text, slots=64) as camera:
        reader, sent = camera.reader(keep_damaged=True), 0
        for start in range(0, frames, burst):
            queue, expected, lost = [], [], 0
            for number in range(start, start + burst):
                packets = sender.packets(number)
                # The frames around a burst's ends are whole, so that none waits for a timeout.
                fate = dice.random() if 3 <= number - start < burst - 5 else 1
                kept = [
                    one for one in packets if fate > 0.2 or (fate > 0.03 and dice.random() > 0.2)
                ]
                queue += [one for one in kept for _ in range(dice.choice([1, 1, 1, 2]))]
                if kept:
                    expected.append((sender.stored(number) if kept == packets else None, lost))
                lost = 0 if kept else lost + 1
            order = sorted(
                range(len(queue)), key=lambda at: at + (dice.random() * 6 if start else 0)
            )
            sender.send(queue[at] for at in order)
            sent += len(queue)
            assert [take(reader)[1:] for _ in expected] == expected, start
        wait_until(lambda: sum(counts(camera).values()) == sent)
        assert set(counts(camera)) == {"used", "repeated_or_late"}
        stats = camera.stats()
        assert stats.published + stats.lost_at_source == frames


def test_others_are_ignored_until_the_sender_falls_silent(camera, reader):
    first, second, audio = Sender(), Sender(ssrc=8, start=5), Sender(kind=97)
    for sender in audio, first, second, audio:
        sender.send_frames(0)
    first.send_frames(1)
    assert [take(reader), take(reader)] == [good(first, 0), good(first, 1)]
    wait_until(lambda: counts(camera) == {"used": 12, "of_other_types": 12, "of_other_senders": 6})
    time.sleep(SILENCE)
    second.send_frames(1)
    assert take(reader) == good(second, 1)


@pytest.mark.parametrize(("jump", "pause"), [(-(10**6), 0), (-50_000, 0), (10**8, 0), (0, SILENCE)])
def test_a_sender_restarts_under_the_same_name(reader, jump, pause):
    sender = Sender()
    sender.send_frames(0)
    sender.send(sender.packets(1)[:3])
    expected = [good(sender, 0), (sender.timestamp(1), None, 0)]
    time.sleep(pause)
    sender.header["start"] += jump
    sender.sequence = 0
    sender.send_frames(0, 1)
    assert [take(reader) for _ in range(4)] == [*expected, good(sender, 0), good(sender, 1)]


@pytest.mark.parametrize("fields", [None, "in frame"])
def test_frames_that_share_a_timestamp_come_and_are_never_mixed(tmp_path, fields):
    dice, sender = random.Random(1), Sender(fields=fields, period=0)
    with open_stream(tmp_path, sdp(more="interlace" if fields else ""), slots=64) as camera:
        reader = camera.reader()
        sender.send(sender.packets(0)[2:])
        sender.send_frames(1, 2)
        assert [take(reader), take(reader)] == [good(sender, 1), good(sender, 2)]
        for start in range(3, 1000, 20):
            for number in range(start, start + 17):
                sender.send(one for one in sender.packets(number) if dice.random() > 0.2)
            sender.send_frames(*range(start + 17, start + 20))
            sent = {sender.stored(number) for number in range(start, start + 20)}
            while (data := take(reader)[1]) != sender.stored(start + 19):
                assert data in sent


@pytest.mark.parametrize("stray", [-100, 50])
def test_one_stray_packet_costs_no_frame(camera, stray):
    sender, reader = Sender(), camera.reader()
    sender.send_frames(0)
    for number in range(1, 5):
        packets = sender.packets(number)
        odd = packets[-1][:2] + struct.pack("!HI", 9, sender.timestamp(stray)) + packets[-1][8:]
        sender.send([*packets[:3], *[odd] * (number == 1), *packets[3:]])
        time.sleep(0.1)
    assert [take(reader)[:2] for _ in range(5)] == [good(sender, n)[:2] for n in range(5)]


def test_a_taller_picture_is_not_cropped_in_silence(camera, reader):
    sender = Sender(size=(32, 9), room=64)
    for number in range(2):
        sender.send_frames(number)
    assert take(reader)[1] is None
    with pytest.warns(RuntimeWarning, match="did not fit"):
        camera.close()


def test_optional_parts_of_the_header_are_skipped(reader):
    sender = Sender()
    more = bytes(8) + struct.pack("!HH", 0xBEDE, 2) + bytes(8)  # two sources, and an extension
    sender.send(b"\xb2" + one[1:12] + more + one[12:] + b"\0\0\3" for one in sender.packets(0))
    assert take(reader) == good(sender, 0)


def test_malformed_packets_are_counted_and_named(tmp_path):
    sender = Sender()
    packets = sender.packets(0)
    fixed = packets[0][:14]
    segments = [(68, 0, 0), (4, 8, 0), (8, 0, 30), (4, 0, 1), (6, 0, 0), (4, 0x8000, 0)]
    bad = [fixed + struct.pack("!3H", *segment) + bytes(68) for segment in segments]
    bad += [b"", fixed, packets[0][:-1], b"\x40" + packets[0][1:], b"\x9f" + packets[0][1:30]]
    camera = open_stream(tmp_path)
    reader = camera.reader()
    sender.send([*bad, *packets])
    assert take(reader) == good(sender, 0)
    assert counts(camera)["malformed"] == len(bad)
    with pytest.warns(RuntimeWarning, match="11 packets did not fit the SDP file's 32x8 UYVY"):
        camera.close()


def test_packets_that_the_kernel_has_joined_are_split(reader):
    sender, udp_segment = Sender(room=64), 103
    packets = sender.packets(0)
    sender.socket.setsockopt(socket.SOL_UDP, udp_segment, len(packets[0]))
    sender.send([b"".join(packets)])
    assert take(reader) == good(sender, 0)


def test_frames_that_find_no_slot_are_lost_to_a_stall(tmp_path):
    with open_stream(tmp_path, slots=2) as camera:
        sender, reader, held = Sender(), camera.reader(), []
        for number in range(2):
            sender.send_frames(number)
            held.append(reader.next(timeout=30))
        sender.send_frames(2, 3, 4)
        wait_until(lambda: counts(camera) == {"used": 30})
        held.clear()
        sender.send_frames(5)
        frame = reader.next(timeout=30)
        assert (bytes(frame.host), frame.lost_to_stall) == (sender.stored(5), 3)


def test_frames_ends_the_stream(tmp_path):
    with open_stream(tmp_path, frames=2) as camera:
        sender, reader = Sender(), camera.reader()
        sender.send_frames(0, 1, 2)
        assert [bytes(frame.host) for frame in reader] == [sender.stored(0), sender.stored(1)]
        with pytest.raises(gpubuf.Error, match="read-only"):
            camera.set_control("packets_used", 0)

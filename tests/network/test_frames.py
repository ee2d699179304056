# SPDX-License-Identifier: MIT
"""The far ring is the near one."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from link import until
from samples import BUILD, TIMEOUT, Sample, copy_on_gpu, pixels, sample_of, summary_of

import gpubuf
from gpubuf import Format

LARGE = Format("GREY", 1920, 1080)  # several bands
SMALL = Format("GREY", 64, 48)


def numbered(form, number):
    return Sample(pixels(form.frame_size, number), number + 1, str(number).encode())


def take(reader):
    with reader.next(TIMEOUT) as frame:
        return sample_of(frame)


def read_all(reader):
    return [sample_of(frame) for frame in reader]


@pytest.mark.parametrize(
    "form",
    [
        Format("NV12", 1922, 1082, pitch=2048, frame_rate=(30000, 1001), encoding="bt709"),
        Format("UYVY", 720, 288, field_order="alternate", range="full", metadata="caméra\n"),
        Format.tensor((3, 224, 224), "float16"),
        Format.raw(4096),
        Format.raw(1),
    ],
    ids=str,
)
def test_everything_about_a_frame_arrives(link, form):
    size = form.frame_size
    samples = [numbered(form, number) for number in range(40)]
    samples[1].meta = os.urandom(65536)
    samples[2].meta, samples[2].timestamp_ns = b"", -5
    samples[3].damaged = True
    samples[4].lost_at_source, samples[5].lost_to_stall = 3, 1 << 40
    samples[6].data, samples[7].data = samples[6].data[: size // 2], b""
    samples[8].bottom_field = form.field_order == "alternate"
    samples[9].timestamp_ns = 0
    ring, receiver, sender = link.ring(form), link.receive(), link.send()
    near, far = ring.reader(keep_damaged=True), link.reader()
    with ThreadPoolExecutor() as pool:
        results = pool.map(read_all, [near, far])
        for sample in samples:
            sample.publish(ring)
        ring.end()
        expected, got = results
    assert far.format == form
    assert len(got) == len(samples)
    assert got == expected
    for summary in map(summary_of, [sender, receiver]):
        assert (summary["frames"], summary["lost"]) == (40, 3 + (1 << 40))
        assert summary["damaged"] == sum(one.damaged for one in expected) > 0
        assert summary["bytes"] == sum(len(one.data) for one in samples)


def test_a_file_waits_for_the_far_reader_and_loses_nothing(link):
    grab = [BUILD / "gpubuf-grab", "pattern:320x240", "--frames", "50"]
    expected = subprocess.check_output([*grab, "-o", "-"]).split(b"FRAME\n")[1:]
    link.send()  # before either of its peers
    link.await_note("send", "waiting for")
    link.receive()
    link.await_note("send", "waiting for a writer")
    with gpubuf.Camera("pattern:320x240", frames=50) as camera:
        camera.share(link.near)
        link.await_note("receive", "sharing")
        time.sleep(0.2)
        assert [one.data for one in read_all(link.reader())] == expected


@pytest.mark.parametrize("live", [False, True], ids=["from its slot", "from a copy"])
def test_an_early_reader_follows_the_rows(link, live):
    ring = link.ring(LARGE, 3, live=live)
    link.receive(), link.send()
    reader, data = link.reader(early=True), pixels(LARGE.frame_size, 1)
    with ring.acquire() as slot:
        slot.begin(77)
        with reader.next(TIMEOUT) as frame:
            assert (frame.timestamp_ns, frame.arrived) == (77, 0)
            for end in (1, 1920, 1920 * 700, len(data)):
                memoryview(slot.host)[:end] = data[:end]
                slot.advance(end)
                frame.wait(end, TIMEOUT)
                assert (frame.arrived, bytes(frame.host)[:end]) == (end, data[:end])
            slot.publish(meta=b"late")
            assert frame.confirm(TIMEOUT)
            assert (frame.meta, frame.timestamp_ns) == (b"late", 77)


def test_rows_that_come_only_with_the_damage_are_not_announced(link):
    ring, relay = link.ring(LARGE), link.relay()
    link.receive(), link.send(to=relay.address)
    reader = link.reader(early=True)
    with ring.acquire() as slot:
        slot.begin()
        slot.advance(1000)
        frame = reader.next(TIMEOUT)
        frame.wait(1000, TIMEOUT)
        slot.publish(damaged=True)
    assert frame.confirm(TIMEOUT)
    progress = rb"(?s)\x21\0{7}\x03.{8}(.{8})"  # after the provider's header, which ends in a size
    counts = re.findall(progress, relay.connections[-1][0])
    assert {int.from_bytes(count, "little") for count in counts} == {1000}


def test_frames_on_their_way_when_the_link_is_lost_are_counted(link):
    ring, relay = link.ring(SMALL), link.relay()
    receiver, sender = link.receive(), link.send(to=relay.address)
    reader = link.reader()
    time.sleep(0.3)  # for the credits
    relay.flowing.clear()
    numbered(SMALL, 0).publish(ring)
    until(lambda: ring.stats().slots_in_use == 0)
    receiver.terminate()
    receiver.wait()
    relay.flowing.set()
    link.receive()
    reader = link.reader()
    numbered(SMALL, 1).publish(ring)
    ring.end()
    assert [(one.meta, one.lost_to_stall) for one in read_all(reader)] == [(b"1", 1)]
    summary = summary_of(sender)
    assert (summary["frames"], summary["lost"]) == (1, 1)


def test_a_cut_frame_is_cut_there_too_and_counted_once(link):
    ring = link.ring(LARGE)
    link.receive(), link.send()
    early, whole = link.reader(early=True), link.reader()
    for number in range(12):  # more often than there are slots
        with ring.acquire(TIMEOUT) as slot:
            slot.begin()
            slot.advance(1000)
            frame = early.next(TIMEOUT)
            frame.wait(1000, TIMEOUT)
        assert not frame.confirm(TIMEOUT)
        frame.close()
        numbered(LARGE, number).publish(ring)
        early.next(TIMEOUT).close()
        assert take(whole) == Sample(**{**vars(numbered(LARGE, number)), "lost_at_source": 1})


def test_a_failure_arrives_with_its_message_and_the_next_writer_follows(link):
    ring, receiver, sender = link.ring(SMALL), link.receive(), link.send()
    plain, patient = link.reader(), link.reader(reconnect=True)
    numbered(SMALL, 1).publish(ring)
    ring.end("the lens fell off")
    assert take(plain) == take(patient) == numbered(SMALL, 1)
    with pytest.raises(gpubuf.Error, match=r"^the lens fell off$"):
        plain.next(TIMEOUT)

    link.await_note("send", "connected", 2)  # and the failed ring is not sent again
    ring.close()
    ring = link.ring(LARGE)
    ring.wait_for_readers(1, TIMEOUT)
    numbered(LARGE, 2).publish(ring)
    ring.end()
    assert read_all(patient) == [numbered(LARGE, 2)]
    assert summary_of(sender)["connections"] == summary_of(receiver)["connections"] == 2


def test_a_killed_writer_is_a_failure(link):
    command = [BUILD / "gpubuf-grab", "pattern", "--frame-rate", "100", "--share", link.near]
    link.receive(), link.send()
    with subprocess.Popen(command) as writer:
        reader = link.reader()
        take(reader)
        writer.kill()
    with pytest.raises(gpubuf.Error, match="writer"):
        read_all(reader)


@pytest.mark.parametrize("side", ["send", "receive"])
def test_a_signal_stops_a_command_but_is_no_normal_end_of_the_ring(link, side):
    link.ring(SMALL)
    processes = {"receive": link.receive(), "send": link.send()}
    reader = link.reader()
    processes[side].send_signal(signal.SIGTERM)
    assert summary_of(processes[side])["interrupted"]
    with pytest.raises(gpubuf.Error, match="was lost" if side == "send" else "was stopped"):
        reader.next(TIMEOUT)


@pytest.mark.parametrize("slots", [2, 8])
def test_a_stalled_link_costs_the_local_readers_of_a_live_ring_nothing(link, slots):
    ring, relay = link.ring(LARGE, slots, live=True), link.relay()
    link.receive(), link.send(to=relay.address)
    local, far, held = ring.reader(), link.reader(), None
    relay.flowing.clear()
    with ThreadPoolExecutor() as pool:
        got = pool.submit(read_all, far)
        for number in range(100):
            with ring.acquire(timeout=2) as slot:  # less than a link's patience
                memoryview(slot.host)[:] = numbered(LARGE, number).data
                slot.publish(meta=str(number).encode())
            if held is not None:
                held.close()
            held = local.next(TIMEOUT)
            assert (int(held.meta), held.dropped) == (number, 0)
        relay.flowing.set()
        ring.end()
        got = got.result(TIMEOUT)
    assert all(one.data == numbered(LARGE, int(one.meta)).data for one in got)
    assert 0 < len(got) < 50
    assert len(got) + sum(one.lost_to_stall for one in got) + far.stats().dropped == 100


def test_latest_sends_the_newest_frame_when_the_link_is_free(link):
    ring, relay = link.ring(SMALL), link.relay()
    link.receive(), link.send("--latest", to=relay.address)
    reader = link.reader()
    relay.flowing.clear()
    for number in range(50):  # the ring is not live, and still does not wait
        numbered(SMALL, number).publish(ring)
    ring.end()
    relay.flowing.set()
    got = read_all(reader)
    assert len(got) <= 2
    assert got[-1].meta == b"49"
    assert len(got) + sum(one.lost_to_stall for one in got) == 50


def test_machines_in_a_group_share_the_frames_and_a_busy_one_queues_only_one(link):
    ring, readers = link.ring(SMALL), []
    for port in (7000, 7002):
        link.receive(at=f"127.0.0.1:{port}", share=link.folder / str(port))
        link.send("--group", "infer", to=f"127.0.0.1:{port}")
        readers.append(link.reader(link.folder / str(port)))
    busy, quick = readers
    ring.reader(group="infer").close()  # an ordinary reader may join them
    with ThreadPoolExecutor() as pool:
        got = pool.submit(read_all, quick)
        for number in range(200):
            numbered(SMALL, number).publish(ring)
        until(lambda: ring.stats().slots_in_use == 0)
        ring.end()
        got, queued = got.result(TIMEOUT), read_all(busy)
    assert len(queued) == 1
    assert sorted(got + queued, key=lambda one: one.timestamp_ns) == [
        numbered(SMALL, number) for number in range(200)
    ]


def test_a_ring_in_device_memory(link):
    form = Format.tensor((900, 1000), "uint8")
    source, ring = gpubuf.Ring(form, 2, meta_size=8), link.ring(form, backend="device")
    link.receive(), link.send()
    near, far = source.reader(), link.reader()
    for number in range(12):
        numbered(form, number).publish(source)
        with ring.acquire(TIMEOUT) as slot, next(near) as frame:
            copy_on_gpu(slot.on(None), frame.on(None), form.frame_size)
            slot.publish(like=frame)
        assert take(far) == numbered(form, number)

# SPDX-License-Identifier: MIT
"""Who gets in, and what they can do."""

import contextlib
import os
import random
import re
import resource
import socket
import struct
import subprocess

import pytest
from link import HERE, until
from samples import TIMEOUT, Sample, pixels, running, sample_of, summary_of

import gpubuf
from gpubuf import Format

FORM = Format("GREY", 64, 48)
SAMPLE = Sample(pixels(FORM.frame_size, 1), 1)


def carries_a_frame(link, ring):
    reader = link.reader()
    SAMPLE.publish(ring)
    return sample_of(reader.next(TIMEOUT)) == SAMPLE


def test_a_wrong_key_gets_nothing_and_an_error_that_says_so(link):
    ring, relay, other = link.ring(FORM), link.relay(), link.folder / "other"
    other.write_bytes(link.key.read_bytes() + b"\n")
    link.receive()
    summary = summary_of(link.send(to=relay.address, key=other))
    assert summary["result"] == "permission"
    assert summary["error"].startswith("wrong key")
    link.await_note("receive", "refused 127.0.0.1, which has the wrong key")
    assert not link.far.exists()
    assert ring.readers() == []
    assert max(len(data) for both in relay.connections for data in both) < 100  # the handshake
    link.send()
    assert carries_a_frame(link, ring)


def test_a_refusal_does_not_end_a_sender_that_has_had_a_link(link):
    ring, other = link.ring(FORM), link.folder / "other"
    other.write_bytes(os.urandom(32))
    receiver = link.receive()
    link.send()
    for key, note in [(other, "connected"), (link.key, "wrong key")]:
        link.await_note("send", note)
        receiver.terminate()
        receiver.wait()
        receiver = link.receive(key=key)
    assert carries_a_frame(link, ring)


def test_the_key_is_not_sent_and_a_recorded_proof_is_of_no_use(link):
    ring, relay = link.ring(FORM), link.relay()
    link.receive()
    sender = link.send(to=relay.address)
    assert carries_a_frame(link, ring)
    sender.kill()
    until(lambda: not link.far.exists())
    sent, answered = relay.connections[-1]
    assert SAMPLE.data in sent
    assert not any(link.key.read_bytes()[:8] in data for both in relay.connections for data in both)
    with socket.create_connection(HERE, TIMEOUT) as again:
        again.sendall(sent[: sent.index(b"gbuf") + 52])
        answer = again.recv(1000)
        assert again.recv(1000) == b""
    verdicts = [data[data.index(b"gbuf") + 8] for data in (answered, answer)]
    assert verdicts == [4, 1]  # admitted, and then only challenged
    assert link.log("receive").count("connected") == 1


def test_a_receiver_that_cannot_prove_itself_gets_no_frame(link):
    def spoil_the_proof(data):
        return re.sub(rb"(?s)(gbuf.{4}\x04\0\0\0.{16}).{24}", lambda it: it[1] + bytes(24), data)

    link.ring(FORM)
    relay = link.relay(change_answers=spoil_the_proof)
    link.receive()
    assert "did not prove" in summary_of(link.send(to=relay.address))["error"]
    assert max(len(sent) for sent, _ in relay.connections) < 100


def test_another_version_says_which_side_to_upgrade(link):
    relay = link.relay(change_answers=lambda data: data.replace(b"gbuf\x01", b"gbuf\x02"))
    link.receive()
    assert summary_of(link.send(to=relay.address))["error"].endswith("upgrade this one")


def test_a_write_outside_the_rings_buffer_ends_only_the_link(link):
    def move_the_slots(data):  # a Credit follows the provider's header, which ends with its size
        credit = rb"(?s)(\x39\0{7}\x01.{16})(.{8})"
        return re.sub(credit, lambda it: it[1] + struct.pack("<Q", 1 << 24), data)

    ring, relay = link.ring(FORM), link.relay(change_answers=move_the_slots)
    link.receive()
    sender, reader = link.send(to=relay.address), link.reader()
    SAMPLE.publish(ring)
    with pytest.raises(gpubuf.Error, match="was lost"):
        reader.next(TIMEOUT)
    sender.kill()
    until(lambda: not ring.readers() and not link.far.exists())
    link.send()
    assert carries_a_frame(link, ring)


def test_strangers_cannot_hold_the_receiver_up(link):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    ring, relay, dice = link.ring(FORM), link.relay(), random.Random(1)
    receiver = link.receive(preexec_fn=few_files)
    sender = link.send(to=relay.address)
    reader = link.reader()
    request = bytes(relay.connections[0][0])
    files = len(os.listdir(f"/proc/{receiver.pid}/fd"))
    with contextlib.ExitStack() as strangers:
        for data in (
            [b""] * 600
            + [*(request[:size] for size in range(len(request)))]
            + [
                *(dice.randbytes(dice.randrange(2000)) for _ in range(50)),
                *(request[:at] + b"\xff" + request[at + 1 :] for at in range(len(request))),
            ]
        ):
            strangers.enter_context(socket.create_connection(HERE, TIMEOUT)).sendall(data)
        SAMPLE.publish(ring)
        assert sample_of(reader.next(TIMEOUT)) == SAMPLE

        sender.kill()
        until(lambda: not ring.readers() and not link.far.exists())
        link.send()
        assert carries_a_frame(link, ring)
        until(lambda: len(os.listdir(f"/proc/{receiver.pid}/fd")) <= files)


def test_a_second_sender_waits_for_its_turn(link):
    ring = link.ring(FORM)
    link.receive()
    first = link.send()
    link.await_note("receive", "sharing")
    link.send()
    link.await_note("send", "the receiver has another sender")
    assert len(ring.readers()) == 1
    first.kill()
    link.await_note("receive", "sharing", 2)
    assert carries_a_frame(link, ring)


@pytest.mark.parametrize("address", ["127.0.0.2:7000", "[::1]:7000"])
def test_it_listens_only_where_it_is_told(link, address):
    ring = link.ring(FORM)
    link.receive(at=address), link.send(to=address)
    assert carries_a_frame(link, ring)
    listening = subprocess.check_output(["ss", "-Hltun"], text=True).splitlines()
    assert [line.split()[4] for line in listening] == [address]


def test_a_frame_past_the_limit_is_refused_at_once(link):
    link.ring(Format.raw((1 << 30) + 1), 2, backend="pages")
    receiver = link.receive()
    assert "a link carries at most 1 GiB" in summary_of(link.send())["error"]
    assert receiver.poll() is None


def test_a_receiver_that_cannot_share_says_so_on_both_sides(link):
    link.ring(FORM)
    link.far.write_text("not a socket")
    for process in (link.receive(), link.send()):
        assert "is no socket" in summary_of(process)["error"]
    assert link.far.read_text() == "not a socket"


@pytest.mark.parametrize(
    ("address", "key", "error"),
    [
        *((text, "key", "is not HOST:PORT") for text in ["", "7000", ":7000", "::1:7000", "[]:1"]),
        *((f"127.0.0.1:{port}", "key", "is not HOST:PORT") for port in ["", 0, 65536, "7\x1b"]),
        ("192.0.2.9:7000", "key", "cannot receive on"),
        ("127.0.0.1:7000", "missing\x1b", "cannot read the key"),
        ("127.0.0.1:7000", ".", "Is a directory"),
        ("127.0.0.1:7000", "short", "from 16 bytes"),
        ("127.0.0.1:7000", "/dev/zero", "to 1 MiB"),
    ],
)
def test_bad_options_are_named(link, address, key, error):
    (link.folder / "short").write_bytes(b"fifteen bytes!\n")
    options = ["--listen", address, "--key", link.folder / key, "--share", link.far]
    with running("receive", *options) as process:
        message = summary_of(process)["error"]
    assert error in message
    assert message.isprintable()

# SPDX-License-Identifier: MIT
"""Where the receiver listens, and what it says of its socket."""

import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from wire import BUILD, PORT, Sender, counts, good, open_stream, sdp, take, wait_until

import gpubuf

pytestmark = pytest.mark.usefixtures("own_network")

GROUP = "239.1.2.3"


def sender_from(address, to, number):
    sender = Sender(to=(to, PORT), ssrc=number)
    sender.socket.bind((address, 0))
    sender.socket.setsockopt(socket.SOL_IP, socket.IP_MULTICAST_IF, socket.inet_aton(address))
    sender.send_frames(number)
    return sender


@pytest.fixture
def second_interface():
    """Its address."""
    commands = "link add name one type veth peer name two, address add 10.9.0.1/24 dev one"
    for command in f"{commands}, link set dev one up, link set dev two up".split(","):
        subprocess.run(["ip", *command.split()], check=True)
    yield "10.9.0.1"
    subprocess.run(["ip", "link", "delete", "dev", "one"], check=True)


def test_only_the_files_address_is_heard(tmp_path):
    with open_stream(tmp_path, sdp(address="127.0.0.2")) as camera:
        reader = camera.reader()
        sender_from("127.0.0.1", "127.0.0.1", 1)
        sender = sender_from("127.0.0.1", "127.0.0.2", 2)
        assert take(reader) == good(sender, 2)


def test_ipv6(tmp_path):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    with open_stream(tmp_path, sdp(address="::1")) as camera:
        sender, reader = Sender(to=("::1", PORT)), camera.reader()
        sender.send_frames(0)
        assert take(reader) == good(sender, 0)


def test_each_receiver_hears_its_group_on_its_interface(tmp_path, second_interface):
    with (
        open_stream(tmp_path, sdp(address=f"{GROUP}/64"), interface="lo") as on_lo,
        open_stream(tmp_path, sdp(address=f"{GROUP}/64"), interface="one") as on_one,
        open_stream(tmp_path, sdp(address="239.1.2.4/64"), interface="lo") as other_group,
    ):
        readers = [camera.reader() for camera in (other_group, on_one, on_lo)]
        ways = [("127.0.0.1", "239.1.2.4"), (second_interface, GROUP), ("127.0.0.1", GROUP)]
        senders = [sender_from(*way, number) for number, way in enumerate(ways)]
        for number, (reader, sender) in enumerate(zip(readers, senders, strict=True)):
            assert take(reader) == good(sender, number)


@pytest.mark.parametrize(
    ("address", "rule", "ignored"),
    [
        (GROUP, "incl 127.0.0.3", 0),
        (GROUP, "excl 127.0.0.2", 6),
        ("127.0.0.1", "incl 127.0.0.3", 6),
    ],
)
def test_a_source_filter_chooses_the_sender(tmp_path, address, rule, ignored):
    lines = "a=source-filter: {} IN IP4 {address} {}\n".format(*rule.split(), address=address)
    lines += "a=source-filter: incl IN IP6 * ::1\n"
    with open_stream(tmp_path, sdp(address=address, lines=lines), interface="lo") as camera:
        reader = camera.reader()
        sender_from("127.0.0.2", address, 2)
        sender = sender_from("127.0.0.3", address, 3)
        assert take(reader) == good(sender, 3)
        assert counts(camera).get("of_other_senders", 0) == ignored


def test_errors_in_listening_name_their_cause(tmp_path):
    for text, options, cause in [
        (sdp(address="192.0.2.1"), {}, "this machine has no such address"),
        (sdp(address=GROUP), {}, "no route leads to it; name the `interface`"),
        (sdp(), {"interface": "a\x1b[b"}, r'no network interface "a\\x1b\[b"'),
        (sdp(), {"fourcc": "RGB3"}, "it gives only 32x8 UYVY"),
    ]:
        with pytest.raises(gpubuf.Error, match=cause):
            open_stream(tmp_path, text, **options)
    with open_stream(tmp_path), pytest.raises(gpubuf.Error, match="another program is using it"):
        open_stream(tmp_path)
    with pytest.raises(gpubuf.Error, match="only an SDP file takes an interface"):
        gpubuf.Camera("pattern", interface="lo")


def test_a_low_limit_on_the_buffer_is_named(tmp_path):
    limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
    if limit >= 8 << 20:
        pytest.skip("net.core.rmem_max is ample")
    with pytest.warns(RuntimeWarning, match=f"rmem_max is {limit}.*rmem_max=33177600"):
        open_stream(tmp_path, sdp(size=(3840, 2160)), slots=2).close()


def test_frames_that_a_stopped_receiver_missed_are_counted(tmp_path):
    (tmp_path / "a.sdp").write_text(sdp(more="exactframerate=60"))
    command = [BUILD / "gpubuf-grab", tmp_path / "a.sdp", "--share", tmp_path / "ring"]
    with subprocess.Popen(command) as grabber:
        sender, reader = Sender(), gpubuf.Reader(tmp_path / "ring", wait=30)
        grabber.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        sender.send_frames(0)
        time.sleep(1.5)
        sender.sequence += 6 * 89
        sender.send_frames(90)
        grabber.send_signal(signal.SIGCONT)
        frames = [take(reader), take(reader)]
        grabber.terminate()
    assert frames == [good(sender, 0), good(sender, 90, 89)]


def test_the_grabber_says_that_the_kernel_dropped_packets(tmp_path):
    (tmp_path / "a.sdp").write_text(sdp())
    command = [BUILD / "gpubuf-grab", tmp_path / "a.sdp", "--share", tmp_path / "ring"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as grabber:
        wait_until((tmp_path / "ring").exists)
        grabber.send_signal(signal.SIGSTOP)
        Sender().send([bytes(60_000)] * 600)
        grabber.send_signal(signal.SIGCONT)
        grabber.terminate()
        assert re.search(r"the kernel dropped \d+ packets", grabber.stderr.read())

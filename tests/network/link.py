# SPDX-License-Identifier: MIT
"""gpubuf send and gpubuf receive, between rings and readers of this process."""

import contextlib
import os
import socket
import threading
import time
from pathlib import Path

from samples import TIMEOUT, running

import gpubuf

HERE = ("127.0.0.1", 7000)
RELAY = ("127.0.0.1", 7001)


class Link:
    """Its files are in one folder. What it starts is killed by close()."""

    def __init__(self, folder, address="127.0.0.1:7000", provider="tcp"):
        self.folder, self.address, self.provider = Path(folder), address, provider
        self.near, self.far, self.key = (self.folder / name for name in ("near", "far", "key"))
        self.key.write_bytes(os.urandom(32))
        self.stack = contextlib.ExitStack()

    def close(self):
        self.stack.close()

    def start(self, *arguments, key=None, **options):
        log = self.stack.enter_context((self.folder / f"{arguments[0]}.log").open("ab"))
        common = ["--key", key or self.key, "--provider", self.provider]
        return self.stack.enter_context(running(*arguments, *common, stderr=log, **options))

    def receive(self, *more, at=None, share=None, **options):
        where = ["--listen", at or self.address, "--share", share or self.far]
        return self.start("receive", *where, *more, **options)

    def send(self, *more, to=None, **options):
        return self.start("send", self.near, "--to", to or self.address, *more, **options)

    def log(self, command):
        return (self.folder / f"{command}.log").read_text()

    def await_note(self, command, text, times=1):
        until(lambda: self.log(command).count(text) >= times)

    def ring(self, form, slots=8, **options):
        ring = gpubuf.Ring(form, slots, meta_size=65536, **options)
        self.stack.callback(ring.close)
        ring.share(self.near)
        return ring

    def reader(self, path=None, **options):
        reader = gpubuf.Reader(path or self.far, wait=TIMEOUT, **{"keep_damaged": True, **options})
        self.stack.callback(reader.close)
        return reader

    def relay(self, **options):
        return self.stack.enter_context(contextlib.closing(Relay(**options)))


def until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Relay:
    """Passes TCP from RELAY to HERE, as a tunnel does. It keeps what passes, and can be paused."""

    address = "{}:{}".format(*RELAY)

    def __init__(self, change_answers=bytes):
        self.change_answers = change_answers
        self.connections = []  # for each: what was sent, and what was answered
        self.flowing = threading.Event()
        self.flowing.set()
        self.server = socket.create_server(RELAY)
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=self.server.accept(), daemon=True).start()

    def serve(self, near, _):
        with near, contextlib.suppress(OSError), socket.create_connection(HERE) as far:
            sent, answered = bytearray(), bytearray()
            self.connections.append((sent, answered))
            back = threading.Thread(
                target=self.copy, args=(far, near, answered, self.change_answers), daemon=True
            )
            back.start()
            self.copy(near, far, sent, bytes)
            back.join()

    def copy(self, source, target, kept, change):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                kept += data
                target.sendall(change(data))
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

# SPDX-License-Identifier: MIT
"""Waits for a writer in another process to share its ring."""

import subprocess
import time
from pathlib import Path
from socket import AF_UNIX, SHUT_WR, SOCK_SEQPACKET, socket

TIMEOUT = 60


def wait_for(path: Path, writer: subprocess.Popen[bytes]) -> None:
    """The file is there before the writer listens or sets its mode, so this waits for an answer."""
    deadline = time.monotonic() + TIMEOUT
    with socket(AF_UNIX, SOCK_SEQPACKET) as probe:
        probe.settimeout(TIMEOUT)
        while probe.connect_ex(str(path)) != 0:
            assert writer.poll() is None, writer.communicate()[1]
            assert time.monotonic() < deadline
            time.sleep(0.005)
        probe.shutdown(SHUT_WR)
        probe.recv(1)

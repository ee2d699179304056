# SPDX-License-Identifier: MIT
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from grabber import GRAB, grab, summary


@pytest.fixture(scope="session")
def no_gpu_reason() -> str | None:
    """Why the grabber falls back to the CPU here, if it does."""
    reason: str | None = summary(grab("pattern:16x16", "--filter", "edges", "--json").stdout)[
        "processor_reason"
    ]
    return reason


@pytest.fixture(autouse=True)
def _skip_without_gpu(request: pytest.FixtureRequest) -> None:
    # Where there is a GPU, a grabber that cannot use it must fail these tests, not skip them.
    if request.node.get_closest_marker("gpu") and not Path("/dev/nvidiactl").exists():
        reason = request.getfixturevalue("no_gpu_reason")
        if reason:
            pytest.skip(f"no GPU: {reason}")


@pytest.fixture
def socket() -> Iterator[Path]:
    """A free path. One under tmp_path can be too long for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "ring"


@pytest.fixture
def start() -> Iterator[Any]:
    """Starts a grabber with a pipe on each stream, and does not let it outlive the test."""
    with ExitStack() as stack:

        def start_grabber(
            *args: Any, program: Path = GRAB, **options: Any
        ) -> subprocess.Popen[bytes]:
            pipes: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = subprocess.Popen([program, *args], bufsize=0, **(pipes | options))
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_grabber

# SPDX-License-Identifier: MIT
import subprocess

import pytest
from rig import TOOL


@pytest.fixture(scope="session", autouse=True)
def _needs_the_recorder():
    done = subprocess.run([TOOL, "replay", "absent", "--share", "absent"], capture_output=True)
    if b"built without record" in done.stderr:
        pytest.skip("gpubuf was built without liburing, zstd, lz4 or zlib")

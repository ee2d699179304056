# SPDX-License-Identifier: MIT
import socket
import subprocess
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def origin(tmp_path_factory: pytest.TempPathFactory) -> str:
    """The URL of a commit of the working tree, so that changes are tested before they land."""
    folder = tmp_path_factory.mktemp("snapshot") / "origin.git"
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    git = ["git", f"--git-dir={folder}", f"--work-tree={REPO}"]
    author = ["-c", "user.name=test", "-c", "user.email="]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "-m", "Snapshot"], check=True)
    return folder.as_uri()


@pytest.fixture(scope="session")
def footage() -> list[Path]:
    """Real pictures, as ffmpeg wrote them."""
    made = subprocess.run([REPO / "scripts/make-footage"], capture_output=True, text=True)
    if made.returncode != 0:
        cause = made.stderr.strip().rpartition("\n")[2]
        pytest.skip(f"no footage ({cause}); GPUBUF_FOOTAGE can name a copy of the clips")
    clips = sorted(Path(made.stdout.strip()).glob("*.y4m"))
    assert clips
    return clips


@pytest.fixture(scope="session")
def own_network() -> None:
    """For tests that must run under `unshare --user --map-root-user --net`."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests need a network namespace of their own", 1)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

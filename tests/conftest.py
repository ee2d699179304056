# SPDX-License-Identifier: MIT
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

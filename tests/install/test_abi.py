# SPDX-License-Identifier: MIT
"""libgpubuf.so has the ABI of the committed baseline, which is for x86-64."""

import os
import platform
from pathlib import Path

import pytest

from .installed import REPO, attempt

BASELINE = REPO / "libuser/libgpubuf.abi"
BUILT = REPO / os.environ.get("BUILD", "build") / "libgpubuf.abi"
CHANGED = 4  # a bit of abidiff's status

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def test_the_abi_is_the_baseline() -> None:
    assert "<class-decl name='gpubuf_frame'" in BUILT.read_text(), "build the library with -g"
    result = attempt("abidiff", "--harmless", BASELINE, BUILT)
    assert result.returncode == 0, (
        f"{result.stdout}{result.stderr}\n"
        "If this only adds calls, or fields at a struct's end, run `make abi-baseline`."
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gpubuf_reader_stop", "gpubuf_reader_halt"),
        ("name='slot_index'", "name='slot'"),
        ("layout-offset-in-bits='128'", "layout-offset-in-bits='96'"),
    ],
)
def test_a_change_is_noticed(tmp_path: Path, old: str, new: str) -> None:
    other = tmp_path / "other.abi"
    other.write_text(BASELINE.read_text().replace(old, new))
    assert attempt("abidiff", "--harmless", other, BUILT).returncode & CHANGED

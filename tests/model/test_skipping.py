# SPDX-License-Identifier: MIT
"""Spin searches every state of skipping.pml and groups.pml."""

import shutil
import subprocess
from pathlib import Path

import pytest


def search(folder, *macros, model="skipping.pml"):
    shutil.copy(Path(__file__).with_name(model), folder)
    defines = [f"-D{macro}" for macro in macros]
    subprocess.run(["spin", *defines, "-a", model], cwd=folder, check=True)
    subprocess.run(["cc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
    return subprocess.run(["./pan", "-m100000"], cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("mode", ["EVERY", "LATEST", "LIVE", "LIVE LATEST"])
def test_no_order_of_steps_overwrites_or_miscounts_a_frame(tmp_path, mode):
    output = search(tmp_path, *mode.split())
    assert "errors: 0" in output, output
    assert "Search not completed" not in output
    assert "depth too small" not in output
    assert output.count("(0 of ") == 2, output  # no statement of either process is unreached


@pytest.mark.parametrize(
    ("mode", "bug"),
    [
        ("EVERY", "WRONG_FORGETS_HELD_FRAMES"),
        ("EVERY", "WRONG_STORES_THE_CURSOR"),
        ("EVERY", "WRONG_COPIES_LATE"),
        ("LIVE", "WRONG_FORGETS_LATER_FRAMES"),
        ("LATEST", "WRONG_FORGETS_HELD_FRAMES"),
        ("LATEST", "WRONG_WITHDRAWS_BLINDLY"),
    ],
)
def test_the_search_finds_each_bug(tmp_path, mode, bug):
    assert "assertion violated" in search(tmp_path, mode, bug)


@pytest.mark.parametrize("mode", ["WAITS", "LIVE"])
def test_a_group_takes_each_frame_once_or_counts_it(tmp_path, mode):
    output = search(tmp_path, mode, model="groups.pml")
    assert "errors: 0" in output, output
    assert "Search not completed" not in output
    assert "depth too small" not in output
    assert output.count("(0 of ") == 3, output


@pytest.mark.parametrize(
    "bug",
    ["WRONG_WITHDRAWS_BLINDLY", "WRONG_LOSES_A_DEAD_MEMBERS_OFFER", "WRONG_CLAIMS_IN_SILENCE"],
)
def test_the_search_finds_each_bug_of_a_group(tmp_path, bug):
    assert "assertion violated" in search(tmp_path, bug, model="groups.pml")

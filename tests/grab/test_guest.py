# SPDX-License-Identifier: MIT
"""The grabber on the real module's memory."""

import shutil
import subprocess
from pathlib import Path

import pytest
from grabber import BUILD, CPU_EDGES, GRAB, REPO, grab, summary
from video import assert_frames, decode, sobel

# One boot for all the clips. No --backend: the module must be what a user gets unasked.
EACH_CLIP = """
for clip in "$GUEST_SHARE"/*.y4m; do
    "$0" "$clip" --filter edges --json -o "$clip.edges" >"$clip.json" || exit
done
"""


@pytest.mark.guest
def test_real_footage_on_the_module(footage: list[Path], tmp_path: Path) -> None:
    for clip in footage:
        shutil.copy(clip, tmp_path)
    guest = ["env", f"BUILD={BUILD}", str(REPO / "scripts/guest"), "--share", str(tmp_path)]
    subprocess.run([*guest, "--", "sh", "-c", EACH_CLIP, GRAB], check=True)

    for clip in footage:
        report = summary((tmp_path / f"{clip.name}.json").read_bytes())
        assert (report["backend"], report["contiguous"]) == ("module", True)
        edges = (tmp_path / f"{clip.name}.edges").read_bytes()
        assert_frames(edges, sobel(decode(clip.read_bytes()).luma))
        assert edges == grab(clip, *CPU_EDGES, "-o", "-").stdout

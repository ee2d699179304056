# SPDX-License-Identifier: MIT
"""The benchmark's output and the chart. Nothing here asserts a speed."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

REPO = Path(__file__).parents[2]
BENCH = REPO / os.environ.get("BUILD", "build") / "gpubuf-bench"


def run(*command):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, capture_output=True, text=True, env=hidden, check=False)


def chart(*arguments):
    return run(sys.executable, REPO / "scripts/chart.py", *arguments)


@pytest.mark.skipif(not BENCH.exists(), reason="gpubuf-bench is built only with nvcc")
def test_without_a_gpu_it_measures_what_it_can_and_names_the_rest():
    done = run(BENCH, "--json", "--only", "plain-reuse,publish,frames")
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert results["ratios"] == {}
    assert any(reason.startswith("frames: ") for reason in results["skipped"])

    by_work = {one["work"]: one["series"] for one in results["measurements"]}
    for series in (series for each in by_work.values() for series in each):
        assert series["median"] == statistics.median_high(series["samples"])
    if len(os.sched_getaffinity(0)) > 1:
        ours, bare, *_ = by_work["Publish to 1 spinning reader"]
        ratio = results["other_ratios"]["publish_spinning_1_vs_bare"]
        assert ratio == pytest.approx(bare["median"] / ours["median"])


def test_the_charts_bars_are_in_proportion(tmp_path):
    series = [
        {"name": name, "median": median, "p10": median - 1, "p90": median + 1}
        for name, median in (("gpubuf", 50), ("<peer>", 400))
    ]
    ready = {"work": "1 GiB ready", "unit": "ms", "better": "lower", "series": series}
    results = tmp_path / "results.json"
    results.write_text(
        json.dumps({"machine": {"cpu": "a CPU"}, "backend": "thp", "measurements": [ready]})
    )
    svg = ElementTree.fromstring(chart(results).stdout)
    _, ours, peer = svg.findall("{*}rect")
    assert float(peer.attrib["width"]) / float(ours.attrib["width"]) == pytest.approx(8, rel=0.01)
    assert "<peer>" in [label.text for label in svg.findall("{*}text")]

    results.write_text("[]")
    assert "is no output of gpubuf-bench" in chart(results).stderr


def test_the_distribution_has_a_name_and_a_logarithmic_axis(tmp_path):
    series = {"name": "gpubuf, with spin", "median": 1, "p99": 100, "samples": [1, 1, 10, 100]}
    rows = {"work": "Last row of 4K YUYV to a tensor", "series": [series]}
    results = tmp_path / "results.json"
    results.write_text(
        json.dumps({"machine": {"cpu": "a CPU"}, "backend": "thp", "measurements": [rows]})
    )
    svg = ElementTree.fromstring(chart("--rows", results).stdout)
    bars = [(float(bar.get("x")), float(bar.get("height"))) for bar in svg.findall("{*}rect")[1:]]
    (x1, tall), (x10, short), (x100, _) = bars
    assert x10 - x1 == pytest.approx(x100 - x10, abs=2)
    assert tall == 2 * short
    assert "gpubuf, with spin" in svg.itertext()

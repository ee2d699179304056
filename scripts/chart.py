#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Draws the output of `gpubuf-bench --json` as SVG: chart.py [--rows] RESULTS.json > CHART.svg

With --rows it draws the distribution of the time from a frame's last row to its result.
"""

import json
import math
import sys
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The measurements to draw, by the start of their names.
PANELS = (
    "1 GiB ready",
    "Warm acquire",
    "A 1080p mono frame",
    "1080p mono frames",
    "Publish to 1 s",
)
ROWS = "Last row of 4K YUYV to a tensor"
WIDTH, LABELS, BARS, ROW, BIN, TALLEST = 780, 320, 380, 22, 2, 44
OURS, PEER, INK = "#1f6feb", "#9aa4b0", "#1f2328"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def panel(measurement: Json, top: int) -> Iterator[str]:
    """Bars from zero to each median, with a line from p10 to p90."""
    title = f"{measurement['work']} ({measurement['unit']}; {measurement['better']} is better)"
    yield text(12, top, title, 'font-weight="bold"')
    scale = BARS / max(series["p90"] for series in measurement["series"])
    for row, series in enumerate(measurement["series"], 1):
        y = top + row * ROW
        median, low, high = (series[key] * scale for key in ("median", "p10", "p90"))
        colour = OURS if series["name"].startswith("gpubuf") else PEER
        digits = 1 if series["median"] < 100 else 0
        yield text(LABELS - 8, y, series["name"], 'text-anchor="end"')
        yield f'<rect x="{LABELS}" y="{y - 12}" width="{median:.1f}" height="15" fill="{colour}"/>'
        yield f'<path d="M{LABELS + low:.1f} {y - 4.5}H{LABELS + high:.1f}" stroke="{INK}"/>'
        yield text(LABELS + high + 6, y, f"{series['median']:,.{digits}f}")


def chart(results: Json) -> str:
    shapes: list[str] = []
    top = ROW
    for measurement in results["measurements"]:
        if measurement["work"].startswith(PANELS):
            shapes += panel(measurement, top)
            top += (len(measurement["series"]) + 2) * ROW - 8
    if not shapes:
        raise ValueError("it has none of the measurements that the chart shows")
    return document(results, shapes, top, "Medians, and p10 to p90.")


def histogram(series: Json, bottom: int) -> Iterator[str]:
    """The share of the frames at each time, scaled to the tallest bar."""
    bins = Counter(int(position(sample) // BIN) for sample in series["samples"])
    colour = OURS if series["name"].startswith("gpubuf") else PEER
    yield text(LABELS - 8, bottom - 18, series["name"], 'text-anchor="end"')
    figures = f"median {series['median']:.1f} µs, p99 {series['p99']:.1f} µs"
    yield text(LABELS - 8, bottom - 2, figures, 'text-anchor="end" font-weight="bold"')
    for index, count in sorted(bins.items()):
        height = max(TALLEST * count / max(bins.values()), 1.5)
        place = f'x="{index * BIN}" y="{bottom - height:.1f}"'
        yield f'<rect {place} width="{BIN}" height="{height:.1f}" fill="{colour}"/>'


def position(microseconds: float) -> float:
    """On a logarithmic axis from 1 to 1,000, whose ends take what lies beyond them."""
    return LABELS + BARS * math.log10(min(max(microseconds, 1), 1000)) / 3


def rows_chart(results: Json) -> str:
    found = [one for one in results["measurements"] if one["work"] == ROWS]
    if not found:
        raise ValueError("it has no measurement of rows")
    shapes = [text(12, ROW, ROWS, 'font-weight="bold"')]
    bottom = ROW
    for series in found[0]["series"]:
        bottom += TALLEST + 14
        shapes += histogram(series, bottom)
    for tick in (1, 3, 10, 30, 100, 300, 1000):
        x = position(tick)
        shapes.append(f'<path d="M{x:.1f} {ROW + 8}V{bottom + 4}" stroke="{INK}" opacity="0.15"/>')
        shapes.append(text(x, bottom + 18, f"{tick} µs", 'text-anchor="middle"'))
    frames = len(found[0]["series"][0]["samples"])
    return document(results, shapes, bottom + 2 * ROW, f"{frames:,} frames each.")


def document(results: Json, shapes: list[str], top: int, caption: str) -> str:
    where = results["machine"].get("gpu", results["machine"]["cpu"])
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top + 12}" '
            f'font-family="sans-serif" font-size="13" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            text(12, top, f"{where}; {results['backend']} backend. {caption}"),
            "</svg>",
        ]
    )


def main(arguments: list[str]) -> None:
    draw = chart
    if arguments[:1] == ["--rows"]:
        draw, arguments = rows_chart, arguments[1:]
    if len(arguments) != 1 or arguments[0].startswith("-"):
        sys.exit(__doc__)
    try:
        print(draw(json.loads(Path(arguments[0]).read_bytes())))
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"chart.py: {arguments[0]!r} is no output of gpubuf-bench --json: {error!r}")


if __name__ == "__main__":
    main(sys.argv[1:])

#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Draws the output of `gpubuf-bench --json` as an SVG chart: chart.py RESULTS.json > CHART.svg"""

import json
import sys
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
WIDTH, LABELS, BARS, ROW = 780, 320, 380, 22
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
    where = results["machine"].get("gpu", results["machine"]["cpu"])
    shapes.append(text(12, top, f"{where}; {results['backend']} backend. Medians, and p10 to p90."))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top + 12}" '
            f'font-family="sans-serif" font-size="13" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>",
        ]
    )


def main(arguments: list[str]) -> None:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        sys.exit(__doc__)
    try:
        print(chart(json.loads(Path(arguments[0]).read_bytes())))
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"chart.py: {arguments[0]!r} is no output of gpubuf-bench --json: {error!r}")


if __name__ == "__main__":
    main(sys.argv[1:])

# SPDX-License-Identifier: MIT
"""The code in the README and the manual."""

import re

from samples import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def blocks_in(text):
    """Each one's language and code."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)


def samples(*languages):
    return [
        (page.stem, code)
        for page in PAGES
        for language, code in blocks_in(page.read_text())
        if language in languages
    ]

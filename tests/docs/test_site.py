# SPDX-License-Identifier: MIT
"""The site that `make docs` builds."""

import html
import re
import subprocess
from urllib.parse import unquote

import pytest
from samples import BUILD, REPO

SITE = BUILD / "docs/html"


@pytest.mark.extended
def test_it_has_the_reference_and_no_broken_link():
    subprocess.run([REPO / "scripts/make-docs"], check=True)
    pages = {path: path.read_text() for path in SITE.rglob("*.html")}
    ids = {path: set(re.findall(r'\bid="(.*?)"', text)) for path, text in pages.items()}
    for page, text in pages.items():
        for link in re.findall(r'\b(?:href|src)="((?!https?:).*?)"', text):
            file, _, anchor = unquote(html.unescape(link)).partition("#")
            target = (page.parent / file.partition("?")[0]).resolve() if file else page
            assert target.exists(), (page, link)
            assert not anchor or anchor in ids[target], (page, link)
    for name, sentence in [
        ("c", "The slot is not cleared"),
        ("cxx", "Ends the stream for this reader alone"),
        ("python", "Who reads the ring now"),
    ]:
        assert sentence in pages[SITE / f"reference/{name}.html"]
    assert "gpubuf_pool_acquire" in (SITE / "searchindex.js").read_text()

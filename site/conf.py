# SPDX-License-Identifier: MIT
"""Sphinx's settings. `make docs` runs it on a copy of the repository's pages and sources."""

import re
import subprocess
from pathlib import Path
from typing import Any

import gpubuf

project, version, html_title = "gpubuf", gpubuf.__version__, "gpubuf"
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc"]
include_patterns = ["*.md", "docs/*.md", "examples/*.md", "reference/*.rst"]
html_theme, html_show_copyright, html_copy_source = "furo", False, False
myst_heading_anchors = 4
breathe_projects, breathe_default_project = {"gpubuf": "../xml"}, "gpubuf"
breathe_domain_by_extension = {"h": "c"}
breathe_default_members = ("members", "undoc-members")
autodoc_default_options = {"members": True, "undoc-members": True, "imported-members": True}
autoclass_content = "both"
breathe_show_define_initializer = breathe_show_enumvalue_initializer = True
html_show_search_summary = False  # a browser cannot fetch those from a folder
default_role = "code"
suppress_warnings = ["duplicate_declaration.cpp"]  # each header opens the namespace again

ROOT = Path(__file__).resolve().parent
GENERATED = {
    "Reference": [f"reference/{name}" for name in ("python", "cxx", "c", "manual-pages")],
    "Guides": ["examples/README"],
    "Internals": ["CHANGELOG", "CONTRIBUTING", "LICENSE"],
}


def write_page(name: str, title: str, parts: dict[str, str]) -> None:
    text = f"{title}\n{'=' * len(title)}\n\n"
    text += "".join(f"{head}\n{'-' * len(head)}\n\n{body}\n\n" for head, body in parts.items())
    (ROOT / "reference").mkdir(exist_ok=True)
    (ROOT / f"reference/{name}.rst").write_text(text)


def headers(*patterns: str) -> dict[str, str]:
    folder = ROOT / "include"
    names = [path.relative_to(folder) for one in patterns for path in sorted(folder.glob(one))]
    return {str(name): f".. doxygenfile:: {name.name}" for name in names}


def manual_page(path: Path) -> str:
    text = subprocess.check_output(["groff", "-t", "-man", "-Tutf8", "-P-cbou", path], text=True)
    return ".. code-block:: text\n\n" + re.sub("(?m)^", "   ", text)


def add_contents(_app: Any, page: str, source: list[str]) -> None:
    """The site's navigation has the groups of docs/README.md."""
    if page == "docs/README":
        source[0] = "---\norphan: true\n---\n" + source[0]
    if page != "index":
        return
    for group in (ROOT / "docs/README.md").read_text().split("\n## ")[1:]:
        title = group.partition("\n")[0]
        pages = [f"docs/{name}" for name in re.findall(r"\]\((.*?)\.md\)", group)]
        entries = "\n".join(pages + GENERATED.get(title, []))
        source[0] += f"\n```{{toctree}}\n:caption: {title}\n:hidden:\n\n{entries}\n```\n"


def as_paragraphs(*event: Any) -> None:
    """A docstring has a line for each keyword. A property's may be its signature."""
    text = re.sub(r"(?m)^ +", "", "\n".join(event[-1]))
    text = re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"\n**\1**: ", text)
    event[-1][:] = re.sub(r"^\(self\) -> (.*)", r"`\1`", text).split("\n")


def setup(app: Any) -> None:
    write_page("python", "Python API", {"gpubuf": ".. automodule:: gpubuf"})
    write_page("c", "C API", headers("gpubuf/c/*.h"))
    write_page(
        "cxx", "C++ API", headers("gpubuf/cxx/*.hpp", "gpubuf/recording.hpp", "gpubuf/*.cuh")
    )
    pages = {path.name: manual_page(path) for path in sorted(ROOT.glob("man/*.[14]"))}
    write_page("manual-pages", "Manual pages", pages)
    app.connect("autodoc-process-docstring", as_paragraphs)
    app.connect("source-read", add_contents)

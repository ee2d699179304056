# SPDX-License-Identifier: MIT
"""A plug-in and its host, built with the headers of different releases."""

import functools
import re
import shutil
from pathlib import Path

import pytest
from releases import LINK, REPO, SOURCE, attempt, run

HERE = Path(__file__).parent
NEVER_GROW = ("Error", "gpubuf_module_entry")


def grow(headers):
    """Adds a field to every C++ class, and to every C struct that has a struct_size."""
    grown = set()

    def add(field, match):
        if match["name"] in NEVER_GROW:
            return match[0]
        grown.add(match["name"])
        return f"{match[0]}\n    {field};"

    cxx = r"^(template <[^\n]*> )?(class|struct) (?P<name>\w+)[^;{]*\{\n.*?(?=\n\};)"
    c = r"^typedef struct (?P<name>\w+) \{\n    uint32_t struct_size;.*?(?=\n\} )"
    for files, pattern, field in (
        ("cxx/*", cxx, 'std::string added = "too long to be stored in the string itself"'),
        ("c/*", c, "uint64_t added[8]"),
    ):
        for path in (headers / "gpubuf").glob(files):
            adder = functools.partial(add, field)
            path.write_text(re.sub(pattern, adder, path.read_text(), flags=re.M | re.S))
    assert {"Frame", "Reader", "Ring", "MemoryOptions", "PublishOptions", "gpubuf_frame"} <= grown
    return headers


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Builds the host or the plug-in with one kind of headers. Nothing is inlined at -O0."""
    folder = tmp_path_factory.mktemp("plugins")
    headers = {
        "released": SOURCE / "include",
        "new": REPO / "include",
        "grown": grow(shutil.copytree(REPO / "include", folder / "grown")),
        "released-grown": grow(shutil.copytree(SOURCE / "include", folder / "released-grown")),
    }

    @functools.cache
    def compiled(part, kind):
        flags = ["-std=c++20", "-O0", "-fsanitize=address", f"-I{headers[kind]}"]
        flags += ["-rdynamic"] if part == "host" else ["-shared", "-fPIC"]
        run("g++", *flags, HERE / f"{part}.cpp", *LINK, "-ldl", "-o", folder / f"{part}-{kind}")
        return folder / f"{part}-{kind}"

    # An older AddressSanitizer cannot start under the widest address randomization.
    return lambda host, plugin: [
        "setarch",
        "-R",
        compiled("host", host),
        compiled("plugin", plugin),
    ]


@pytest.mark.parametrize(
    ("host", "plugin"),
    [("new", "released"), ("released", "new"), ("grown", "released"), ("released", "grown")],
)
def test_a_plugin_runs_in_a_host_of_another_release(build, host, plugin):
    assert run(*build(host, plugin)) == "ok\n"


def test_growing_under_the_same_names_is_noticed(build):
    assert "ERROR: AddressSanitizer" in attempt(*build("released-grown", "released")).stderr

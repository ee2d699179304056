# SPDX-License-Identifier: MIT
"""What `make install` leaves, and what `make uninstall` takes."""

import json
import re
import shutil
from pathlib import Path

import pytest

from .installed import REPO, VERSION, attempt, dynamic, files_in, find, make, run

RUNTIMES = re.compile(r"(libc|libm|libdl|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so\.\d+")


def exports(prefix: Path) -> set[str]:
    table = run("nm", "--dynamic", "--defined-only", prefix / "lib/libgpubuf.so")
    symbols = [line.split()[1:] for line in table.splitlines()]
    return {name.split("@")[0] for kind, name in symbols if kind != "A"}  # A: a version node


def test_the_grabber_runs(prefix: Path, tmp_path: Path) -> None:
    out = tmp_path / "edges.y4m"
    options = ["--frames", "3", "--filter", "edges", "--json"]
    summary = json.loads(run(prefix / "bin/gpubuf-grab", "pattern:64x48", *options, "-o", out))
    assert (summary["frames"], summary["processor"]) == (3, "cpu")
    frames = out.read_bytes().split(b"\n", 1)[1]
    assert len(frames) == 3 * (len(b"FRAME\n") + 64 * 48)


@pytest.mark.parametrize("command", ["gpubuf", "gpubuf-grab"])
def test_commands_find_their_own_library(prefix: Path, staged: Path, command: str) -> None:
    for folder, lib in (prefix, "lib"), (staged, "lib/arch"):
        program = folder / "bin" / command
        assert run(program, "--version").split()[:2] == [command, VERSION]
        assert dynamic(program, "RUNPATH") | dynamic(program, "RPATH") == {f"$ORIGIN/../{lib}"}


def test_the_library_has_a_soname(prefix: Path) -> None:
    (soname,) = dynamic(prefix / "lib/libgpubuf.so", "SONAME")
    assert re.fullmatch(r"libgpubuf\.so\.\d+", soname)
    assert (prefix / "lib" / soname).resolve().name == f"libgpubuf.so.{VERSION}"


def test_every_header_is_installed(prefix: Path) -> None:
    assert files_in(prefix / "include") == files_in(REPO / "include")


def test_exactly_the_declared_calls_are_exported(prefix: Path) -> None:
    headers = "".join(path.read_text() for path in (prefix / "include/gpubuf/c").iterdir())
    assert exports(prefix) == set(re.findall(r"^\w.*?\b(gpubuf_\w+)\(", headers, re.MULTILINE))


@pytest.mark.parametrize(
    "file", ["lib/libgpubuf.so", "lib/libgpubuf-recording.so", "bin/gpubuf", "bin/gpubuf-grab"]
)
def test_only_the_c_and_cxx_runtimes_are_linked(prefix: Path, file: str) -> None:
    others = {name for name in dynamic(prefix / file, "NEEDED") if not RUNTIMES.fullmatch(name)}
    assert others == (
        dynamic(prefix / "lib/libgpubuf.so", "SONAME") if file != "lib/libgpubuf.so" else set()
    )


def test_gstreamer_finds_the_plugin(prefix: Path, tmp_path: Path) -> None:
    settings = [f"GST_PLUGIN_PATH={prefix}/lib/gstreamer-1.0", f"GST_REGISTRY={tmp_path}/registry"]
    assert "gpubufsink" in run("env", *settings, "gst-inspect-1.0", "gpubuf")


@pytest.mark.parametrize("page", ["gpubuf.1", "gpubuf-grab.1", "gpubuf.3", "gpubuf.4"])
def test_manual_pages_format_cleanly(prefix: Path, page: str) -> None:
    path = prefix / f"share/man/man{page[-1]}" / page
    result = attempt("groff", "-t", "-man", "-ww", "-Tutf8", "-z", path)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_manual_has_every_call(prefix: Path) -> None:
    page = (prefix / "share/man/man3/gpubuf.3").read_text()
    assert set(re.findall(r"^\.BR (gpubuf_\w+) \(\)", page, re.MULTILINE)) == exports(prefix)


def test_the_manual_has_every_ioctl(prefix: Path) -> None:
    header = (prefix / "include/gpubuf/uapi.h").read_text()
    page = (prefix / "share/man/man4/gpubuf.4").read_text()
    assert set(re.findall(r"GPUBUF_IOC_\w+", page)) == set(
        re.findall(r"define (\w+)\s+_IO", header)
    )


def test_the_manual_has_every_option_of_the_grabber(prefix: Path) -> None:
    page = (prefix / "share/man/man1/gpubuf-grab.1").read_text().replace("\\-", "-")
    option = re.compile(r"--[a-z-]+")
    usage = run(prefix / "bin/gpubuf-grab", "--help")
    assert set(option.findall(page)) == set(option.findall(usage))


def test_versions_agree() -> None:
    assert find(r'MODULE_VERSION\("(.*)"\)', REPO / "kmod/main.c") == VERSION
    assert find(r"\Agpubuf \((.*?)\)", REPO / "debian/changelog") == VERSION


def test_destdir_stages_everything(work: Path, prefix: Path, staged: Path) -> None:
    assert not (work / "usr").exists()
    assert {name.replace("lib/arch/", "lib/") for name in files_in(staged)} == files_in(prefix)
    assert find("^prefix=(.*)", staged / "lib/arch/pkgconfig/gpubuf.pc") == f"{work}/usr"


def test_uninstall_takes_its_own_files_only(prefix: Path, tmp_path: Path) -> None:
    copy = shutil.copytree(prefix, tmp_path / "prefix", symlinks=True)
    (copy / "lib/libother.so").touch()
    make(REPO, "uninstall", f"PREFIX={copy}")
    assert files_in(copy) == {"lib/libother.so"}
    assert not list(copy.rglob("*gpubuf*"))


def test_uninstall_follows_destdir_and_libdir(staged: Path, tmp_path: Path) -> None:
    usr, stage = tmp_path / "usr", tmp_path / "a stage"
    shutil.copytree(staged, f"{stage}{usr}", symlinks=True)
    make(REPO, "uninstall", f"DESTDIR={stage}", f"PREFIX={usr}", f"LIBDIR={usr}/lib/arch")
    assert not files_in(stage)


def test_a_relative_prefix_is_refused() -> None:
    result = attempt("make", "-C", REPO, "--dry-run", "install", "PREFIX=~/.local")
    assert result.returncode != 0
    assert "give a path that starts with /" in result.stderr


@pytest.mark.parametrize(
    ("release", "supported"),
    [
        ("4.19.0-27", False),
        ("5.4.0-42", False),
        ("5.10.0-1", True),
        ("6.1.0", True),
        ("10.0", True),
    ],
)
def test_kbuild_and_dkms_refuse_a_kernel_before_5_10(release: str, supported: bool) -> None:
    major, minor = release.split(".")[:2]
    kbuild = ["make", "-f", REPO / "kmod/Kbuild", f"VERSION={major}", f"PATCHLEVEL={minor}"]
    assert ("needs Linux 5.10" not in attempt(*kbuild).stderr) == supported
    pattern = re.findall(r'EXCLUSIVE_KERNEL="(.*)"', (REPO / "packaging/dkms.conf.in").read_text())
    assert bool(re.match(pattern[0], release)) == supported

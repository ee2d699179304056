# SPDX-License-Identifier: MIT
"""Sizes as people type them."""

import ctypes

import pytest
from tool import BUILD, MIB, report

LIBRARY = ctypes.CDLL(str(BUILD / "libgpubuf.so"))
LIBRARY.gpubuf_last_error.restype = ctypes.c_char_p


def parse(text: str) -> int | str:
    size = ctypes.c_uint64()
    if LIBRARY.gpubuf_parse_size(text.encode(), ctypes.byref(size)) != 0:
        return str(LIBRARY.gpubuf_last_error().decode())
    return size.value


@pytest.mark.parametrize(
    "text",
    [
        *["67108864", "67108864 bytes", "67108864B", "0x4000000", "0X4000000", "0x40M"],
        *["64M", "64m", "64MiB", "64Mi", "64 MB", "64mb", "64mib", "65536k", "65536kB", "064M"],
        *["+64M", " 64M\r\n", "64\u00a0MB", "\ufeff64M", "64.0M", "0.0625G", ".0625G"],
    ],
)
def test_spellings_of_64_mib(text: str) -> None:
    assert parse(text) == 64 * MIB


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("0", 0),
        ("1.5G", 1536 * MIB),
        ("0.125G", 128 * MIB),
        ("1.1250G", 1152 * MIB),
        ("0.1K", 103),
        ("0x40B B", 0x40B),
        ("0x40 B", 0x40),
        ("18446744073709551615", 2**64 - 1),
        ("16777215.999999999999T", 2**64 - 1),  # which a double cannot hold
    ],
)
def test_exact_values(text: str, size: int) -> None:
    assert parse(text) == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,500M", "a comma can mark thousands or decimals"),
        ("1.500M", "the point can mark thousands or decimals; write 1500M or 1.5000M"),
        ("64Mb", "Mb can mean bits"),
        ("0x40B", "the B can be a digit"),
        ("1.5", "not a whole number of bytes"),
        ("1 500M", "not one number"),
        ("1e6", "not one number"),
        ("64X", 'unknown unit "X"'),
        ("64MM", 'unknown unit "MM"'),
        ("-64M", "negative"),
        ("", "does not start with a number"),
        ("M", "does not start with a number"),
        ("0x", "does not start with a number"),
        ("18446744073709551616", "overflows"),
        ("0x10000000000000000", "overflows"),
        ("16777216T", "overflows"),
        ("16777215.9999999999999T", "overflows"),
        pytest.param("9" * 256, "overflows", id="long"),
        pytest.param("1 " + "\u20ac" * 80, "use K, M, G or T", id="cut between characters"),
        pytest.param("1" + "\x01" * 255, "use K, M, G or T", id="long once escaped"),
        ("1.500X", 'unknown unit "X"'),
    ],
)
def test_a_refusal_names_its_cause(text: str, cause: str) -> None:
    assert cause in str(parse(text))


@pytest.mark.parametrize("flag", ["--segment-size", "--alignment", "--max-phys-addr"])
def test_every_size_flag_uses_the_parser(flag: str) -> None:
    assert report("alloc", "1M", flag, "4Kb")["error"].startswith(f'{flag}: the size "4Kb" is ambi')


@pytest.mark.parametrize(
    ("size", "percent", "result", "message"),
    [
        ("4 MB", "", "ok", ""),
        ("3.5m", "", "limit", "its cap is 3.5 MiB; raise GPUBUF_PROCESS_MAX_SIZE"),
        ("3.5m", "50", "limit", "raise GPUBUF_PROCESS_MAX_SIZE"),
        ("1G", "0", "limit", "raise it with GPUBUF_PROCESS_MAX_PERCENT"),
        ("1,5G", "", "usage", 'GPUBUF_PROCESS_MAX_SIZE: the size "1,5G" is ambiguous'),
    ],
)
def test_the_cap_in_bytes(size: str, percent: str, result: str, message: str) -> None:
    env = {"GPUBUF_PROCESS_MAX_SIZE": size, "GPUBUF_PROCESS_MAX_PERCENT": percent}
    answer = report("alloc", "4M", "--backend", "pages", env=env)
    assert answer["result"] == result
    assert message in answer.get("error", "")

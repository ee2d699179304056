# SPDX-License-Identifier: MIT
"""Runs each fuzzer: a fixed number of inputs from a fixed seed, or for $FUZZ_SECONDS from any."""

import os
import random
import re
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from mcap_seeds import mcap_seeds

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / os.environ.get("BUILD", "build") / "asan"
SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))


@dataclass
class Fuzzer:
    short_runs: int
    max_length: int
    seeds: list[bytes]
    words: str = ""
    largest_allocation_mib: int = 16


def choices(length: int) -> list[bytes]:
    """For the fuzzers that read their input as choices, of which 0 is the harmless one."""
    dice = random.Random(1)
    return [
        bytes(dice.randrange(256) if dice.random() < share else 0 for _ in range(length))
        for share in (0.05, 0.2, 0.5, 1)
        for _ in range(16)
    ]


SIZES = ["64M", " +1.5 GiB\r\n", "0x40B B", "1.500M", "16777215.999999999999T", "\ufeff64\u00a0kB"]
VIDEOS = [
    b"YUV4MPEG2 W2 H2 Cmono\nFRAME\nabcdFRAME\nefgh",
    b"YUV4MPEG2 W3 H1 F30:1 Im A1:1 C420jpeg XCOLORRANGE=FULL\nFRAME Itii X\nabcdefgFRAME\nabcdefg",
    b"YUV4MPEG2 W1 H1 XYSCSS=444\nFRAME\nabcYUV4MPEG2 W1 H1\n",
    b"YUV4MPEG2 W16384 H16384 C422\nFRAME\nabc",
    b"YUV4MPEG2 W1 H1 Cmono\n" + b"FRAME X".ljust(4095, b"x") + b"\na",
]
SDP = (
    b"v=0\r\nm=audio 2 RTP/AVP 0\nm=video 5004/2 RTP/AVP 9 96\nc=IN IP4 239.1.2.3/64\n"
    b"a=source-filter: incl IN IP4 239.1.2.3 192.0.2.1\na=rtpmap:96 raw/90000\na=fmtp:96 width=4; "
    b"sampling=YCbCr-4:2:2; height=2; depth=10; exactframerate=60/1; colorimetry=BT709; interlace"
)
# The choices for a writer that says that it has too many open files.
OUT_OF_FILES = bytes.fromhex("00356e00c5ee0101006600")
FUZZERS = {
    "size": Fuzzer(
        10_000,
        2000,
        [text.encode() for text in [*SIZES, "1" + "\u20ac" * 80, "0." + "3" * 253 + "K"]],
        "0x bytes KiB MB 18446744073709551615 \u00a0 \u202f \ufeff \u009b",
    ),
    "y4m": Fuzzer(
        1500,
        9000,
        VIDEOS,
        "YUV4MPEG2 FRAME Cmono C420 C420mpeg2 C420paldv C422 C444 XYSCSS= XCOLORRANGE=LIMITED "
        "16384 4294967295 \u20ac \u009b \U0001f3a5",
    ),
    "mcap": Fuzzer(
        8000, 8000, mcap_seeds(), "zstd lz4 32FC1 16UC3 nv12 yuyv gpubuf.tensor 4294967295", 257
    ),
    "sdp": Fuzzer(
        20_000,
        2000,
        [SDP],
        "RGB BGR segmented excl RANGE=FULL SSN a=framerate:29.97 IP6 ff3e::1 16384 4294967295 *",
    ),
    "rtp": Fuzzer(3000, 256, choices(96)),
    "link": Fuzzer(3000, 128, choices(48)),
    "bad_writer": Fuzzer(2000, 128, [*choices(48), OUT_OF_FILES]),
    "bad_reader": Fuzzer(400, 128, choices(64)),
    "control": Fuzzer(600, 384, choices(128)),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("name", sorted(source.stem for source in HERE.glob("*.cpp")))
def test_fuzzer_finds_nothing(name: str, tmp_path: Path) -> None:
    fuzzer = FUZZERS[name]
    # A long run goes on from what the last one learnt.
    kept = BUILD / "fuzz" / name
    corpus = kept / "corpus" if SECONDS else tmp_path / "corpus"
    for folder in (kept, corpus):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(fuzzer.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = ["".join(f"\\x{byte:02x}" for byte in word.encode()) for word in fuzzer.words.split()]
    (tmp_path / "words").write_text("".join(f'"{word}"\n' for word in words))

    command = [
        # An older AddressSanitizer cannot start under the widest address randomization.
        *["setarch", "-R", str(BUILD / f"tests/fuzz-{name}"), str(corpus)],
        *([f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={fuzzer.short_runs}"]),
        *([f"-dict={tmp_path}/words"] if words else []),
        *[f"-max_len={fuzzer.max_length}", f"-artifact_prefix={kept}/", "-verbosity=0"],
        *["-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1"],
        f"-malloc_limit_mb={fuzzer.largest_allocation_mib}",
        # Leaks are still looked for at the exit, rather than after each input that starts a thread.
        "-detect_leaks=0",
        # Both cost more time than they are worth here.
        *["-entropic=0", "-print_funcs=0"],
    ]
    before = cpu_seconds()
    done = subprocess.run(command, stderr=subprocess.PIPE, timeout=SECONDS + 600, check=False)
    log = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        pytest.fail(log[-8000:], pytrace=False)

    runs = int(re.findall(r"number_of_executed_units: (\d+)", log)[-1])
    print(f"{name}: {runs} inputs in {cpu_seconds() - before:.0f} CPU seconds")
    assert runs >= (1 if SECONDS else fuzzer.short_runs)

# SPDX-License-Identifier: MIT
"""doctor without the module: with no GPU, with the stand-in, and with a real GPU."""

import os
import subprocess
from pathlib import Path

import pytest
from tool import HOSTILE, MIB, STAND_IN, TOOL, doctor, lines_of, run

HAS_GPU = Path("/dev/nvidiactl").exists()
no_module = pytest.mark.skipif(Path("/sys/module/gpubuf").exists(), reason="the module is loaded")


@no_module
@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_no_module_and_no_gpu() -> None:
    result = doctor()
    assert (result["result"], result["problems"]) == ("missing", ["module", "cuda"])
    assert {"caps", "huge pages", "iommu", "numa", "path"} <= result["by_check"].keys()
    assert (result["module"], result["gpus"]) == (None, [])
    assert [(one["gpu"], one["verified"]) for one in result["proofs"]] == [(None, False)]

    lines = lines_of(run("doctor").stdout)
    assert lines[-1] == "2 problems."
    assert lines[1].strip() == "fix: " + result["by_check"]["module"]["fix"]


@no_module
def test_each_gpu_is_listed_and_proved() -> None:
    result = doctor(env=STAND_IN)
    assert result["problems"] == ["module"]
    assert "CUDA 12.4, with 2 GPUs" in result["by_check"]["cuda"]["detail"]
    assert result["gpus"][1] == {
        "gpu": 1,
        "name": "Stand-in 1",
        "pci_address": "ffff:ff:00.0",
        "node": None,
        "driver_version": 12040,
        "memory": 1024 * MIB,
        "host_mapping": True,
        "read_only_registration": True,
        "dmabuf_export": False,
        "shared_memory_per_block": 48 << 10,
        "shared_memory_opt_in": 96 << 10,
    }
    assert [(one["gpu"], one["verified"]) for one in result["proofs"]] == [(0, True), (1, True)]


@pytest.mark.parametrize("offset", [0, MIB - 1])
def test_one_wrong_byte_fails_the_proof(offset: int) -> None:
    result = doctor("--size", "1M", env=STAND_IN | {"STAND_IN_CORRUPT": str(offset)})
    assert result["result"] == "failed"
    assert f"byte {offset} is" in result["by_check"]["path"]["detail"]
    assert [one["verified"] for one in result["proofs"]] == [False, False]


def test_hidden_gpus() -> None:
    cuda = doctor(env=STAND_IN | {"CUDA_VISIBLE_DEVICES": ""})["by_check"]["cuda"]
    assert (cuda["status"], cuda["fix"]) == ("problem", "unset CUDA_VISIBLE_DEVICES")


@no_module
@pytest.mark.parametrize(
    ("name", "value", "outcome"),
    [
        ("GPUBUF_PROCESS_MAX_SIZE", "1M", "limit"),
        ("GPUBUF_PROCESS_MAX_PERCENT", "0", "limit"),
        ("GPUBUF_PROCESS_MAX_SIZE", "64Mb", "usage"),
    ],
)
def test_the_fix_for_a_cap_works(name: str, value: str, outcome: str) -> None:
    result = doctor(env={name: value})
    assert result["result"] == outcome
    script = result["by_check"]["path"]["fix"] + '\nexec "$0" "$@"'
    fixed = run("-c", script, str(TOOL), "doctor", env={name: value}, program=Path("/bin/sh"))
    assert b"ok       path" in fixed.stdout


@no_module
def test_the_environment_stays_text() -> None:
    lines = lines_of(run("doctor", env={"GPUBUF_PROCESS_MAX_SIZE": os.fsdecode(HOSTILE)}).stdout)
    assert [line.split()[1] for line in lines if "forged" in line] == ["caps", "path"]


@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
def test_a_real_gpu() -> None:
    """nvidia-smi is the judge of what is there."""
    query = [
        "nvidia-smi",
        "--query-gpu=pci.bus_id,name,memory.total",
        "--format=csv,noheader,nounits",
    ]
    rows = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
    cards = {address.lower()[-12:]: (name, int(mib) * MIB) for address, name, mib in rows}

    result = doctor("--size", "67108867")  # no whole number of blocks
    assert set(result["problems"]) <= {"module"}, result["findings"]
    assert [one["verified"] for one in result["proofs"]] == [True] * len(result["gpus"])
    assert result["gpus"]
    for gpu in result["gpus"]:
        name, memory = cards[gpu["pci_address"][-12:]]
        assert gpu["name"] == name
        assert 0.9 * memory < gpu["memory"] <= memory + MIB
        assert gpu["host_mapping"]
        assert 48 << 10 == gpu["shared_memory_per_block"] <= gpu["shared_memory_opt_in"]


@pytest.mark.parametrize(("kind", "said"), [("none", True), ("host-page-tables", False)])
def test_a_gpu_that_cannot_read_a_shared_ring_is_named(kind: str, said: bool) -> None:
    gpu = doctor(env=STAND_IN | {"STAND_IN_READ_ONLY": kind})["by_check"]["gpu 0"]
    assert ("cannot read a ring that another process shares" in gpu["detail"]) == said

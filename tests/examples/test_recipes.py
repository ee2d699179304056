# SPDX-License-Identifier: MIT
"""Runs each recipe, and compiles each sample of the README."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from sockets import wait_for

REPO = Path(__file__).parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")
SAMPLES = re.findall(r"^```(c|cpp)\n(.*?)^```", (REPO / "README.md").read_text(), re.M | re.S)

# What the README's C++ takes to be there, and the function that its statements go in.
SETTING = """
#include <gpubuf/gpubuf.hpp>
__global__ void inspect(const uint8_t *, unsigned, unsigned, unsigned) {}
void sample(dim3 grid, dim3 block, cudaStream_t stream) {
"""


def output(name, *arguments, **environment):
    program = BUILD / "examples" / name
    if not program.exists():
        pytest.skip(f"{name} was not built: what it needs is not installed")
    done = subprocess.run(
        [program, *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_plugin_on_the_stand_in():
    stand_in = str(BUILD / "tests/stand-in")
    assert output("plugin", LD_LIBRARY_PATH=stand_in) == "100 frames through one handle\n"


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no GPU")
def test_plugin_and_cuda_runtime_on_a_gpu():
    assert output("plugin") == "100 frames through one handle\n"
    assert output("cuda-runtime") == "mean shade 49.5\n"
    assert output("follow-rows") == "mean shade 49.5\n"


def test_opencv_mat():
    assert output("opencv-mat") == "mean colour 10.0 20.0 30.0\n"


def test_opencl_in_place(tmp_path):
    assert output("opencl-in-place", POCL_CACHE_DIR=str(tmp_path)) == "mean shade 62.0\n"


def test_record_and_read(tmp_path):
    frames = [bytes([10 * number]) * 4 for number in range(12)]
    (tmp_path / "in.y4m").write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W2 H2 Cmono\n", *frames]))
    printed = output("record-and-read", tmp_path / "in.y4m", tmp_path / "a.mcap")
    assert printed == "10 frames; frame 7 has a brightness of 70\n"


def test_record_direct(tmp_path):
    frames = [bytes([shade]) * 100 * 50 for shade in (1, 2, 3)]
    video = tmp_path / "in.y4m"
    video.write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W100 H50 F30:1 Cmono\n", *frames]))
    socket = tmp_path / "ring"
    share = ["--share", socket, "--wait-for-readers", "1"]
    # In the build folder, because /tmp may be a tmpfs, which need not take O_DIRECT.
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        subprocess.Popen([BUILD / "gpubuf-grab", video, *share]) as grabber,
    ):
        try:
            wait_for(socket, grabber)
            assert (
                output("record-direct", socket, f"{folder}/out") == "3 frames, 8192 bytes apart\n"
            )
        finally:
            grabber.kill()
        recorded = Path(folder, "out").read_bytes()
    assert [recorded[at : at + 5000] for at in range(0, len(recorded), 8192)] == frames


def test_the_readme_has_samples_in_both_languages():
    assert {language for language, _ in SAMPLES} == {"c", "cpp"}


@pytest.mark.parametrize(("language", "code"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_readme_sample_compiles(language, code, tmp_path):
    if language == "c":
        compiler = ["cc", "-std=c11", "-Wall", "-Werror", "-x", "c"]
    elif shutil.which("nvcc"):
        compiler = ["nvcc", "-std=c++20", "-x", "cu"]
        code = SETTING + code + "}"
    else:
        # Without the toolkit, a launch becomes a plain call.
        compiler = ["c++", "-std=c++20", "-D__global__=", "-Ddim3=int", "-x", "c++"]
        compiler.append("-DcudaStream_t=gpubuf_stream")
        code = SETTING + re.sub("<<<.*>>>", "", code) + "}"
    source = tmp_path / "sample"
    source.write_text(code)
    command = [*compiler, f"-I{REPO}/include", "-c", str(source), "-o", f"{source}.o"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_readmes_following_kernel_is_the_recipes():
    sample = (REPO / "README.md").read_text().partition("```cuda\n")[2].partition("```")[0]
    kernel = sample[sample.index("__global__") :]
    names = "brightness.cuh", "follow_rows.cu"
    recipe = "".join((REPO / "examples/recipes" / name).read_text() for name in names)
    for part in kernel.split("\n\n"):
        assert "".join(part.split()) in "".join(recipe.split())

# SPDX-License-Identifier: MIT
"""Looking at a ring from outside: reports, `gpubuf top --prometheus` and `gpubuf snapshot`."""

import io
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from samples import TIMEOUT, TOOL, copy_on_gpu, running, summary_of

import gpubuf
from gpubuf import Format

from .helpers import GREY, publish, raises, start, take
from .pictures import noise

ODD_NAME = 'a"} 1\n\\\x1b[2J'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ring"


def test_a_report_has_a_latest_readers_drops(tmp_path):
    path = tmp_path / os.fsdecode(b"ring\xff")
    with gpubuf.Ring(GREY, 4, stall_timeout=2) as ring:
        ring.share(path)
        reader = gpubuf.Reader(path, mode="latest", name=ODD_NAME)
        publish(ring, 50)
        take(reader).close()
        (found,) = [one for one in gpubuf.query_rings() if one.path == str(path)]
        for report in (found, gpubuf.query_ring(path), ring.report()):
            assert (report.pid, report.published, report.stall_timeout) == (os.getpid(), 50, 2)
            assert (report.answered, report.live, report.ended) == (True, False, False)
            (one,) = report.readers
            assert (one.name, one.delivered, one.dropped) == (ODD_NAME, 1, 49)
            assert repr(report).isprintable()
    with raises("NO_WRITER", "no writer"):
        gpubuf.query_ring(path)


def test_a_stopped_writers_report_says_so(path):
    script = "camera = gpubuf.Camera('pattern'); camera.share(sys.argv[1]); print(); signal.pause()"
    with start("import signal; " + script, path) as writer:
        writer.stdout.readline()
        writer.send_signal(signal.SIGSTOP)
        os.waitpid(writer.pid, os.WUNTRACED)
        report = gpubuf.query_ring(path)
        writer.kill()
    assert (report.answered, report.pid) == (False, writer.pid)


@pytest.fixture
def metrics(tmp_path):
    path = tmp_path / os.fsdecode(b'ring"\n\xff')
    with gpubuf.Ring(GREY, 4) as ring:
        ring.share(path)
        twins = [ring.reader(mode="latest", name=ODD_NAME) for _ in range(2)]
        publish(ring, 50)
        take(twins[0]).close()
        command = [TOOL, "top", "--prometheus", path, path, tmp_path / "absent"]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0
    return done.stdout


def test_metrics_have_the_counts_and_names_stay_text(metrics):
    from prometheus_client.parser import text_string_to_metric_families  # not for make test-gpu

    assert all(line.isprintable() for line in metrics.splitlines())
    samples = [one for family in text_string_to_metric_families(metrics) for one in family.samples]
    assert len({(one.name, *one.labels.items()) for one in samples}) == len(samples)

    def values(name):
        return [one.value for one in samples if one.name == "gpubuf_" + name]

    assert values("ring_up") == [1, 1, 0]
    assert values("ring_published_frames_total") == [50, 50]
    assert values("reader_delivered_frames_total")[:2] == [1, 0]
    assert values("reader_dropped_frames_total")[:2] == [49, 49]
    assert {one.labels.get("reader", "")[:5] for one in samples} == {"", ODD_NAME[:5]}


@pytest.mark.extended
def test_promtool_accepts_the_metrics(metrics, tmp_path):
    tool = shutil.which("promtool")
    if not tool:  # Debian has it only in the server's package, whose installation starts a service
        subprocess.run(["apt-get", "download", "prometheus"], cwd=tmp_path, check=True)
        subprocess.run(["dpkg", "-x", *tmp_path.glob("*.deb"), tmp_path], check=True)
        tool = tmp_path / "usr/bin/promtool"
    subprocess.run([tool, "check", "metrics"], input=metrics, text=True, check=True)


def snapshot(ring, path, *options, fill=None, **more):
    """Publishes a damaged frame, and then the noise."""
    ring.share(path)
    with running("snapshot", path, "-o", path.with_suffix(".png"), *options, **more) as process:
        ring.wait_for_readers(1, TIMEOUT)
        ring.acquire().publish(damaged=True)
        with ring.acquire() as slot:
            fill(slot) if fill else np.copyto(np.asarray(slot.host), noise(ring.format).host)
            slot.publish(timestamp_ns=77)
        return summary_of(process)


def converted(form):
    convert = gpubuf.Converter(form, (form.width, form.height), dtype="uint8", interleaved=True)
    return convert(noise(form), np.empty(convert.shape, np.uint8))


@pytest.mark.parametrize(
    "name", ["GREY", "Y16", "Mono12p", "RGGB", "pRCC", "YUYV", "UYVP", "NV12", "YU12", "BGR3"]
)
def test_a_snapshot_is_the_converters_picture(name, path):
    form = Format(name, 68, 46)
    summary = snapshot(gpubuf.Ring(form, 4), path)
    assert (summary["sequence"], summary["timestamp_ns"]) == (1, 77)
    picture = Image.open(summary["file"])
    assert picture.mode == ("L" if re.match("GREY|Y16|Mono", name) else "RGB")
    assert np.array_equal(picture.convert("RGB"), converted(form))
    assert os.stat(summary["file"]).st_mode & 0o077 == 0


@pytest.mark.parametrize("driver", ["stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["NV12", "Y16"])
def test_a_snapshot_of_device_memory(name, driver, path):
    form = Format(name, 68, 46)
    source = gpubuf.Buffer(form.frame_size)
    np.asarray(source.host)[: form.frame_size] = noise(form).host

    def fill(slot):
        copy_on_gpu(slot.on(None), source.on(None), form.frame_size)

    summary = snapshot(gpubuf.Ring(form, 4, backend="device"), path, fill=fill)
    assert np.array_equal(Image.open(summary["file"]).convert("RGB"), converted(form))


def test_a_snapshot_overwrites_only_when_told_and_leaves_no_half_file(path):
    file = path.with_suffix(".png")
    file.write_text("mine")
    assert "--force overwrites it" in snapshot(gpubuf.Ring(GREY, 4), path)["error"]
    assert file.read_text() == "mine"
    snapshot(gpubuf.Ring(GREY, 4), path, "--force")
    assert Image.open(file).size == (64, 48)

    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    file.unlink()
    assert "too large" in snapshot(gpubuf.Ring(GREY, 4), path, preexec_fn=small_files)["error"]
    assert not file.exists()


def test_a_snapshot_on_standard_output(path):
    with gpubuf.Camera("pattern:320x240") as camera:
        camera.share(path)
        png = subprocess.check_output([TOOL, "snapshot", path, "-o", "-"])
    assert Image.open(io.BytesIO(png)).size == (320, 240)
    assert png.endswith(b"IEND\xaeB`\x82")


@pytest.mark.parametrize(
    ("form", "error"),
    [
        (None, "no writer"),
        (GREY, "damaged"),
        (Format.tensor((3, 4, 4), "float32"), "only pictures"),
        (Format.raw(100), "only pictures"),
    ],
    ids=str,
)
def test_a_snapshot_names_why_there_is_no_picture(form, error, path):
    ring = gpubuf.Ring(form or GREY, 4)
    if form:
        ring.share(path)
    with running("snapshot", path, "-o", path.with_suffix(".png"), "--timeout", 0.5) as process:
        while process.poll() is None:
            ring.acquire().publish(damaged=True)
            time.sleep(0.01)
        assert error in summary_of(process)["error"]
    assert not path.with_suffix(".png").exists()

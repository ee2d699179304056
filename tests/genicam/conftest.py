# SPDX-License-Identifier: MIT
"""Aravis's network camera, and MVTec's GenTL simulator. Run these tests in a network namespace:

unshare --user --map-root-user --net python -m pytest tests/genicam
"""

import importlib.util
import shutil
from pathlib import Path

import pytest
from fake_camera import FAKE, FakeCamera


@pytest.fixture(autouse=True, scope="session")
def only_loopback(own_network):
    """Every test here may search for cameras."""


@pytest.fixture
def fake():
    if not shutil.which(FAKE):
        pytest.skip("no fake camera: it needs aravis-tools")
    with FakeCamera() as camera:
        yield camera


@pytest.fixture(scope="session")
def viky():
    if (package := importlib.util.find_spec("genicam")) is None:
        pytest.skip("no GenTL simulator: it needs PyPI's genicam")
    return Path(package.origin).with_name("viky.cti")

# SPDX-License-Identifier: MIT
import ctypes

import pytest

from .stand_in import Gate, current_gpu


@pytest.fixture(scope="module")
def cuda():
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == 0
    with current_gpu(driver, 0):
        yield driver


@pytest.fixture
def gate(cuda):
    gate = Gate(cuda)
    yield gate
    gate.open()

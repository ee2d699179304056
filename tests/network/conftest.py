# SPDX-License-Identifier: MIT
import contextlib

import pytest
from link import Link


@pytest.fixture
def link(own_network, tmp_path_factory):
    with contextlib.closing(Link(tmp_path_factory.mktemp("link"))) as made:
        yield made

# SPDX-License-Identifier: MIT
"""The exceptions that the extension raises."""

from ._core import Status


class Error(Exception):
    """A call failed. The text says what was asked, why it failed, and what to do."""

    code: Status


class Timeout(Error, TimeoutError):
    """No frame or slot came in time."""

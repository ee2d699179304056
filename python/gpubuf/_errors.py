# SPDX-License-Identifier: MIT
"""The exceptions that the extension raises."""

from ._core import Status


class Error(Exception):
    """A call failed. The text says what was asked, why it failed, and what to do."""

    code: Status

    def __init__(self, code: Status, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type["Error"], tuple[Status, str]]:
        return type(self), (self.code, str(self))


class Timeout(Error, TimeoutError):
    """No frame or slot came in time."""

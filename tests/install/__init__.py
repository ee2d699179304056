# SPDX-License-Identifier: MIT
"""A package, so that mypy can tell this conftest from the other suites'."""

# SPDX-License-Identifier: MIT
"""The Python binding. A package, so that its helpers' names do not clash with other suites'."""

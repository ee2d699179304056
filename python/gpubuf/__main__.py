# SPDX-License-Identifier: MIT
"""Runs the `gpubuf` command, which the wheel contains."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).with_name("gpubuf")
    if not command.exists():
        sys.exit(
            "gpubuf: this package was built without the command, which needs the headers of CLI11, "
            "fmt and nlohmann/json. Install them (on Debian: libcli11-dev libfmt-dev "
            "nlohmann-json3-dev), and then install gpubuf again with --no-cache-dir."
        )
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()

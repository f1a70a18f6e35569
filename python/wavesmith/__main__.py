"""The `wavesmith` command, as the Python package installs it."""

import signal
import sys

from ._native import run_command


def main() -> int:
    # Python's own handler would hold an interrupt back until the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())

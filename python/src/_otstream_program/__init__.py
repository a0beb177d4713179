"""Holds the Go program. It is apart from the package otstream so that the command starts without importing scikit-learn."""

import os
import signal
import sys

PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "otstream")


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(PATH, ["otstream", *sys.argv[1:]])

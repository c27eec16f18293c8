"""The command line: arguments, progress and output. It holds no statistics.

The modules that define commands import nothing heavy, so that `--help` answers at once.
"""

from skgwas.cli._main import main

__all__ = ["main"]

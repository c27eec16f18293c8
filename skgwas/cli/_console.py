"""Messages and progress. Results go to standard output, and everything else to standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click
from tqdm import tqdm

# Bad input raises one of these, and is shown as one line. Anything else is a bug, with a traceback.
EXPECTED_ERRORS = (ValueError, OSError, MemoryError, ImportError)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join(str(error).split()) or type(error).__name__


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def show(message: str) -> None:
    with tqdm.external_write_mode():
        click.echo(message)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Show the package's log and any warnings as plain lines."""
    logger, handler = logging.getLogger("skgwas"), _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_args, **_kwargs: logger.warning("Warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def progress_bar(total: int, unit: str) -> tqdm:
    """A bar that shows only on a terminal."""
    return tqdm(total=total, unit=unit, disable=None, leave=False)

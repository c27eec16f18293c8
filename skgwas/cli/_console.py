"""Messages and progress. Results go to standard output, and everything else to standard error."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import click

# Bad input raises one of these, and is shown as one line. Anything else is a bug, with a traceback.
EXPECTED_ERRORS = (ValueError, OSError, MemoryError, ImportError)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join(str(error).split()) or type(error).__name__


_bars: list[Any] = []
_transcript: ContextVar[list[str] | None] = ContextVar("transcript", default=None)
_silent = ContextVar("silent", default=False)


def _write(message: str, err: bool) -> None:
    with _bars[-1].external_write_mode() if _bars else nullcontext():
        click.echo(message, err=err)


def note(message: str) -> None:
    """Tell the user something that the report repeats."""
    if (lines := _transcript.get()) is not None:
        lines.append(message)
    if not _silent.get():
        _write(message, err=True)


def transcript() -> list[str]:
    """The notes so far."""
    return list(_transcript.get() or ())


@contextmanager
def recording(silent: bool = False) -> Iterator[list[str]]:
    """Collect the block's notes apart from the others. A worker is `silent`, and hands them back."""
    lines: list[str] = []
    tokens = _transcript.set(lines), _silent.set(silent)
    try:
        yield lines
    finally:
        _transcript.reset(tokens[0])
        _silent.reset(tokens[1])


def show(message: str) -> None:
    _write(message, err=False)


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
        with warnings.catch_warnings(), recording():
            warnings.showwarning = lambda message, *_args, **_kwargs: logger.warning("Warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that shows how many units are done and what is going on, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done, doing: None
        return
    from tqdm import tqdm

    def update(done: int, doing: str) -> None:
        _bars[-1].n = done
        _bars[-1].set_description(doing)

    with tqdm(total=total, unit=unit, leave=False) as bar:
        _bars.append(bar)
        try:
            yield update
        finally:
            _bars.pop()

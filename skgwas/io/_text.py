"""Files as lines of text, whatever their compression and encoding."""

import csv
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

FilePath = str | PathLike[str]
GZIP, ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLED_BYTES = 2**22


def first_bytes(path: Path, size: int = 4) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The file's content, decompressed. Damage met while reading it becomes a ValueError."""
    magic = first_bytes(path)
    if magic == ZSTANDARD:
        import pyarrow

        stream: Any = io.BufferedReader(pyarrow.input_stream(path, compression="zstd"))
    else:
        stream = gzip.open(path) if magic.startswith(GZIP) else path.open("rb")  # noqa: SIM115
    try:
        with stream:
            yield stream
    except (EOFError, zlib.error, OSError, UnicodeError, csv.Error) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None


def text_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with open_bytes(path) as stream:
        head = stream.read(_SAMPLED_BYTES)
        if rest := stream.readline(_SAMPLED_BYTES):
            head += rest[: len(rest) // 2 * 2]  # whole characters only
    matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # The library ranks by likeness to prose, which a table of numbers has none of.
    possible = [name for name in _ENCODINGS for match in matches if name in match.could_be_from_charset]
    if not possible or (b"\0" in head and possible[0] != "utf_16"):
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Latin-1, or it holds NUL characters.")
    return possible[0].replace("utf_8", "utf_8_sig")


def read_lines(path: Path) -> Iterator[str]:
    """The file's lines, each ending in a plain line feed, with accents composed."""
    encoding = text_encoding(path)
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding)
        text._CHUNK_SIZE = 2**17  # type: ignore[attr-defined]  # lines of genotypes are longer than the default
        yield from map(partial(unicodedata.normalize, "NFC"), text)

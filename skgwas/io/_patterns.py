"""Several files under one name: chr*.bed, chr{1..22}.bed or chr{1,2,X}.bed."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from skgwas.io._text import FilePath

_BRACES = re.compile(r"\{(?:(\d{1,4})(?:\.\.|:)(\d{1,4})|([^{}]*(?:,|\{\d+\.\.\d+\})(?:[^{}]|\{\d+\.\.\d+\})*))\}")
_MOST_FILES = 100_000
# What chr* also matches, and holds no genotypes.
_BYSTANDERS = (".log", ".nosex", ".sample", ".bgi", ".pgi", ".tbi", ".csi", ".md5")


def natural_key(text: str) -> list[str | int]:
    """Puts chr2 before chr10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", text))]


def _exists(text: str) -> bool:
    """Whether it is a file's own name, or a set's prefix, whatever marks it has."""
    return any(os.path.lexists(text + suffix) for suffix in ("", ".bed", ".pgen", ".ped", ".tped", ".012"))


def _without_braces(text: str) -> list[str]:
    if _exists(text) or not (found := _BRACES.search(text)):
        return [text]
    first, last, listed = found.groups()
    if listed is None:
        low, high = sorted([int(first), int(last)])
        choices = [str(number).zfill(len(first) * first.startswith("0")) for number in range(low, high + 1)]
    else:
        choices = listed.split(",")
    names: list[str] = []
    for choice in choices:
        names += _without_braces(text[: found.start()] + choice + text[found.end() :])
        if len(names) > _MOST_FILES:
            raise ValueError(f"{text} stands for more than {_MOST_FILES:,} files.")
    return names


def expand_paths(paths: FilePath | Iterable[FilePath]) -> list[Path]:
    """The files that `paths` name, in natural order. A name that exists is never a pattern."""
    found: set[str] = set()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for text in _without_braces(str(Path(path).expanduser())):
            is_pattern = re.search(r"[*?]|\[.+\]", text) and not _exists(text)
            found.update((glob.glob(text) if is_pattern else []) or [text])
    kept = [text for text in found if not text.endswith(_BYSTANDERS)] or found
    return [Path(text) for text in sorted(kept, key=natural_key)]


def as_pattern(paths: Iterable[FilePath]) -> Path:
    """One name for `paths`, such as chr{1,2,X}.bed, which messages and records then take like any other."""
    texts = sorted({str(Path(path)) for path in paths}, key=natural_key)
    if len(texts) < 2:
        if not texts:
            raise ValueError("The list of genotype files is empty.")
        return Path(texts[0])
    start = os.path.commonprefix(texts).rstrip("0123456789")  # noqa: RUF071 (of the text, not of the folders)
    end = os.path.commonprefix([text[len(start) :][::-1] for text in texts])[::-1].lstrip("0123456789")  # noqa: RUF071
    pattern = Path(f"{start}{{{','.join(text[len(start) : len(text) - len(end)] for text in texts)}}}{end}")
    if expand_paths(pattern) != expand_paths(texts):
        raise ValueError(f"Files whose names differ in commas or braces cannot be listed: {pattern}. Use a quoted *.")
    return pattern

"""Results that appear whole or not at all, under names that are safe."""

import hashlib
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_PARTIAL = ".partial-"


def safe_file_name(name: str) -> str:
    """`name` as one path component on any system. Different names stay different, case apart."""
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$', lambda match: f"%{ord(match[0]):02X}", name)
    if not safe or _RESERVED.fullmatch(safe):
        return f"%{safe}"
    if len(safe.encode()) > 200:
        return f"{safe[:40]}%{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return safe


def _staging(target: Path) -> Path:
    return target.parent / f"{_PARTIAL}{uuid.uuid4().hex}"


def remove_partial_results(folder: Path) -> None:
    """Delete what a killed process was still writing in `folder`."""
    for path in folder.glob(_PARTIAL + "[0-9a-f]" * 32):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which replaces `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = _staging(target)
    try:
        yield staging
        staging.replace(target)
    finally:
        staging.unlink(missing_ok=True)


@contextmanager
def atomic_directory(target: Path, overwrite: bool = False, replaces: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes `target` only if the block succeeds.

    With `overwrite`, an existing `target` keeps its other files, but loses those named in `replaces`,
    so that no part of an earlier result is left beside the new one. The first of those names goes
    first and arrives last, so that it can vouch for the others.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = _staging(target)
    staging.mkdir()
    try:
        yield staging
        if not target.exists():
            staging.rename(target)
            return
        if not overwrite and any(target.iterdir()):
            raise FileExistsError(f"{target} already exists. Choose another --out, or pass --overwrite.")
        for name in replaces:
            (target / name).unlink(missing_ok=True)
        for file in sorted(staging.iterdir(), key=lambda file: file.name in replaces[:1]):
            file.replace(target / file.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)

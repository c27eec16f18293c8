"""Results that appear whole or not at all, under names that are safe."""

import hashlib
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def safe_file_name(name: str) -> str:
    """`name` as one path component on any system. Different names stay different, case apart."""
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$', lambda match: f"%{ord(match[0]):02X}", name)
    if not safe or _RESERVED.fullmatch(safe):
        return f"%{safe}"
    if len(safe.encode()) > 200:
        return f"{safe[:40]}%{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return safe


@contextmanager
def atomic_directory(target: Path, overwrite: bool = False, replaces: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes `target` only if the block succeeds.

    With `overwrite`, an existing `target` keeps its other files, but loses those named in `replaces`,
    so that no part of an earlier result is left beside the new one.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = target.parent / f".partial-{uuid.uuid4().hex}"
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
        for file in list(staging.iterdir()):
            file.replace(target / file.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)

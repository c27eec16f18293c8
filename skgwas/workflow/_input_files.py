"""The files behind a command's inputs, which it must not replace and which must not change under it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from skgwas import io
from skgwas.genotypes import Genotypes, JoinedMatrix, MarkerMatrix

_FILE_SETS = [
    (".bed", ".bim", ".fam"),
    (".pgen", ".pvar", ".pvar.zst", ".pvar.gz", ".psam"),
    (".bgen", ".sample"),
    (".ped", ".ped.gz", ".map", ".map.gz"),
    (".tped", ".tped.gz", ".tfam"),
    (".012", ".012.indv", ".012.pos"),
    (".grm.bin", ".grm.gz", ".grm.id"),
    (".rel", ".rel.id"),
    (".mibs", ".mibs.id"),
    (".king", ".king.id"),
]


def files_behind(path: Path) -> list[Path]:
    """The files that `path` names, with the rest of the file sets that they are a part or the prefix of."""
    return sorted({file for named in io.expand_paths(path) for file in _file_set(str(named)) if _is_input(file)})


def _is_input(file: Path) -> bool:
    return file.exists() and not file.is_dir()


def _file_set(text: str) -> list[Path]:
    files = [Path(text), Path(f"{text}.id")]
    for suffixes in _FILE_SETS:
        prefixes = [text.removesuffix(suffix) for suffix in suffixes if text.endswith(suffix)]
        prefixes += [] if files[0].is_file() else [text]
        files += [Path(prefix + suffix) for prefix in prefixes for suffix in suffixes]
    if text.endswith((".yaml", ".yml", ".json")) and files[0].is_file():
        files += io.files_of_cross(files[0])
    return files


def _files_in_use(matrix: MarkerMatrix) -> list[Path]:
    if isinstance(matrix, JoinedMatrix):
        return [file for part in matrix.parts for file in _files_in_use(part)]
    mapped = getattr(getattr(matrix, "packed", None), "base", None)
    return [Path(mapped.filename)] if isinstance(mapped, np.memmap) and mapped.filename else []


def _stamp(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.is_file() else None


class Stamps(dict[Path, tuple[int, int] | None]):
    """The size of some files, and when they were last written."""

    @classmethod
    def of(cls, inputs: Iterable[Any]) -> Self:
        """Of those among `inputs` that are paths, or genotypes that are still being read from a file."""
        files = []
        for source in inputs:
            if isinstance(source, Path):
                files += files_behind(source)
            elif isinstance(source, Genotypes):
                files += _files_in_use(source.matrix)
        return cls({file.absolute(): _stamp(file) for file in files})

    def require_unchanged(self) -> None:
        for path, stamp in self.items():
            if _stamp(path) != stamp:
                raise InputChangedError(f"{path} changed while it was in use. Run again when it is settled.")

    def require_spared(self, paths: Iterable[Path]) -> None:
        """Refuse to replace any of these files, by whatever link or spelling `paths` reach it."""
        inputs = {(status.st_dev, status.st_ino): file for file in self if file.exists() and (status := file.stat())}
        for path in filter(os.path.exists, paths):
            if (file := inputs.get(((status := path.stat()).st_dev, status.st_ino))) is not None:
                raise FileExistsError(f"The results would replace {file}, which is an input. Choose another --out.")


class InputChangedError(OSError):
    """No further trait can be trusted."""

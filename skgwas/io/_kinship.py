"""Kinship matrices that other programs wrote."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from skgwas.genotypes import is_among, require_unique
from skgwas.io._ids import plink_ids
from skgwas.io._rows import Row, open_lines, split_lines
from skgwas.io._table import MISSING, is_value, numbers_in
from skgwas.io._text import FilePath, read_lines


def _read_ids(path: Path, samples: pd.Index | None) -> pd.Index:
    rows = [line.split() for line in read_lines(path) if line.strip() and not line.startswith(("#FID", "#IID"))]
    family, individual = (pd.Series([row[min(k, len(row) - 1)] for row in rows], dtype="str") for k in (0, 1))
    return plink_ids(family, individual, samples)


def _square(values: np.ndarray, size: int, path: Path) -> np.ndarray:
    """The matrix whose rows, or whose lower triangle's rows, are laid end to end in `values`."""
    if len(values) == size**2:
        matrix = values.reshape(size, size).astype(np.float64)
        if np.triu(matrix, 1).any():
            return matrix
    elif len(values) == size * (size + 1) // 2:
        matrix = np.zeros((size, size))
        matrix[np.tri(size, dtype=bool)] = values
    else:
        raise ValueError(
            f"{path} has {len(values):,} values, but {size:,} samples need {size**2:,}, "
            f"or {size * (size + 1) // 2:,} as a triangle."
        )
    return matrix + np.tril(matrix, -1).T


def _read_unlabelled(path: Path, size: int) -> np.ndarray:
    if path.suffix == ".bin":
        is_double = path.stat().st_size in (8 * size**2, 4 * size * (size + 1))
        return _square(np.fromfile(path, "<f8" if is_double else "<f4"), size, path)
    rows = (numbers_in(Row(row.line, row.cells[: row.extent]), path) for row in split_lines(path, *open_lines(path)))
    if ".grm" in path.suffixes:  # one pair to a line, with the value last
        return _square(np.fromiter((row[-1] for row in rows), np.float64), size, path)
    return _square(np.concatenate([np.empty(0), *rows]), size, path)


def _first_row_and_rest(path: Path) -> tuple[Row, list[str], list[np.ndarray]]:
    """The row that is a header, a title or data, and the first cell and the numbers of each later row."""
    first, labels, rows = None, [], list[np.ndarray]()
    for row in split_lines(path, *open_lines(path)):
        cells = row.cells[: row.extent]
        if not rows and (len(cells) == 1 or cells[0].startswith("##")):
            continue  # a title, or the number of samples
        # Only R's header is shorter than the row below it, and then by one cell.
        if first is None or (not rows and len(cells) > len(first.cells) + all(map(is_value, cells[1:]))):
            first = Row(row.line, cells)
            continue
        if rows and len(cells) != len(rows[0]) + 1:
            raise ValueError(f"{path}, line {row.line}: there are {len(cells):,} cells, not {len(rows[0]) + 1:,}.")
        labels.append(cells[0])
        rows.append(numbers_in(Row(row.line, cells[1:]), path))
    if first is None or not rows:
        raise ValueError(f"{path} holds no matrix of numbers.")
    return first, labels, rows


def _read_labelled(path: Path) -> pd.DataFrame:
    (line, header), labels, rows = _first_row_and_rest(path)
    size = len(rows[0])
    if len(header) == size + 1:
        if len(rows) == size - 1:
            labels, rows, header = [header[0], *labels], [numbers_in(Row(line, header[1:]), path), *rows], []
        elif len(rows) == size + 1:
            labels, rows, size = (
                header,
                list(np.column_stack([numbers_in(Row(line + 1, labels), path), rows])),
                size + 1,
            )
        elif len(rows) == size and is_value(header[0]) and header[0] not in MISSING:
            raise ValueError(f"{path} has no sample IDs. Put them in a first column, or one to a line in {path}.id.")
    if len(rows) != size:
        raise ValueError(f"{path} is not square: below line {line} it has {len(rows):,} rows of {size:,} numbers.")
    index, columns = pd.Index(labels, dtype="str"), pd.Index(header[-size:], dtype="str")
    require_unique(index, str(path))
    if len(columns) == size and is_among(index, columns).all():
        return pd.DataFrame(np.array(rows), index, columns)[index]
    return pd.DataFrame(np.array(rows), index, index)  # R rewrites column names such as 33-16


def read_kinship(path: FilePath, samples: pd.Index | None = None) -> pd.DataFrame:
    """Read a kinship matrix.

    Parameters
    ----------
    path : str or Path
        A square table with sample IDs (GAPIT, TASSEL, mrMLM, R), PLINK's .rel beside its .rel.id,
        or GCTA's .grm.bin or .grm.gz beside its .grm.id, which may be named by their prefix.
    samples : Index, optional
        The genotypes' IDs, which settle whether an .id file's samples are called IID or FID_IID.

    Returns
    -------
    DataFrame of shape (n_samples, n_samples), with the sample IDs on both axes
    """
    path = Path(path).expanduser()
    stem = re.sub(r"(\.N)?\.(bin|gz|zst|id)$", "", str(path))
    if not path.is_file() or path.name.endswith((".id", ".N.bin")):
        forms = (Path(stem + end) for end in (".grm.bin", ".grm.gz", ".rel", ".bin", ".gz", ""))
        path = next((form for form in forms if form.is_file()), path)
        stem = re.sub(r"\.(bin|gz)$", "", str(path))
    if (id_file := Path(f"{stem}.id")).is_file():
        ids = _read_ids(id_file, samples)
        require_unique(ids, str(id_file))
        matrix = pd.DataFrame(_read_unlabelled(path, len(ids)), ids, ids)
    elif path.suffix == ".bin":
        raise FileNotFoundError(f"{id_file}, which names the samples of {path}, does not exist.")
    else:
        matrix = _read_labelled(path)
    return matrix.rename_axis(index="sample", columns="sample")

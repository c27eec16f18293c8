"""PLINK 1 binary file sets: .bed, .bim and .fam."""

import hashlib
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from skgwas.genotypes import MARKER_COLUMNS, Genotypes, PackedMatrix, Source, require_unique

MAGIC = b"\x6c\x1b\x01"
_BIM = ["chromosome", "marker", "centimorgans", "position", "effect_allele", "other_allele"]
_FAM = ["family", "individual", "father", "mother", "sex", "phenotype"]


class BedSource(Source):
    """A mapped file set. It pickles as its path and a fingerprint, so workers open the file themselves."""

    def __init__(self, prefix: Path, expected_fingerprint: str | None = None) -> None:
        self.prefix = prefix.absolute()
        bed, bim, fam = (Path(f"{prefix}.{suffix}") for suffix in ("bed", "bim", "fam"))
        for part in (bed, bim, fam):
            if not part.is_file():
                raise FileNotFoundError(f"{part} does not exist. A PLINK file set has a .bed, a .bim and a .fam.")
        samples, markers = _read_samples(fam), _read_markers(bim)
        packed = _map_calls(bed, len(samples), len(markers))
        super().__init__(PackedMatrix(packed, len(samples)), samples, markers)

        digest = hashlib.sha256(packed[:: max(len(packed) // 256, 1)].tobytes())
        digest.update(repr([(part.stat().st_size, part.stat().st_mtime_ns) for part in (bed, bim, fam)]).encode())
        self.fingerprint = digest.hexdigest()
        if expected_fingerprint not in (None, self.fingerprint):
            raise ValueError(f"{bed} has changed since these genotypes were read. Read it again.")

    def __reduce__(self) -> tuple:
        return type(self), (self.prefix, self.fingerprint)


def _read_columns(path: Path, names: list[str]) -> pd.DataFrame:
    """Columns of text, separated by any white space."""
    try:
        # Single tabs, as PLINK writes them, can be read on several threads.
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas()
    except pa.ArrowInvalid:
        pass
    try:
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {str(error).strip()}") from None
    short = np.flatnonzero(table.iloc[:, -1] == "")
    if table.shape[1] != len(names) or len(short):
        row = short[0] + 1 if table.shape[1] == len(names) else 1
        raise ValueError(f"{path}, row {row}: expected the {len(names)} columns {', '.join(names)}.")
    return table.set_axis(names, axis=1)


def _read_samples(fam: Path) -> pd.Index:
    table = _read_columns(fam, _FAM)
    ids = table["individual"]
    samples = pd.Index(ids if ids.is_unique else table["family"] + "_" + ids, name="sample")
    require_unique(samples, str(fam))
    return samples


def _read_markers(bim: Path) -> pd.DataFrame:
    table = _read_columns(bim, _BIM)
    try:
        positions = pa.array(table["position"]).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:  # R writes 100000 as 1e+05
        positions = pd.to_numeric(table["position"], errors="coerce").to_numpy(np.float64)
        if len(bad := np.flatnonzero(~(np.abs(positions) < 2**62) | (positions != np.round(positions)))):
            text = table["position"].iloc[bad[0]]
            raise ValueError(f"{bim}, row {bad[0] + 1}: the position {text!r} is not a whole number.") from None
    return table.assign(position=positions.astype(np.int64))[MARKER_COLUMNS]


def _map_calls(bed: Path, n_samples: int, n_markers: int) -> np.ndarray:
    with bed.open("rb") as file:
        magic = file.read(len(MAGIC))
    if magic == MAGIC[:2] + b"\x00":
        raise ValueError(f"{bed} is in the old sample-major order. Rewrite it with plink --make-bed.")
    if not MAGIC.startswith(magic):
        raise ValueError(f"{bed} is not a PLINK .bed file: it does not start with the bytes 6c 1b 01.")
    shape = (n_markers, -(-n_samples // 4))
    expected, actual = len(MAGIC) + shape[0] * shape[1], bed.stat().st_size
    if actual != expected:
        raise ValueError(
            f"{bed} has {actual:,} bytes, but {n_samples:,} samples and {n_markers:,} markers need {expected:,}. "
            "It is truncated, or does not belong with its .bim and .fam."
        )
    return np.asarray(np.memmap(bed, np.uint8, "r", len(MAGIC), shape))


def write_bed(X: Genotypes, prefix: str | PathLike[str]) -> None:
    """Write hard calls as PREFIX.bed, .bim and .fam, with the effect allele as A1."""
    if not isinstance(X.matrix, PackedMatrix):
        raise ValueError("A .bed file holds hard calls only, but these genotypes have other values.")
    markers = X.markers.assign(centimorgans=0).fillna({"effect_allele": "0", "other_allele": "0"})
    samples = pd.DataFrame(dict(zip(_FAM, (X.samples, X.samples, 0, 0, 0, -9), strict=True)))
    markers[_BIM].to_csv(f"{prefix}.bim", sep="\t", header=False, index=False)
    samples.to_csv(f"{prefix}.fam", sep="\t", header=False, index=False)
    with Path(f"{prefix}.bed").open("xb") as bed:
        bed.write(MAGIC)
        bed.writelines(X.matrix.packed[X.matrix.columns[block]] for block in X.matrix.column_blocks())

"""Genotypes that come as several files, with the same samples and other markers in each."""

import logging
from pathlib import Path

import pandas as pd

from skgwas.genotypes import Genotypes, JoinedMatrix, Source, chromosome_keys, examples, is_among
from skgwas.io._patterns import natural_key

logger = logging.getLogger(__name__)
_IDENTITY = ["marker", "chromosome", "position"]


class JoinedSource(Source):
    """It pickles as its parts do, and so as paths if they are mapped or streamed."""

    def __init__(self, parts: list[Genotypes]) -> None:
        self.parts, self.pickles_as_path = parts, all(part.matrix.origin is not None for part in parts)
        markers = pd.concat([part.markers for part in parts], ignore_index=True)
        if "centimorgans" in markers:
            markers["centimorgans"] = markers["centimorgans"].fillna(0)
        markers.attrs.clear()
        super().__init__(JoinedMatrix([part.matrix for part in parts]), parts[0].samples, markers, parts[0].pedigree)

    def __reduce__(self) -> tuple:
        return type(self), (self.parts,)


def _place(X: Genotypes) -> tuple:
    """Of a file's first marker: numbered chromosomes come first, then named ones, and MT and the unplaced last."""
    name = chromosome_keys(X.markers["chromosome"].iloc[:1])[0]
    return name == "0", name == "mt", not name.isdecimal(), natural_key(name), X.markers["position"].iloc[0]


def _like(X: Genotypes, path: Path, first: Genotypes, first_path: Path) -> Genotypes:
    """`X` with its samples in the order of the `first` file's."""
    if (coding := X.matrix.dosage_range) != first.matrix.dosage_range:
        ours, theirs = ("{} to {}".format(*bounds or "??") for bounds in (coding, first.matrix.dosage_range))
        raise ValueError(f"{path} is coded from {ours}, but {first_path} from {theirs}. Code them alike.")
    if ("map_position" in X.markers) != ("map_position" in first.markers):
        raise ValueError(f"Only one of {path} and {first_path} has its positions in bases. Pass --position-unit.")
    if X.samples.equals(first.samples):
        return X
    for ids, others, has, lacks in (
        (first.samples, X.samples, first_path, path),
        (X.samples, first.samples, path, first_path),
    ):
        if len(absent := ids[~is_among(ids, others)]):
            raise ValueError(
                f"{lacks} lacks {len(absent):,} of the {len(ids):,} samples of {has}: {examples(absent)}. Files that "
                "are read together need the same samples. Analyse it alone, or keep the shared samples in all of them."
            )
    logger.info("%s has its samples in another order than %s, and they are matched by ID", path, first_path)
    return X[X.samples.get_indexer(first.samples)]


def _require_other_markers(files: dict[Path, Genotypes]) -> None:
    """A pattern may also match a merged or a filtered copy, whose markers would then count twice."""
    chromosomes = {path: set(X.markers["chromosome"].unique().tolist()) for path, X in files.items()}
    if sum(map(len, chromosomes.values())) == len(set().union(*chromosomes.values())):
        return
    repeats = pd.concat([X.markers[_IDENTITY].drop_duplicates() for X in files.values()], keys=files).duplicated(
        keep=False
    )
    for path, share in repeats.groupby(level=0, sort=False).mean().items():
        if share > 0.5:
            raise ValueError(f"Most markers of {path} are also in another of {examples(list(files))}. Leave one out.")


def join_files(files: dict[Path, Genotypes]) -> Genotypes:
    """Their markers in the order of the chromosomes, for the samples in the first one's order."""
    files = dict(sorted(files.items(), key=lambda item: _place(item[1])))
    first_path, first = next(iter(files.items()))
    parts = [_like(X, path, first, first_path) for path, X in files.items()]
    _require_other_markers(files)
    return Genotypes(JoinedSource(parts))

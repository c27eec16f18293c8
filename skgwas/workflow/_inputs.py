"""The files, or the tables in memory, that a study is given, and how to read them."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from skgwas.genotypes import MATCH_IDS, Genotypes, require_shared_samples, respell
from skgwas.io import SampleTable, as_pattern, open_phenotypes, read_genotypes
from skgwas.workflow._messages import progress
from skgwas.workflow._options import require_choice, require_columns

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class GenotypeOptions:
    map: Path | None = None
    missing_call: tuple[str, ...] = ()
    calls: str | None = None
    markers_in: str | None = None
    position_unit: str | None = None


@dataclass(frozen=True)
class Inputs(GenotypeOptions):
    genotypes: Path | Genotypes
    phenotypes: Path | pd.DataFrame | pd.Series
    trait: tuple[str, ...] = ()
    covariates: Path | pd.DataFrame | None = None
    covariate: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    weights: str | None = None
    kinship: Path | pd.DataFrame | None = None
    repair_kinship: bool = False
    replicates: str | None = None
    factor: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    sheet: str | None = None
    covariates_sheet: str | None = None
    id_column: str | None = None
    covariates_id_column: str | None = None
    match_ids: str | None = None
    new: Path | None = None
    same_alleles: bool = False
    test: Path | None = None

    def __post_init__(self) -> None:
        for name in ("genotypes", "test"):
            files = getattr(self, name)
            if isinstance(files, list | tuple) and all(isinstance(file, str | PathLike) for file in files):
                object.__setattr__(self, name, as_pattern(files) if files else None)
        require_choice("replicates", self.replicates, (None, "mean", "adjust"))
        require_choice("match_ids", self.match_ids, (None, *MATCH_IDS))
        if both := set(self.random) & {*self.covariate, *self.categorical, *self.factor}:
            raise ValueError(f"{min(both)!r} cannot be both a random and a fixed effect.")
        if self.covariates is None and (self.covariates_sheet or self.covariates_id_column):
            raise ValueError("--covariates-sheet and --covariates-id-column go with --covariates FILE.")

    @property
    def levelled(self) -> tuple[str, ...]:
        """The columns whose cells are labels, whatever they look like."""
        return *self.categorical, *self.random

    def name(self, option: str) -> str:
        """What to call an input in a message."""
        source = getattr(self, option)
        return str(source) if isinstance(source, Path) else f"the {option}"

    def respelt(self, ids: pd.Index, samples: pd.Index, what: str) -> pd.Index:
        ids = respell(ids, samples, what, self.match_ids or "auto")
        could_be_turned = isinstance(self.genotypes, Path) and re.search(r"\.(csv|tsv|txt|xlsx)", self.genotypes.name)
        cure = "If the former are markers, pass --markers-in rows or --markers-in columns." if could_be_turned else ""
        require_shared_samples(samples, ids, what, cure)
        return ids

    def table(self, option: str, samples: pd.Index, families: pd.Series | None, needed: Collection[str]) -> SampleTable:
        """The phenotypes or the covariates, under the genotypes' IDs. `needed` are the columns asked for by name."""
        source, prefix = getattr(self, option), "" if option == "phenotypes" else f"{option}_"
        id_column, sheet = getattr(self, f"{prefix}id_column"), getattr(self, f"{prefix}sheet")
        if isinstance(source, Path):
            table = open_phenotypes(
                source,
                samples,
                families=families,
                id_column=id_column,
                sheet=None if sheet is None else str(sheet),
                option_prefix=f"--{prefix}".replace("_", "-"),
                needed=needed,
                missing=self.missing,
                decimal=self.decimal,
            )
        else:
            frame = source.to_frame(source.name or "trait") if isinstance(source, pd.Series) else pd.DataFrame(source)
            if id_column is not None:
                require_columns([id_column], frame.columns, "column", self.name(option))
                frame = frame.set_index(id_column)
            elif isinstance(frame.index, pd.RangeIndex):
                raise ValueError(f"The {option} are indexed by row number, not by sample ID. Use set_index on them.")
            table = SampleTable.of_frame(self.name(option), frame, self.missing)
        return replace(table, ids=self.respelt(table.ids, samples, f"the {option}"))


def load_genotypes(path: Path, options: GenotypeOptions) -> Genotypes:
    table: dict[str, Any] = {name: getattr(options, name) for name in ("calls", "markers_in", "position_unit")}
    with progress(0, " records") as update:
        genotypes = read_genotypes(
            path, options.map, options.missing_call, lambda done: update(done, f"Reading {path.name}"), **table
        )
    logger.info("Read %s samples and %s markers from %s", *(f"{size:,}" for size in genotypes.shape), path)
    return genotypes


def imputed_share(X: Genotypes) -> str:
    """What to say of the missing calls."""
    share = 1 - X.matrix.statistics.n_called.mean() / len(X)
    return f"{100 * share:.3g}% of the calls are missing, and imputed as means" if share else "no call is imputed"

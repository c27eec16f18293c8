"""Loading the genotypes, traits and covariates that a command was given."""

import difflib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skgwas.cli._console import note
from skgwas.genotypes import Genotypes, examples, require_shared_samples
from skgwas.io import read_genotypes, read_phenotypes


@dataclass(frozen=True)
class Inputs:
    genotypes: Path
    phenotypes: Path
    traits: tuple[str, ...] = ()
    covariates_file: Path | None = None
    covariate_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    genotypes: Genotypes
    traits: pd.DataFrame
    covariates: pd.DataFrame | None = None
    kinship: pd.DataFrame | None = None


def _require_columns(names: list[str], columns: pd.Index, kind: str, where: str) -> None:
    for name in names:
        if name not in columns:
            close = difflib.get_close_matches(name, list(columns), n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {examples(columns, 8)}."
            raise ValueError(f"There is no {kind} {name!r} in {where}. {hint}")


def _covariates(inputs: Inputs, phenotypes: pd.DataFrame) -> pd.DataFrame | None:
    names = list(dict.fromkeys(inputs.covariate_names))
    if inputs.covariates_file is None:
        _require_columns(names, phenotypes.columns, "covariate", str(inputs.phenotypes))
        return phenotypes[names] if names else None
    table = read_phenotypes(inputs.covariates_file)
    where = f"{inputs.covariates_file} or {inputs.phenotypes}"
    _require_columns(names, table.columns.union(phenotypes.columns, sort=False), "covariate", where)
    picked, others = [name for name in names if name in table], [name for name in names if name not in table]
    table = table[picked] if picked else table
    return table.join(phenotypes[others]) if others else table


def _trait_names(inputs: Inputs, phenotypes: pd.DataFrame, covariates: pd.DataFrame | None) -> list[str]:
    if inputs.traits:
        _require_columns(list(inputs.traits), phenotypes.columns, "trait", str(inputs.phenotypes))
        return list(dict.fromkeys(inputs.traits))
    names = [name for name in phenotypes if covariates is None or name not in covariates]
    # A column of numbers with a stray word is kept, so that its error is shown.
    text = [name for name in names if pd.to_numeric(phenotypes[name], errors="coerce").isna().all()]
    if text:
        note(f"Columns without numbers are not analysed: {examples(text, 8)}.")
    if len(text) == len(names):
        raise ValueError(f"{inputs.phenotypes} has no numeric column to analyse.")
    return [name for name in names if name not in text]


def load_study(inputs: Inputs) -> Study:
    phenotypes = read_phenotypes(inputs.phenotypes)
    covariates = _covariates(inputs, phenotypes)
    traits = phenotypes[_trait_names(inputs, phenotypes, covariates)]
    genotypes = read_genotypes(inputs.genotypes)
    require_shared_samples(genotypes.samples, traits.index, "the phenotypes")
    if covariates is not None:
        require_shared_samples(genotypes.samples, covariates.index, "the covariates")
    note(f"Read {genotypes.shape[0]:,} samples and {genotypes.shape[1]:,} markers from {inputs.genotypes}")
    return Study(genotypes, traits, covariates)


def numeric_trait(trait: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(trait, errors="coerce")
    if (bad := trait[trait.notna() & ~(numbers.abs() < float("inf"))]).size:
        raise ValueError(f"Sample {bad.index[0]!r} has the value {str(bad.iloc[0])!r}, which is not a number.")
    return numbers

"""Running one analysis for each trait of a study, into a folder of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import click
import numpy as np
import pandas as pd

from skgwas.cli._console import EXPECTED_ERRORS, describe_error, note, progress, show
from skgwas.cli._study import Study
from skgwas.feature_selection import marker_failures
from skgwas.genotypes import Genotypes, align
from skgwas.io import atomic_directory, safe_file_name

Result = TypeVar("Result")


@dataclass(frozen=True)
class Output:
    out: Path
    overwrite: bool = False
    no_plots: bool = False


@dataclass(frozen=True)
class Panel:
    """One set of samples. `X` has their covariates and the markers `kept`, and `unfiltered` every marker."""

    unfiltered: Genotypes
    failures: pd.Categorical
    kept: np.ndarray
    X: Genotypes

    @classmethod
    def filter(cls, unfiltered: Genotypes, maf: float) -> "Panel":
        failures = marker_failures(unfiltered, min_maf=maf)
        kept = np.flatnonzero(failures.isna())
        if not len(kept):
            raise ValueError(f"No marker varies with a minor allele frequency of {maf} or more in these samples.")
        dropped = "".join(
            f"; {count:,} skipped: {reason}" for reason, count in failures.value_counts().items() if count
        )
        note(f"Using {len(kept):,} markers{dropped}")
        return cls(unfiltered, failures, kept, unfiltered[:, kept])


@dataclass(frozen=True)
class TraitJob:
    """What an analysis is given. It writes its files to `folder`, and calls `on_stage` as it goes."""

    name: str
    panel: Panel
    y: pd.Series
    kinship: pd.DataFrame | None
    folder: Path
    plots: bool
    on_stage: Callable[[str], None]


@dataclass(frozen=True)
class Analysis(Generic[Result]):
    """`run` returns a result and the text to print. `files` names everything that it may write."""

    run: Callable[[TraitJob], tuple[Result, str]]
    files: tuple[str, ...]
    maf: float
    prepare_trait: Callable[[pd.Series], pd.Series]


def _folders(names: pd.Index, output: Output) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    taken = set()
    for name in names:
        safe = safe_file_name(name)
        while safe.casefold() in taken:  # many file systems do not tell FT from ft
            safe += "%"
        taken.add(safe.casefold())
        folders[name] = folder = output.out / safe
        if not output.overwrite and folder.exists() and any(folder.iterdir()):
            raise FileExistsError(f"{folder} already exists. Choose another --out, or pass --overwrite.")
    return folders


def for_each_trait(study: Study, analysis: Analysis[Result], output: Output) -> dict[str, Result]:
    """Analyse every trait. One that fails is reported, the others finish, and the exit status is 1."""
    folders, results, panel = _folders(study.traits.columns, output), {}, None
    # Traits with the same samples run in a row, and so share one kinship and its decomposition.
    groups: dict[bytes, list[str]] = {}
    for name, trait in study.traits.items():
        groups.setdefault(trait.isna().to_numpy().tobytes(), []).append(name)
    with progress(len(folders), "trait") as update:
        for done, name in enumerate(name for group in groups.values() for name in group):

            def on_stage(stage: str, done: int = done, name: str = name) -> None:
                update(done, f"{name}, {stage}")

            try:
                X, y = align(study.genotypes, analysis.prepare_trait(study.traits[name]), study.covariates)
                if y.nunique() == 1:
                    raise ValueError(f"The trait is constant: all {len(y):,} samples have the value {y.iloc[0]}.")
                if panel is None or not panel.X.samples.equals(X.samples):
                    panel = Panel.filter(X, analysis.maf)
                with atomic_directory(folders[name], output.overwrite, analysis.files) as folder:
                    job = TraitJob(name, panel, y, study.kinship, folder, not output.no_plots, on_stage)
                    results[name], text = analysis.run(job)
            except EXPECTED_ERRORS as error:
                note(f"Error: {name}: {describe_error(error)}")
            else:
                show(f"{text}\nResults are in {folders[name]}\n")
    if failed := [name for name in folders if name not in results]:
        if len(folders) > 1:
            note(f"{len(failed)} of {len(folders)} traits failed: {', '.join(failed)}")
        raise click.exceptions.Exit(1)
    return results

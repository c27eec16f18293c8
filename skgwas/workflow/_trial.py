"""Tables with a column for each environment of a trait, or for each of several traits, which are analysed as one."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skgwas import mixed_model
from skgwas.genotypes import examples, is_among
from skgwas.io import SampleTable
from skgwas.workflow._covariates import Sources, require_real_levels
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._options import require_columns
from skgwas.workflow._phenotypes import load_records, numeric_trait
from skgwas.workflow._weights import Weights

logger = logging.getLogger(__name__)
_FEWEST_LINES, _JOINT = 20, "joint"


@dataclass(frozen=True)
class Layout:
    """The columns that name each plot's `environment`, or whether the traits are `joint`."""

    environment: tuple[str, ...] = ()
    joint: bool = False

    def __post_init__(self) -> None:
        if self.environment and self.joint:
            raise ValueError("Give --environment or --joint. To join traits across environments, use --replicates.")

    @property
    def option(self) -> str:
        """As the user gave it, or nothing for single traits."""
        return "--joint" if self.joint else "--environment" if self.environment else ""


@dataclass(frozen=True)
class Trial:
    """`values` and their `weights` have a row for each sample, and a column for each of a `kind`."""

    kind: str
    values: pd.DataFrame
    weights: pd.DataFrame | None

    def means(self) -> pd.Series:
        """One value for each sample, which stands for the table when the samples are chosen and drawn."""
        centred = self.values - self.values.mean()
        if self.kind == "trait":
            return (centred / centred.std().replace(0, 1)).mean(axis=1)
        return centred.mean(axis=1) + self.values.mean().mean()

    def of(self, samples: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        return self.values.reindex(samples), None if self.weights is None else self.weights.reindex(samples)

    def cells(self, samples: pd.Index, chosen: np.ndarray) -> pd.DataFrame:
        """A row for each cell that is `chosen` in a mask of the columns by these `samples`."""
        (columns, rows), values = np.nonzero(chosen), self.values.reindex(samples)
        return pd.DataFrame(
            {self.kind: values.columns[columns], "value": values.to_numpy()[rows, columns]}, samples[rows]
        )


def joint_trial(traits: pd.DataFrame, faults: dict[str, str], weights: Weights | None) -> dict[str, Trial]:
    for name, fault in faults.items():
        raise ValueError(f"{name}: {fault}")
    if traits.shape[1] < 2:
        raise ValueError(f"--joint needs two traits or more, but there is only {traits.columns[0]!r}.")
    counts = weights.values if weights is not None and isinstance(weights.values, pd.DataFrame) else None
    return {_JOINT: Trial("trait", traits.apply(numeric_trait), counts)}


def require_constant_covariates(sources: Sources, samples: pd.Index) -> None:
    for name, table in sources.items():
        counts = pd.Series(table.labels(name), table.ids)[is_among(table.ids, samples)].groupby(level=0).nunique()
        if (counts > 1).any():
            raise ValueError(
                f"{name!r} differs between the plots of {counts.idxmax()!r}, but a covariate is the line's own. "
                f"Every environment has its own mean already. For blocks, use --replicates adjust --factor {name}."
            )


def _environments(table: SampleTable, names: tuple[str, ...], used: np.ndarray) -> pd.Series:
    """Each row's, from one column or from several, such as the site and the year."""
    columns = [pd.Series(table.labels(name), table.ids) for name in names]
    for name, column in zip(names, columns, strict=True):
        require_real_levels(column[used], np.ones(used.sum(), bool), f"The environment {name!r} in {table.name}")
    labels = columns[0].str.cat([column.array for column in columns[1:]], sep="_") if names[1:] else columns[0]
    if n_lost := labels[used].isna().sum():
        logger.info("%s: %d rows name no environment, and are left out", table.name, n_lost)
    return labels


def _precisions(table: SampleTable, name: str | None, used: np.ndarray) -> np.ndarray:
    if name is None or name not in table.cells:
        require_columns([] if name in (None, "none") else [name], table.columns, "column of weights", table.name)
        return np.ones(len(used))
    values, is_word = table.numbers(name, used)
    if len(wrong := np.flatnonzero(used & (is_word | (values <= 0) | np.isinf(values)))):
        raise ValueError(
            f"Weights must be positive numbers, but {table.ids[wrong[0]]!r} has {table.cells[name][wrong[0]]}."
        )
    return values


def _cells(plots: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    """Each line's mean in one environment, and the precision of that mean. The first columns are value and weight."""
    inverses = (1 / plots.iloc[:, 1]).groupby(level=0, sort=False)
    means = mixed_model.line_means(plots.drop(columns=plots.columns[1]), factors).iloc[:, 0]
    return pd.DataFrame({"value": means, "weight": inverses.size() ** 2 / inverses.sum()})


def _trial(plots: pd.DataFrame, where: pd.Series, factors: list[str], usable: pd.Index, weighted: bool) -> Trial:
    name, cells = plots.columns[0], {}
    for environment, own in plots.groupby(where.array, sort=False):
        cells[environment] = (table := _cells(own, factors))[is_among(table.index, usable)]
    idle = [key for key, table in cells.items() if len(table) < _FEWEST_LINES or table["value"].nunique() < 2]
    reason = f"fewer than {_FEWEST_LINES} genotyped lines, or one value for them all"
    if len(cells) - len(idle) < 2:
        raise ValueError(
            f"--environment needs two environments, but {len(idle):,} of the {len(cells):,} have {reason}."
        )
    if idle:
        logger.info("%s: these environments have %s, and are left out: %s", name, reason, examples(idle, 10))
    whole = pd.concat({key: cells[key] for key in sorted(cells) if key not in idle}, axis=1)
    values, weights = (whole.xs(part, axis=1, level=1) for part in ("value", "weight"))
    message = "%s: %d lines in %d environments, with %.0f%% of the cells missing"
    logger.info(message, name, *values.shape, 100 * values.isna().mean(axis=None))
    return Trial("environment", values, weights if weighted else None)


def environment_trials(
    inputs: Inputs, layout: Layout, table: SampleTable, names: list[str], factors: list[str], usable: pd.Index
) -> tuple[dict[str, Trial], dict[str, str]]:
    """Each trait's lines by environments, and the reason for each trait that has no such table."""
    used, trials = is_among(table.ids, usable), {}
    where, precisions = _environments(table, layout.environment, used), _precisions(table, inputs.weights, used)
    records, faults = load_records(table, names, [*layout.environment, *factors], used)
    for name in (name for name in names if name not in faults):
        plots = pd.concat([records[[name]], pd.Series(precisions, table.ids), records[factors]], axis=1)
        if not inputs.trait and (records[name].groupby(where.array).nunique() <= 1).all():
            logger.info("%r does not vary within environments, and is not analysed", name)
            continue
        # Lines without genotypes, such as checks, help to tell the blocks' effects.
        kept = plots.iloc[:, :2].notna().all(axis=1).to_numpy() & (
            used | records[factors].notna().all(axis=1).to_numpy()
        )
        try:
            trials[name] = _trial(plots[kept], where[kept], factors, usable, inputs.weights != "none")
        except ValueError as error:
            faults[name] = str(error)
    if not trials:
        raise ValueError(
            next((f"{name}: {fault}" for name, fault in faults.items()), "No trait varies within environments.")
        )
    return trials, faults

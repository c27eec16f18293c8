"""The model under which a marker's effect may change with a covariate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skgwas.covariance import Factor, Form, Kinship, Supplied, Term
from skgwas.genotypes import Genotypes, examples
from skgwas.mixed_model._background import Formula
from skgwas.mixed_model._covariates import covariate_levels
from skgwas.mixed_model._effects import Contexts
from skgwas.mixed_model._null_model import NullModel, Treatment
from skgwas.mixed_model._treatment import null_for_tests
from skgwas.mixed_model._uneven_noise import with_uneven_noise

_LEAST_IN_LEVEL, _MOST_LEVELS = 10, 20
_IN_A_BIN, _MOST_BINS = 50, 5


@dataclass(frozen=True, eq=False)
class _Changing(Term):
    """The part of a genetic `term` that changes with `column`. Without it, every marker would seem to interact."""

    term: Term
    column: str
    rows: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.term.name} by {self.column}"

    def bind(self, genome: Genotypes, form: Form) -> Kinship:
        rows = self.rows - self.rows.mean(axis=1, keepdims=True)
        values = self.term.bind(genome, "dense").matrix.dense() * (rows.T @ rows)
        return Supplied(pd.DataFrame(values, genome.samples, genome.samples, copy=False)).bind(genome, form)


def _contexts(column: pd.Series, has_levels: bool) -> tuple[Contexts, np.ndarray]:
    """With each sample's group of like values."""
    samples = np.arange(len(column))
    if not has_levels:
        values, groups = column.to_numpy(np.float64), min(len(column) // _IN_A_BIN + 1, _MOST_BINS)
        rows = np.array([np.ones(len(values)), (values - values.mean()) / values.std()])
        names, common = [f"at_mean_{column.name}", f"per_{column.name}"], np.array([1.0, 0.0])
        bins = pd.factorize(pd.qcut(values, groups, labels=False, duplicates="drop"))[0]
        return Contexts(names, rows, samples, np.array([1, 1 / values.std()]), common, common), bins
    codes, levels = pd.factorize(column, sort=True)
    names = [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
    if len(names) > _MOST_LEVELS:
        raise ValueError(f"An interaction can have {_MOST_LEVELS} levels, but {column.name!r} has {len(names):,}.")
    if len(rare := np.flatnonzero(np.bincount(codes) < _LEAST_IN_LEVEL)):
        raise ValueError(
            f"An interaction needs {_LEAST_IN_LEVEL} samples in each level of {column.name!r}, but these have fewer: "
            f"{examples([names[code] for code in rare])}. Merge those levels, or leave their samples out."
        )
    return Contexts(names, np.eye(len(names))[:, codes], samples, *np.ones((3, len(names)))), codes


def with_interaction(X: Genotypes, y: np.ndarray, formula: Formula, name: str) -> tuple[NullModel, Contexts]:
    """The null model for tests of the markers by the covariate `name`, and the contexts that it makes.

    The trait keeps its own scale, because an effect that is the same everywhere would not be on its ranks.
    """
    fixed = (
        None
        if X.covariates is None
        else X.covariates.drop(columns=[t.name for t in formula.terms if isinstance(t, Factor)])
    )
    if fixed is None or name not in fixed:
        raise ValueError(f"An interaction needs {name!r} as a fixed covariate with one value for each sample.")
    if (n_values := fixed[name].nunique()) < 2:
        raise ValueError(f"{name!r} is the same in all these samples, so no effect can change with it.")
    contexts, groups = _contexts(fixed[name], n_values == 2 or covariate_levels(fixed, y)[name] is not None)
    formula = formula.feasible(X)
    changing = [_Changing(term, name, contexts.rows) for term in formula.terms if not isinstance(term, Factor)]
    null = null_for_tests(X, y, replace(formula, terms=(*formula.terms, *changing)), auto_rank=False)
    if not null.family.has_noise_variance:
        return null, contexts
    # These tests compare the groups, so even a difference in noise that is too small to be sure of matters.
    errors, treatment = (null.tail_from or null).standardised_errors, null.treatment or Treatment()
    variances = (np.bincount(groups, errors**2) / np.mean(errors**2) + 1) / (np.bincount(groups) + 1)
    uneven = with_uneven_noise(null, np.sqrt(variances)[groups])
    return replace(uneven, treatment=replace(treatment, even=treatment.even or null)), contexts

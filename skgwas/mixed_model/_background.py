"""Everything in a trait's model but the marker effects: fixed effects, random effects and weights."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from skgwas._stats import independent_rows
from skgwas.covariance import Additive, Factor, Form, Kinship, Spectrum, Term, resolve_solver, term_for
from skgwas.genotypes import OTHER_ROWS, Genotypes
from skgwas.mixed_model._covariates import CovariateCoder

MIN_MARKERS = 50


@dataclass(frozen=True)
class Formula:
    """A background before it has seen a trait. The principal components are those of `components_of`.

    `choose_solver` gives its `reason`, and for a cohort the components that tell its `populations` apart.
    """

    terms: tuple[Term, ...] = ()
    n_pcs: int = 0
    solver: str = "auto"
    components_of: Term = field(default_factory=Additive)
    populations: Spectrum | None = None
    reason: str = field(default="", compare=False)

    @classmethod
    def of(cls, kinship: Any = "vanraden", random: Any = None, n_pcs: int = 0, solver: str = "auto") -> Self:
        """From an estimator's parameters."""
        if not isinstance(n_pcs, Integral) or n_pcs < 0:
            raise ValueError(f"n_pcs must be a whole number of 0 or more, not {n_pcs!r}.")
        if random is None:
            terms = [] if kinship is None else [term_for(kinship)]
        elif kinship is not None and not (isinstance(kinship, str) and kinship == "vanraden"):
            raise ValueError("kinship is the shorthand for one term of random. Give one or the other.")
        else:
            terms = [random] if isinstance(random, Term) else random
        if isinstance(terms, str) or not isinstance(terms, Sequence) or not all(isinstance(t, Term) for t in terms):
            raise ValueError(f"random must be a list of terms, such as [Additive(), Factor('cage')], not {random!r}.")
        if len(set(terms)) < len(terms):
            raise ValueError(f"random has the same term twice: {random!r}.")
        resolve_solver(solver, len(terms), weights_change=False)
        return cls(tuple(terms), n_pcs, solver, next((t for t in terms if not isinstance(t, Factor)), Additive()))

    def without_genetic_terms(self) -> Self:
        return replace(self, terms=tuple(term for term in self.terms if isinstance(term, Factor)))

    def feasible(self, genome: Genotypes) -> Self:
        """The same or, with a warning, what is left of it if the markers are too few for a kinship."""
        needed = any(term.from_markers for term in self.terms) or (self.n_pcs and self.components_of.from_markers)
        if not needed or genome.shape[1] >= MIN_MARKERS:
            return self
        warnings.warn(
            f"Relatedness cannot be estimated from {genome.shape[1]} markers (the minimum is {MIN_MARKERS}), "
            "so population structure is not corrected for. Supply a kinship matrix to correct for it.",
            stacklevel=3,
        )
        terms = tuple(term for term in self.terms if not term.from_markers)
        return replace(self, terms=terms, n_pcs=0 if self.components_of.from_markers else self.n_pcs)


@dataclass(frozen=True, eq=False)
class Background:
    """A formula bound to the training samples.

    The rows of `fixed` are the intercept, the covariates and then the `components` of the kinship
    `components_of`. The users' weights are `weights` times `weight_unit`, so that the former's inverses average 1.
    """

    formula: Formula
    coder: CovariateCoder
    fixed: np.ndarray
    kinships: tuple[Kinship, ...]
    components_of: Kinship | None
    components: Spectrum | None
    weights: np.ndarray
    weight_unit: float
    signature: np.ndarray | None

    @classmethod
    def fit(cls, genome: Genotypes, y: np.ndarray, formula: Formula, logistic: bool = False) -> Self:
        n_samples, terms = len(genome), formula.terms
        coder = CovariateCoder(genome.covariates, y, [term.name for term in terms if isinstance(term, Factor)])
        fixed = np.vstack([np.ones(n_samples), coder.centred(genome.covariates, n_samples)])
        if len(fixed) + formula.n_pcs + 2 > n_samples:
            raise ValueError(
                f"{n_samples} samples are too few for {len(fixed) - 1} covariates and "
                f"{formula.n_pcs} principal components."
            )
        given = genome.weights
        unit = 1.0 if given is None else float(1 / np.mean(1 / given))
        weights = np.ones(n_samples) if given is None or not np.ptp(given) else given / unit
        spectral = resolve_solver(formula.solver, len(terms), logistic) == "spectral" and not np.ptp(weights)
        iterative = formula.solver == "iterative"
        form: Form = "products" if iterative else "spectrum" if spectral else "dense"
        kinships = tuple(term.bind(genome, form) for term in terms)
        signature = genome.matrix.signature if terms or formula.n_pcs else None
        background = cls(formula, coder, fixed, kinships, None, None, weights, unit, signature)
        background.require_weights_allowed(logistic)
        if not formula.n_pcs:
            return background
        source = dict(zip(terms, kinships, strict=True)).get(formula.components_of)
        source = source or formula.components_of.bind(genome, "products" if iterative else formula.n_pcs)
        background = background.with_components(source, source.matrix.leading(formula.n_pcs))
        if n_redundant := len(fixed) + formula.n_pcs - len(background.fixed):
            warnings.warn(f"Dropped {n_redundant} principal components that add nothing to the model.", stacklevel=2)
        return background

    def with_components(self, source: Kinship, more: Spectrum) -> Self:
        """With those of the eigenvectors of `source` that add anything to the fixed effects."""
        keep = independent_rows(np.vstack([self.fixed, more.vectors.T]))[len(self.fixed) :]
        known = self.components or Spectrum(more.values[:0], more.vectors[:, :0])
        components = Spectrum(
            np.append(known.values, more.values[keep]), np.hstack([known.vectors, more.vectors[:, keep]])
        )
        fixed = np.vstack([self.fixed, more.vectors.T[keep]])
        return replace(self, fixed=fixed, components_of=source, components=components)

    def require_weights_allowed(self, logistic: bool) -> None:
        if logistic and np.ptp(self.weights):
            raise ValueError("A two-valued trait's variance follows from its mean, so it cannot take weights.")

    def require_training_rows(self, genome: Genotypes) -> None:
        if self.signature is None:
            return
        signature = genome.matrix.signature
        same = len(signature) == len(self.signature) and np.allclose(signature, self.signature, 1e-13, 1e-3)
        if not same:
            raise ValueError(OTHER_ROWS)

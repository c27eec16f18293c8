"""The loci of markers that have several effects: with dominance, by a covariate, or in several columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skgwas._stats import misfit_to_normal
from skgwas.association._confirmation import CONTENDERS, Confirmation
from skgwas.association._fine_mapping import describe_loci
from skgwas.association._posterior import LINKED_R2, linked_r2
from skgwas.association._tables import marker_table
from skgwas.covariance import Dominance, Factor
from skgwas.feature_selection import clump_leads
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import (
    Codings,
    Contexts,
    EffectModel,
    EffectTests,
    Formula,
    MarkerTests,
    null_for_tests,
    with_interaction,
)

_POOL, _BEST, _PEAKS, _SAME_SIGNAL_R2 = 3000, 20, 80, 0.7


def with_dominance(X: Genotypes, formula: Formula, gene_action: str) -> Formula:
    """For genotypic tests, a background that has a genetic term has dominance too."""
    if gene_action == "additive":
        return formula
    if X.attachment is not None:
        raise ValueError("gene_action='genotypic' fits its own background. Leave KinshipWhitener out of the pipeline.")
    if Dominance() in formula.terms or all(isinstance(term, Factor) for term in formula.terms):
        return formula
    return replace(formula, terms=(*formula.terms, Dominance()))


def effect_model(
    X: Genotypes, y: np.ndarray, formula: Formula, auto_rank: bool, gene_action: str, interaction: str | None
) -> EffectModel:
    """Of one trait."""
    codings, formula = Codings.of(X.matrix, gene_action), with_dominance(X, formula, gene_action)
    if interaction is not None:
        null, contexts = with_interaction(X, y, formula, interaction)
        return EffectModel(null, codings, contexts)
    null = null_for_tests(X, y, formula, auto_rank)
    model = EffectModel(null, codings, Contexts.single(len(y)))
    if null.treatment is None or not (null.treatment.ranked or null.treatment.outliers):
        return model
    # The scale was chosen given additive loci. A major recessive one makes a sound trait look skewed too.
    dual = null.covariance.leave(null.dual)
    strengths = sum(
        np.nan_to_num(matrix.transposed_dot(dual) ** 2 / np.maximum(matrix.statistics.sum_of_squares, 1e-9))
        for matrix in codings.matrices
    )
    best = np.argsort(-strengths, kind="stable")[:_BEST]
    major = best[model.tests(best).tests.ranking(1)]
    own = replace(model, null=null.refitted(y, null.covariance))
    misfits = [misfit_to_normal(each.given(major).null.free_errors) for each in (own, model)]
    return replace(model, null=null_for_tests(X, y, formula, False)) if misfits[0] < misfits[1] else model


class _Candidates:
    """As `CandidateModel`. Each test is a score test under the model of the other loci."""

    def __init__(self, model: EffectModel, columns: np.ndarray) -> None:
        self._model, self.columns, self.null, self.matrix = model, columns, model.null, model.codings.matrices[0]
        self._last: tuple[list[int], EffectModel] = [], model
        self._joint: tuple[list[int], EffectTests] | None = None

    def given(self, loci: list[int]) -> EffectModel:
        if loci != self._last[0]:
            self._last = list(loci), self._model.given(self.columns[loci]) if loci else self._model
        return self._last[1]

    def without(self, loci: list[int], locus: int) -> EffectModel:
        others = [other for other in loci if other != locus]
        return self._model.given(self.columns[others], self.given(loci))

    def jointly(self, loci: list[int]) -> EffectTests:
        if self._joint is None or self._joint[0] != loci:
            parts = [self.without(loci, at).locus_tests(self.columns[[at]], self.given(loci)) for at in loci]
            self._joint = list(loci), EffectTests.concatenate(parts)
        return self._joint[1]

    def test_others(self, loci: list[int]) -> MarkerTests | None:
        model = self.given(loci)
        if model.dof < 2 * model.n_effects + 2 or model.null.is_explained:
            return None
        # The tails are costly, and only ever make a p-value larger.
        best = _either(model.tests(self.columns, corrected=False)).ranking(CONTENDERS // 2)
        return _either(model.tests(self.columns[best])).spread(best, len(self.columns)) if len(best) else None

    def test_jointly(self, loci: list[int]) -> MarkerTests:
        return _either(self.jointly(loci))


def _either(found: EffectTests) -> MarkerTests:
    return replace(found.tests, log_p=found.log_p_either)


def _by_chromosome(X: Genotypes, model: EffectModel) -> EffectTests:
    parts = [(columns, replace(model, null=null).tests(columns)) for columns, null in model.null.blocks(X)]
    order, found = zip(*parts, strict=True)
    return EffectTests.concatenate(list(found))[np.argsort(np.concatenate(order))]


def _modes(table: pd.DataFrame, ploidy: int) -> np.ndarray:
    """How each locus's effect allele acts, by where the middle dosage lies between the homozygotes."""
    degree, size = table["dominance"] / (table["beta"] * ploidy / 2), table["dominance"].abs()
    beyond = (degree.abs() > 1.5) & (size * (1 - 1 / degree.abs()) > 2 * table["dominance_standard_error"])
    cases = {
        "": size.isna(),
        "additive": ~(table["p_dominance"] < 0.05),
        "overdominant": beyond & (table["dominance"] > 0),
        "underdominant": beyond,
        "dominant": degree > 0.5,
        "recessive": degree < -0.5,
        "partly dominant": degree > 0,
    }
    return np.select(list(cases.values()), list(cases), "partly recessive")


class EffectSearch:
    """The scan of the markers of `X` under `model`, and the loci that follow from it."""

    def __init__(self, X: Genotypes, model: EffectModel, leave_chromosome_out: bool = False) -> None:
        self.X, self.model = X, model
        self._scan = _by_chromosome(X, model) if leave_chromosome_out else model.tests()
        self.tests, self.n_tests = self._scan.tests, int(np.sum(~np.isnan(self._scan.tests.log_p)))

    def _shares(self, columns: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Each locus's variance over the sum of all the loci's and of what they leave, within the contexts."""
        model, coded = self.model, self.model.codings.rows(columns)
        if len(columns) and not model.null.family.has_noise_variance:  # log odds are not in the units of the 0s and 1s
            rows = np.vstack([model.contexts.features(coded), model.null.projection.fixed.rows])
            effects = np.linalg.lstsq(rows.T, model.y)[0][: effects.size].reshape(effects.shape)
        parts = model.contexts.combined(coded, effects)
        parts, basis = np.vstack([parts, model.y - parts.sum(axis=0)]), np.linalg.qr(model.contexts.rows.T)[0]
        variances = np.var(parts - parts @ basis @ basis.T, axis=1)
        return variances[:-1] / variances.sum()

    def _described(
        self, candidates: _Candidates, loci: list[int], found: EffectTests
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        X, columns = self.X, candidates.columns[loci]
        table = marker_table(X, columns, found.tests).assign(variance_explained=self._shares(columns, found.effects))
        if "dominance" in table and X.matrix.dosage_range is not None:
            table["mode"] = pd.Series(_modes(table, np.ptp(X.matrix.dosage_range)), table.index).replace("", None)

        def fits(number: int, near: np.ndarray) -> np.ndarray:
            # Loci on other chromosomes hardly change which marker fits best.
            linked = [at for at in loci if X.places[0][candidates.columns[at]] == X.places[0][columns[number]]]
            model = candidates.without(linked, loci[number]) if len(linked) > 1 else self.model
            return model.log_likelihoods(near)

        return describe_loci(X, self.model.null, table, fits)

    def describe_peaks(self, columns: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The table of these loci, with their own tests, and their credible sets."""
        loci = list(range(len(columns)))
        return self._described(_Candidates(self.model, columns), loci, self._scan[columns])

    def stepwise(
        self, fdr: float, proposed: np.ndarray, n_suggested: int
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The loci, their credible sets, the candidates and the next best signals."""
        X, alone = self.X, _either(self._scan)
        if not self.n_tests:
            raise ValueError("No marker varies among these samples, once the covariates are allowed for.")
        ranked = alone.ranking(_POOL)
        leads = clump_leads(X, ranked, np.arange(len(ranked)), np.inf, _SAME_SIGNAL_R2)
        columns = np.unique(np.concatenate([ranked[:_BEST], leads[:_PEAKS], proposed[alone[proposed].ranking(_BEST)]]))
        candidates = _Candidates(self.model, columns)
        loci = Confirmation(candidates, alone.log_p[columns], fdr / self.n_tests, self.model.n_effects).loci()

        others = candidates.given(loci).tests(columns)
        best = _either(others).ranking(len(columns))
        best = best[(linked_r2(X, columns[best], columns[loci]) < LINKED_R2).all(axis=1)]
        apart = clump_leads(X, columns[best], np.arange(len(best)), np.inf, LINKED_R2)[:n_suggested]
        suggestive = marker_table(X, apart, others.tests[np.searchsorted(columns, apart)])
        found = candidates.jointly(loci) if loci else others
        tables = self._described(candidates, loci, found[np.arange(len(loci))])
        listed = marker_table(X, columns, self.tests[columns]).assign(reported=np.isin(columns, columns[loci]))
        return *tables, listed, suggestive

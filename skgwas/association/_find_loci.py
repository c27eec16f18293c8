"""A whole GWAS of one trait, for the estimators and the command alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real

import numpy as np
import pandas as pd

from skgwas.association._candidates import CandidateModel
from skgwas.association._effect_loci import EffectSearch, effect_model
from skgwas.association._fine_mapping import describe_loci
from skgwas.association._methods import Method
from skgwas.association._posterior import LINKED_R2, cautious, linked_r2
from skgwas.association._significance import SIGNIFICANCE, Evidence
from skgwas.association._tables import marker_table
from skgwas.feature_selection import clump_leads
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import Formula, MarkerTests, NullModel, genome_of, null_for_tests, plain_null, scan, scores

_SAME_PEAK_R2 = 0.1
_SUGGESTED, _RUNNERS_UP = 5, 300


@dataclass(frozen=True)
class Rule:
    """How loci are decided. For a scan alone, `fdr` is the family-wise error rate.

    `interaction` names a covariate with which a marker's effect may change.
    """

    fdr: float = 0.05
    significance: str = "posterior"
    auto_rank: bool = True
    leave_chromosome_out: bool = False
    gene_action: str = "additive"
    interaction: str | None = None

    @property
    def has_several_effects(self) -> bool:
        return self.gene_action != "additive" or self.interaction is not None

    def __post_init__(self) -> None:
        if self.significance not in list(SIGNIFICANCE):
            raise ValueError(f"significance must be 'posterior', 'confirm' or 'paper', not {self.significance!r}.")
        if not isinstance(self.fdr, Real) or not 0 < float(self.fdr) <= 1:
            raise ValueError(f"fdr must lie between 0 and 1, not {self.fdr!r}.")
        if self.has_several_effects and self.significance == "paper":
            raise ValueError("A method's published rule is for additive effects, without dominance or interactions.")
        if self.interaction is not None and self.leave_chromosome_out:
            raise ValueError("Tests of an interaction cannot leave the chromosome out.")

    def require_suits(self, method: Method | None) -> None:
        if self.leave_chromosome_out and method is not None:
            raise ValueError(
                "Leaving the chromosome out would make a multi-locus method report each chromosome's polygenic share "
                "as loci. It goes with the single-marker scan: --method scan, or MarkerScan."
            )


@dataclass(frozen=True)
class Findings:
    """Marker tables indexed by column number, every marker's own test, and the null model of the tests.

    `mean_effects` are the markers' posterior mean effects on the trait itself, which only a posterior gives.
    """

    loci: pd.DataFrame
    credible_sets: pd.DataFrame
    candidates: pd.DataFrame
    suggestive: pd.DataFrame
    tests: MarkerTests
    threshold: float
    null: NullModel
    mean_effects: pd.Series | None = None


def _locus_table(X: Genotypes, null: NullModel, columns: np.ndarray, tests: MarkerTests) -> pd.DataFrame:
    """With each locus's variance over the sum of all the loci's and of what they leave.

    For unlinked loci that sum is the trait's variance. Dividing by the latter instead would give
    shares above 1 to linked loci whose effects oppose each other.
    """
    markers, effects = X.matrix.centred(columns), tests.beta
    if not null.family.has_noise_variance:  # log odds ratios are not in the units of the 0s and 1s
        effects = np.linalg.lstsq(np.vstack([markers, null.projection.fixed.rows]).T, null.y)[0][: len(columns)]
    variances = effects**2 * markers.var(axis=1)
    shares = variances / (variances.sum() + np.var(null.y - effects @ markers))
    return marker_table(X, columns, tests).assign(variance_explained=shares)


def strongest_of_each_peak(X: Genotypes, ranked: np.ndarray) -> np.ndarray:
    """Of the markers `ranked` best first, those not in LD with a better one on their chromosome."""
    return clump_leads(X, ranked, np.arange(len(ranked)), np.inf, _SAME_PEAK_R2)


def find_peaks(
    X: Genotypes, null: NullModel, tests: MarkerTests, level: float, search: EffectSearch | None = None
) -> Findings:
    """The markers under Bonferroni's threshold, thinned by LD. These loci keep their single-marker tests."""
    threshold = level / max(int(np.sum(~np.isnan(tests.log_p))), 1)
    n_significant = int(np.sum(tests.log_p <= np.log(threshold)))
    ranked = tests.ranking(n_significant + _RUNNERS_UP)
    leads, columns = strongest_of_each_peak(X, ranked), np.sort(ranked[:n_significant])
    peaks, next_best = np.intersect1d(leads, columns), leads[~np.isin(leads, columns)][:_SUGGESTED]
    candidates = marker_table(X, columns, tests[columns]).assign(reported=np.isin(columns, peaks))
    if search is None:
        loci, credible_sets = describe_loci(X, null, _locus_table(X, null, peaks, tests[peaks]))
    else:
        loci, credible_sets = search.describe_peaks(peaks)
    return Findings(
        loci, credible_sets, candidates, marker_table(X, next_best, tests[next_best]), tests, threshold, null
    )


def _scan_alone(X: Genotypes, y: np.ndarray, null: NullModel, leave_chromosome_out: bool) -> MarkerTests:
    """With the t test of the trait's own values, as other tools give it, in `log_p_wald`."""
    own = plain_null(null, y) if null.family.has_noise_variance else null

    def tests(tested: NullModel, plain: NullModel, columns: np.ndarray | None) -> MarkerTests:
        found = scan(tested, matrix := X.matrix.take(columns=columns))
        return found if plain.fit is tested.fit else replace(found, log_p_wald=scores(plain, matrix).tests().log_p)

    if not leave_chromosome_out:
        return tests(null, own, None)
    parts, order, others = [], [], None if own.fit is null.fit else own.blocks(X)
    for columns, tested in null.blocks(X):
        parts.append(tests(tested, tested if others is None else next(others)[1], columns))
        order.append(columns)
    return MarkerTests.concatenate(parts)[np.argsort(np.concatenate(order))]


def _reported(evidence: Evidence, chosen: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of the `chosen` markers, tested given each other, and of the next best signals, given those."""
    X, null = evidence.X, evidence.null
    signals = pd.Series(dict(islice(evidence.posterior.signals(chosen), len(chosen) + 4 * _SUGGESTED)), dtype=float)
    columns = signals.index.to_numpy(np.intp)
    model, probabilities = CandidateModel(null, X.matrix, columns), cautious(signals.to_numpy())
    loci = sorted(model.independent(list(range(len(chosen)))), key=columns.__getitem__)
    table = _locus_table(X, null, columns[loci], model.test_jointly(loci))

    tests = model.test_others(loci) or evidence.tests[columns]
    apart = (linked_r2(X, columns, chosen) < LINKED_R2).all(axis=1) & ~np.isnan(tests.log_p)
    others = np.flatnonzero(apart)[:_SUGGESTED]
    suggestive = marker_table(X, columns[others], tests[others])
    return table.assign(locus_probability=probabilities[loci]), suggestive.assign(
        locus_probability=probabilities[others]
    )


def _evidence(
    X: Genotypes, y: np.ndarray, null: NullModel, method: Method, rule: Rule, on_stage: Callable[[str], None]
) -> Evidence:
    tests, significance = scan(null, X.matrix), SIGNIFICANCE[rule.significance]
    if np.isnan(tests.log_p).all():
        raise ValueError("No marker varies among these samples, once the covariates are allowed for.")
    on_stage("screening")
    fitted = plain_null(null, y) if significance.as_published else null
    under, response = X.with_null(fitted, genome_of(X)), fitted.response
    screened = method.screen(under, response)
    screened = screened[~np.isnan(tests.log_p[screened])]
    screened = screened if len(screened) else tests.ranking(1)
    kept = under.screened(screened)
    fit = significance.with_statistics(method.estimate(kept, response), kept, response)
    on_stage("confirming")
    return Evidence(X, null, tests, screened, fit)


def _multi_locus(evidence: Evidence, rule: Rule) -> Findings:
    X, null, tests, screened, fit = evidence.X, evidence.null, evidence.tests, evidence.screened, evidence.fit
    loci, suggestive = _reported(evidence, SIGNIFICANCE[rule.significance].loci(evidence, rule.fdr))
    listed = np.unique(np.concatenate([evidence.proposed, tests.ranking(1), loci.index]))
    statistics = pd.DataFrame({"estimate": fit.coef, **fit.statistics}, index=screened).reindex(listed)
    statistics = statistics.fillna(dict.fromkeys(statistics, 0.0) | {"p_paper": 1.0})
    candidates = marker_table(X, listed, tests[listed]).join(statistics).assign(reported=np.isin(listed, loci.index))
    loci, credible_sets = describe_loci(X, null, loci.join(statistics[list(fit.statistics)]))
    slope = 1 if null.family.has_noise_variance else null.covariance.weights.mean()  # of the chance on the log odds
    means = pd.Series(slope * evidence.posterior.effects, evidence.posterior.columns)
    return Findings(loci, credible_sets, candidates, suggestive, tests, rule.fdr / evidence.n_tests, null, means)


def find_effects(search: EffectSearch, fdr: float, proposed: np.ndarray | None) -> Findings:
    """The loci of markers with several effects: stepwise, or without `proposed` markers the peaks of the scan."""
    if proposed is None:
        return find_peaks(search.X, search.model.null, search.tests, fdr, search)
    tables = search.stepwise(fdr, proposed, _SUGGESTED)
    return Findings(*tables, search.tests, fdr / search.n_tests, search.model.null)


def find_loci(
    X: Genotypes,
    y: np.ndarray,
    formula: Formula,
    method: Method | None,
    rule: Rule,
    on_stage: Callable[[str], None] = lambda stage: None,
    n_alike: int = 1,
) -> Findings:
    """Without a `method` it is the single-marker scan. `n_alike` counts the traits that will share these genotypes."""
    rule.require_suits(method)
    if rule.leave_chromosome_out and (X.attachment is not None or not any(t.from_markers for t in formula.terms)):
        raise ValueError("leave_chromosome_out needs model='mixed', and a kinship that it estimates itself.")
    on_stage("kinship")
    if rule.has_several_effects:
        model = effect_model(X, y, formula, rule.auto_rank, rule.gene_action, rule.interaction)
        on_stage("scanning")
        search = EffectSearch(X, model, rule.leave_chromosome_out)
        proposed = None if method is None else _evidence(X, y, model.null, method, rule, on_stage).proposed
        return find_effects(search, rule.fdr, proposed)
    null = null_for_tests(X, y, formula, rule.auto_rank)
    on_stage("scanning")
    null.covariance.share_quadratic_forms(X.matrix, n_alike)
    if method is None:
        return find_peaks(X, null, _scan_alone(X, y, null, rule.leave_chromosome_out), rule.fdr)
    return _multi_locus(_evidence(X, y, null, method, rule, on_stage), rule)

"""A whole GWAS of one trait, for the estimators and the command alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from skgwas.association._cohort_loci import cohort_loci, cohort_peaks
from skgwas.association._effect_loci import EffectSearch, effect_model, with_dominance
from skgwas.association._findings import SUGGESTED, Findings, locus_table, peaks, reported
from skgwas.association._fine_mapping import describe_loci
from skgwas.association._methods import Method
from skgwas.association._significance import SIGNIFICANCE, Evidence
from skgwas.association._tables import marker_table
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import (
    Estimate,
    Formula,
    MarkerTests,
    NullModel,
    Table,
    TableModel,
    choose_solver,
    cohort_null,
    genome_of,
    null_for_tests,
    plain_null,
    scan,
    scores,
)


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


def find_peaks(
    X: Genotypes, null: NullModel, tests: MarkerTests, level: float, search: EffectSearch | None = None
) -> Findings:
    """The markers under Bonferroni's threshold, thinned by LD. These loci keep their single-marker tests."""
    chosen, candidates, suggestive, threshold = peaks(X, tests, level)
    if search is None:
        loci, credible_sets = describe_loci(X, null, locus_table(X, null, chosen, tests[chosen]))
    else:
        loci, credible_sets = search.describe_peaks(chosen)
    return Findings(loci, credible_sets, candidates, suggestive, tests, threshold, null)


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


def _evidence(
    X: Genotypes, y: np.ndarray, null: NullModel, method: Method, rule: Rule, on_stage: Callable[[str], None]
) -> Evidence:
    tests, significance = scan(null, X.matrix), SIGNIFICANCE[rule.significance]
    if np.isnan(tests.log_p).all():
        raise ValueError("No marker varies among these samples, once the covariates are allowed for.")
    if not null.covariance.is_exact and not (method.is_required or significance.as_published):
        on_stage("confirming")  # a screen would need whitened markers, and the scan's best are candidates anyway
        return Evidence(X, null, tests, tests.ranking(1), Estimate(np.zeros(1)))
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
    loci, suggestive = reported(
        null, tests, evidence.posterior, SIGNIFICANCE[rule.significance].loci(evidence, rule.fdr)
    )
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
    tables = search.stepwise(fdr, proposed, SUGGESTED)
    return Findings(*tables, search.tests, fdr / search.n_tests, search.model.null)


def find_joint_loci(
    X: Genotypes, table: Table, formula: Formula, rule: Rule, stepwise: bool = True
) -> tuple[Findings, TableModel]:
    """For the estimator and the command alike. Without `stepwise`, the loci are the peaks of the scan."""
    model = TableModel.of(X, table, with_dominance(X, formula, rule.gene_action), rule.gene_action, rule.auto_rank)
    return find_effects(EffectSearch(X, model), rule.fdr, np.zeros(0, np.intp) if stepwise else None), model


def find_loci(
    X: Genotypes,
    y: np.ndarray,
    formula: Formula,
    method: Method | None,
    rule: Rule,
    on_stage: Callable[[str], None] = lambda stage: None,
    n_alike: int = 1,
    tested: Genotypes | None = None,
) -> Findings:
    """Without a `method` it is the single-marker scan. `n_alike` counts the traits that will share these genotypes.

    With other markers of the same samples as `tested`, the findings are theirs, and `X` gives only the null model.
    """
    rule.require_suits(method)
    if tested is not None and (rule.leave_chromosome_out or rule.has_several_effects):
        raise ValueError(
            "Other markers than the model's can be tested only for additive effects, under the whole kinship."
        )
    if rule.leave_chromosome_out and (X.attachment is not None or not any(t.from_markers for t in formula.terms)):
        raise ValueError("leave_chromosome_out needs model='mixed', and a kinship that it estimates itself.")
    on_stage("kinship")
    if rule.has_several_effects:
        model = effect_model(X, y, formula, rule.auto_rank, rule.gene_action, rule.interaction)
        on_stage("scanning")
        search = EffectSearch(X, model, rule.leave_chromosome_out)
        proposed = None if method is None else _evidence(X, y, model.null, method, rule, on_stage).proposed
        return find_effects(search, rule.fdr, proposed)
    if method is None or (rule.significance == "posterior" and not method.is_required):
        formula = choose_solver(X, formula)
    if formula.populations is not None:
        null = cohort_null(X, y, formula, rule.auto_rank)
        on_stage("scanning")
        return (cohort_peaks if method is None else cohort_loci)(X if tested is None else tested, null, rule.fdr)
    null = null_for_tests(X, y, formula, rule.auto_rank)
    on_stage("scanning")
    X = X if tested is None else tested.with_null(null, genome_of(X))
    null.covariance.share_quadratic_forms(X.matrix, n_alike)
    if method is None:
        return find_peaks(X, null, _scan_alone(X, y, null, rule.leave_chromosome_out), rule.fdr)
    return _multi_locus(_evidence(X, y, null, method, rule, on_stage), rule)

"""What a GWAS of one trait finds, and the tables of its loci."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from skgwas.association._candidates import CandidateModel
from skgwas.association._posterior import LINKED_R2, Posterior, cautious, linked_r2
from skgwas.association._tables import marker_table
from skgwas.feature_selection import clump_leads
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import MarkerTests, NullModel

_SAME_PEAK_R2 = 0.1
SUGGESTED, _RUNNERS_UP = 5, 300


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


def locus_table(X: Genotypes, null: NullModel, columns: np.ndarray, tests: MarkerTests) -> pd.DataFrame:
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


def peaks(X: Genotypes, tests: MarkerTests, level: float) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame, float]:
    """The markers under Bonferroni's threshold, thinned by LD; tables of all under it and of the next best; and it."""
    threshold = level / max(int(np.sum(~np.isnan(tests.log_p))), 1)
    n_significant = int(np.sum(tests.log_p <= np.log(threshold)))
    ranked = tests.ranking(n_significant + _RUNNERS_UP)
    leads, columns = strongest_of_each_peak(X, ranked), np.sort(ranked[:n_significant])
    chosen, next_best = np.intersect1d(leads, columns), leads[~np.isin(leads, columns)][:SUGGESTED]
    candidates = marker_table(X, columns, tests[columns]).assign(reported=np.isin(columns, chosen))
    return chosen, candidates, marker_table(X, next_best, tests[next_best]), threshold


def reported(
    null: NullModel, scanned: MarkerTests, posterior: Posterior, chosen: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of the `chosen` markers, tested given each other, and of the next best signals, given those."""
    X = posterior.X
    signals = pd.Series(dict(islice(posterior.signals(chosen), len(chosen) + 4 * SUGGESTED)), dtype=float)
    columns = signals.index.to_numpy(np.intp)
    model, probabilities = CandidateModel(null, X.matrix, columns), cautious(signals.to_numpy())
    loci = sorted(model.independent(list(range(len(chosen)))), key=columns.__getitem__)
    table = locus_table(X, null, columns[loci], model.test_jointly(loci))

    tests = model.test_others(loci) or scanned[columns]
    apart = (linked_r2(X, columns, chosen) < LINKED_R2).all(axis=1) & ~np.isnan(tests.log_p)
    others = np.flatnonzero(apart)[:SUGGESTED]
    suggestive = marker_table(X, columns[others], tests[others])
    return table.assign(locus_probability=probabilities[loci]), suggestive.assign(
        locus_probability=probabilities[others]
    )

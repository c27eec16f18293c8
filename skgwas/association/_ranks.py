"""Finding a skewed trait's loci on its ranks, and giving their effects in its own units."""

from dataclasses import replace

import numpy as np

from skgwas.association._candidates import CandidateModel
from skgwas.association._multilocus import Findings, variance_shares
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import (
    MarkerTests,
    design_of,
    is_two_valued,
    looks_normal,
    misfit_to_normal,
    rank_normal,
    regress_each,
)


def on_ranks_if_better(X: Genotypes, y: np.ndarray) -> tuple[Genotypes, np.ndarray]:
    """`X` and `y` themselves, or the trait's normal scores and their background if those fit the model better.

    The choice looks at no marker, so it costs the tests nothing. The scores keep the trait's mean and variance.
    """
    design = design_of(X)
    if np.ptp(y) == 0 or is_two_valued(y) or looks_normal(residuals := design.whiten_trait(y)):
        return X, y
    scores = rank_normal(y)
    scores = y.mean() + y.std() * (scores - scores.mean()) / scores.std()
    whitening = design.whitening.refitted(design.whitening.rotate(scores - scores[0]))
    if misfit_to_normal(whitening.apply(scores)) >= misfit_to_normal(residuals):
        return X, y
    if X.attachment is None:
        return X, scores
    return X.with_background(replace(design.background, whitening=whitening)), scores


def in_trait_units(findings: Findings, ranked: Genotypes, X: Genotypes, y: np.ndarray) -> Findings:
    """`findings` from the ranks, whose background `ranked` carries, with all but the p-values estimated from `y`."""
    design = design_of(ranked)
    residuals = design.whiten_trait(y)
    scan = regress_each(design.transposed_dot(residuals), design.sum_of_squares, residuals @ residuals, design.dof)
    scan = MarkerTests(scan.beta, scan.standard_error, findings.tests.log_p, scan.log_p_wald)
    listed = scan[findings.candidates.index.to_numpy()]
    candidates = findings.candidates.assign(beta=listed.beta, standard_error=listed.standard_error)

    model, every = CandidateModel(design_of(X), y, findings.loci.index.to_numpy()), list(range(len(findings.loci)))
    joint = model.estimate_jointly(every)
    loci = findings.loci.assign(beta=joint.beta, standard_error=joint.standard_error)
    loci["variance_explained"] = variance_shares(X, y, loci)
    background = replace(findings.background, whitening=model.background_whitening(every))
    return Findings(loci, candidates, scan, findings.threshold, background)

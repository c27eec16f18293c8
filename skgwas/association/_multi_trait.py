"""One GWAS of several traits, or of one trait in several environments."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skgwas.association._find_loci import Rule, find_joint_loci
from skgwas.association._tables import scan_table
from skgwas.covariance import KinshipParameter, Solver, Terms
from skgwas.genotypes import CountOrZero, GenotypesEstimator, Share
from skgwas.mixed_model import Formula, GeneAction, TablePredictor, table_score, training_table


class MultiTraitGWAS(RegressorMixin, GenotypesEstimator):
    """Find the loci of several traits, or of one trait in several environments, in one mixed model.

    Each marker has a test of any effect, of one that is the same in every column, and of the difference between
    the two. Loci are confirmed stepwise, by the better of the first test and of one for an effect that follows the
    columns' correlations. It predicts by multi-trait GBLUP, with the loci as fixed effects.

    Parameters
    ----------
    kinship, n_pcs, fdr, random, solver, gene_action
        As in `MultiLocusGWAS`. Each random term has a covariance between the columns.

    Attributes
    ----------
    loci_ : DataFrame
        The reported markers, each tested given the others: `p_value` for any effect, `p_common` for the
        `common_effect`, and `p_interaction`. Each column NAME has `beta_NAME` and `standard_error_NAME`.
        A common effect is the same in the columns' own units, so it means most where they share one.
    effects_ : DataFrame
        A row for each locus, and a column for each of `y`'s.
    scan_ : DataFrame
        The same tests of every marker alone.
    suggestive_, credible_sets_, candidates_, threshold_
        As in `MultiLocusGWAS`.
    genetic_correlations_, residual_correlations_ : DataFrame
        Between the columns, without marker effects.
    heritability_ : Series
    variance_components_ : DataFrame
        A row for each term and last for the residual, and a column for each of `y`'s.
    solver_ : str
        "spectral" for a complete table with one term, and otherwise "iterative".

    Notes
    -----
    The cells have the covariance G x K + R x diag(1 / w), where G and R are estimated by REML. Values over five robust
    standard deviations out are clipped, and small p-values allow for skew and uneven noise.

    References
    ----------
    Zhou, Hu, Zhou and Lange (2019). MM algorithms for variance components models. Journal of Computational and
    Graphical Statistics 28: 350-361.

    Examples
    --------
    >>> import numpy as np
    >>> from skgwas import MultiTraitGWAS
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> Y = y.to_numpy()[:, None] + np.random.default_rng(0).normal(0, 0.5, (300, 3))
    >>> model = MultiTraitGWAS().fit(X, Y)
    >>> model.loci_.index.equals(truth.loci.index), model.effects_.shape
    (True, (1, 3))
    """

    genetic_correlations_: pd.DataFrame
    residual_correlations_: pd.DataFrame
    heritability_: pd.Series
    variance_components_: pd.DataFrame
    solver_: str

    def __init__(
        self,
        kinship: KinshipParameter = "vanraden",
        *,
        n_pcs: CountOrZero = 0,
        fdr: Share = 0.05,
        random: Terms = None,
        solver: Solver = "auto",
        gene_action: GeneAction = "additive",
    ) -> None:
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.fdr = fdr
        self.random = random
        self.solver = solver
        self.gene_action = gene_action

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit to genotypes `X` and the table `y`, which has NaN where a sample was not measured.

        `weights` is a table like `y` with each cell's precision, such as its number of plots.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, table = training_table(X, self._training_genotypes(X, min_samples=3), y, weights)
        X.require_unscreened(self)
        formula = Formula.of(self.kinship, self.random, self.n_pcs, self.solver)
        findings, model = find_joint_loci(X, table, formula, Rule(self.fdr, gene_action=self.gene_action))
        self.loci_, self.credible_sets_, self.candidates_ = findings.loci, findings.credible_sets, findings.candidates
        self.suggestive_, self.scan_, self.threshold_ = (
            findings.suggestive,
            scan_table(X, findings.tests),
            findings.threshold,
        )
        self.effects_ = self.loci_[[f"beta_{name}" for name in table.names]].set_axis(table.names, axis=1)
        self.__dict__.update(model.even.describe())

        # The components of the missing calls, which new samples do not have, stay out of the predictions.
        loci, fit = self.loci_.index.to_numpy(np.intp), model.even
        solver = replace(fit.solver, fixed=fit.background.fixed).beside(model.codings.rows(loci).reshape(-1, len(X)))
        self._predictor = TablePredictor(fit.refitted(solver), X, model.codings, loci)
        self._is_one_trait = np.asarray(y).ndim == 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each column of `y`. A training sample's cells draw on what it showed in the other columns."""
        X = self._new_genotypes(X)
        predicted = self._predictor.predict(X)
        return predicted[:, 0] if self._is_one_trait else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the columns' R2, over the cells that have a value."""
        return table_score(X, y, self.predict(X), sample_weight)

"""The stepwise rule that decides which candidates are reported."""

from typing import Protocol

import numpy as np
from scipy import special

from skgwas.association._redundancy import MOST_COPIES, Redundancy
from skgwas.genotypes import MarkerMatrix
from skgwas.mixed_model import Design, MarkerTests, NullModel

CONTENDERS = 16  # two passes over the genotypes serve this many


class Candidates(Protocol):
    """See `CandidateModel`."""

    null: NullModel
    matrix: MarkerMatrix
    columns: np.ndarray

    def test_others(self, loci: list[int]) -> MarkerTests | None: ...

    def test_jointly(self, loci: list[int]) -> MarkerTests: ...


class Confirmation:
    """Which candidates pass. `level` is Bonferroni's, and `log_p_alone` holds their single-marker tests.

    Tests with `df` degrees of freedom need larger scores, which fewer markers in LD share.
    """

    def __init__(self, model: Candidates, log_p_alone: np.ndarray, level: float, df: int = 1) -> None:
        self._model, self._log_p_alone, self._level = model, log_p_alone, level
        one_df_level = level if df == 1 else special.chdtrc(1, special.chdtri(df, level))
        self._redundancy = Redundancy(Design(model.matrix, model.null), one_df_level)
        self._log_copies = np.full((len(log_p_alone), 2), np.nan)

    def _margins(self, positions: np.ndarray, log_p: np.ndarray, n_loci: int, first_only: bool = False) -> np.ndarray:
        """How far each log p-value lies above its marker's threshold. LD is looked at only where it could decide."""
        margins = log_p - np.log(self._level * n_loci)
        if n_loci > 1:
            # A marker that owes its p-value to the choice of the other loci is false more often.
            margins -= np.clip(np.log(3) + (log_p - self._log_p_alone[positions]) / 2, -np.log(2), np.log(2))
        if first_only and len(margins) and margins[0] <= 0:
            return margins
        doubtful = (margins > 0) & (margins <= np.log(MOST_COPIES))
        if len(new := positions[doubtful & np.isnan(self._log_copies[positions, 0])]):
            self._log_copies[new] = np.log(self._redundancy.copies(self._model.columns[new]))
        return margins - np.where(doubtful, self._log_copies[positions, int(n_loci > 1)], 0)

    def has_first_locus(self) -> bool:
        """Whether any candidate passes alone."""
        best = np.argsort(self._log_p_alone, kind="stable")[:CONTENDERS]
        return bool((self._margins(best, self._log_p_alone[best], 1, first_only=True) <= 0).any())

    def _add(self, loci: list[int]) -> list[int]:
        """Add the candidate with the smallest p-value of those that pass, for as long as any does."""
        while (tests := self._model.test_others(loci)) is not None:
            best = tests.ranking(CONTENDERS)
            passing = best[self._margins(best, tests.log_p[best], len(loci) + 1, first_only=True) <= 0]
            if not len(passing):
                break
            loci = sorted([*loci, int(passing[0])])
        return loci

    def _drop(self, loci: list[int]) -> list[int]:
        """Drop the locus that fails by most, for as long as any fails."""
        while len(loci) > 1:
            margins = self._margins(np.array(loci), self._model.test_jointly(loci).log_p, len(loci))
            if margins.max() <= 0:
                break
            loci = [locus for locus in loci if locus != loci[margins.argmax()]]
        return loci

    def loci(self) -> list[int]:
        """Add and drop in turn, until nothing is dropped or a set recurs."""
        loci: list[int] = []
        seen = []
        while loci not in seen:
            seen.append(loci)
            if (loci := self._drop(added := self._add(loci))) == added:
                break
        return loci

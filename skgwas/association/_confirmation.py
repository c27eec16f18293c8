"""The stepwise mixed-model test that decides which candidates are reported."""

import numpy as np

from skgwas.association._redundancy import MOST_COPIES, effective_copies
from skgwas.mixed_model import COLLINEAR, Design, MarkerTests, Whitening, independent_rows, regress_each

_CONTENDERS = 16  # two passes over the genotypes serve this many


class CandidateModel:
    """Tests of a few candidate markers given each other. Loci are positions in `columns`."""

    def __init__(self, design: Design, y: np.ndarray, columns: np.ndarray) -> None:
        self._design, self._columns, self._null = design, columns, design.whitening
        self._log_copies = np.full((len(columns), 2), np.nan)
        self._markers = self._null.rotate(design.matrix.centred(columns))
        self._y = self._null.rotate(y - y[0])
        self._fits: dict[frozenset[int], Whitening] = {frozenset(): self._null}

    def _given(self, loci: list[int]) -> Whitening:
        """The null model with `loci` as covariates, its variance ratio estimated again."""
        if frozenset(loci) not in self._fits:
            self._fits[frozenset(loci)] = self._null.refitted(self._y, self._markers[loci])
        return self._fits[frozenset(loci)]

    def background_whitening(self, loci: list[int]) -> Whitening:
        """The null model's fixed effects, with the variance ratio that is left after `loci`."""
        return Whitening(self._null.spectrum, self._null.rotated_fixed, self._given(loci).ratio)

    def test_others(self, loci: list[int]) -> MarkerTests | None:
        """Each candidate's test given `loci`, or None if nothing is left to explain."""
        whitening = self._given(loci)
        if whitening.dof < 3 or whitening.explains(self._y):
            return None
        rows = whitening.reduce(self._markers)
        squares = np.square(rows).sum(axis=1)
        squares[squares <= COLLINEAR * np.square(self._markers * whitening.scales).sum(axis=1)] = 0
        residuals, back = whitening.reduce(self._y), whitening.rotate_back
        return regress_each(
            rows @ residuals, squares, back(residuals), whitening.dof, lambda at: back(rows[at]), whitening.spectrum
        )

    def test_jointly(self, loci: list[int]) -> MarkerTests:
        """The joint GLS effects of `loci`, and each one's test given the others."""
        whitening = self.background_whitening(loci)
        whitened = whitening.rotate_back(whitening.reduce(np.vstack([self._markers[loci], self._y])))
        rows, y = whitened[:-1], whitened[-1]
        duals = np.linalg.pinv(rows).T  # each points along what its marker adds to the others
        beta = duals @ y
        residuals, dof = y - beta @ rows, whitening.dof - len(loci) + 1
        tests = []
        for dual, effect in zip(duals, beta, strict=True):
            square = 1 / np.square(dual).sum(keepdims=True)
            own = square * dual
            tests.append(
                regress_each(
                    effect * square, square, residuals + effect * own, dof, own[None].__getitem__, whitening.spectrum
                )
            )
        return MarkerTests.concatenate(tests)

    def independent(self, loci: list[int]) -> list[int]:
        """`loci` less those that follow from earlier ones, and few enough to leave a residual."""
        keep = independent_rows(self._null.reduce(self._markers[loci]))
        return [locus for locus, kept in zip(loci, keep, strict=True) if kept][: self._null.dof - 2]

    def _margins(self, positions: np.ndarray, log_p: np.ndarray, level: float, n_loci: int) -> np.ndarray:
        """How far each log p-value lies above its marker's threshold. LD is looked at only where it could decide."""
        margins = log_p - np.log(level * n_loci)
        doubtful = (margins > 0) & (margins <= np.log(MOST_COPIES))
        if len(new := positions[doubtful & np.isnan(self._log_copies[positions, 0])]):
            self._log_copies[new] = np.log(effective_copies(self._design, self._columns[new], level))
        return margins - np.where(doubtful, self._log_copies[positions, int(n_loci > 1)], 0)

    def _next_locus(self, loci: list[int], level: float) -> list[int]:
        """The candidate with the smallest p-value of those that pass, if any does."""
        tests = self.test_others(loci)
        if tests is None:
            return []
        best = tests.ranking(_CONTENDERS)
        if len(best) and tests.log_p[best[0]] > np.log(level * (len(loci) + 1)):
            best = best[self._margins(best, tests.log_p[best], level, len(loci) + 1) <= 0]
        return best[:1].tolist()

    def confirm(self, level: float) -> list[int]:
        """Add and drop loci until each passes `level` times their number, times its effective copies."""
        loci: list[int] = []
        seen = set()
        while frozenset(loci) not in seen and (entrant := self._next_locus(loci, level)):
            seen.add(frozenset(loci))
            loci = loci + entrant
            while len(loci) > 1:
                margins = self._margins(np.array(loci), self.test_jointly(loci).log_p, level, len(loci))
                if margins.max() <= 0:
                    break
                loci.pop(int(margins.argmax()))
        return sorted(loci)

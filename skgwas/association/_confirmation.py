"""The stepwise mixed-model test that decides which candidates are reported."""

import numpy as np

from skgwas.mixed_model import COLLINEAR, Design, MarkerTests, Whitening, independent_rows, regress_each


class CandidateModel:
    """Tests of a few candidate markers given each other. Loci are positions in `columns`."""

    def __init__(self, design: Design, y: np.ndarray, columns: np.ndarray) -> None:
        self._null = design.whitening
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
        return regress_each(rows @ residuals, squares, back(residuals), whitening.dof, lambda at: back(rows[at]))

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
            tests.append(regress_each(effect * square, square, residuals + effect * own, dof, own[None].__getitem__))
        return MarkerTests.concatenate(tests)

    def independent(self, loci: list[int]) -> list[int]:
        """`loci` less those that follow from earlier ones, and few enough to leave a residual."""
        keep = independent_rows(self._null.reduce(self._markers[loci]))
        return [locus for locus, kept in zip(loci, keep, strict=True) if kept][: self._null.dof - 2]

    def confirm(self, level: float) -> list[int]:
        """Add and drop loci until each passes `level` times their number."""
        loci: list[int] = []
        seen = set()
        while frozenset(loci) not in seen:
            seen.add(frozenset(loci))
            tests = self.test_others(loci)
            best = [] if tests is None else tests.ranking(1).tolist()
            if tests is None or not best or tests.log_p[best[0]] > np.log(level * (len(loci) + 1)):
                break
            loci = loci + best
            while len(loci) > 1:
                log_p = self.test_jointly(loci).log_p
                if log_p.max() <= np.log(level * len(loci)):
                    break
                loci.pop(int(log_p.argmax()))
        return sorted(loci)

"""Mixed-model tests of a few candidate markers, given each other."""

from functools import partial

import numpy as np

from skgwas.mixed_model import (
    COLLINEAR,
    Design,
    MarkerTests,
    Tail,
    Whitening,
    independent_rows,
    is_two_valued,
    logistic_null,
    regress_each,
    saddlepoint_tail,
)


class CandidateModel:
    """Tests of a few candidate markers given each other. Loci are positions in `columns`."""

    def __init__(self, design: Design, y: np.ndarray, columns: np.ndarray) -> None:
        self.design, self.columns, self._null, self._trait = design, columns, design.whitening, y
        self._markers = self._null.rotate(design.matrix.centred(columns))
        self._y = self._null.rotate(y - y[0])
        self._fits: dict[frozenset[int], Whitening] = {frozenset(): self._null}
        self._joint_tests: dict[tuple[int, ...], MarkerTests] = {}

    def _given(self, loci: list[int]) -> Whitening:
        """The null model with `loci` as covariates, its variance ratio estimated again."""
        if frozenset(loci) not in self._fits:
            self._fits[frozenset(loci)] = self._null.refitted(self._y, self._markers[loci])
        return self._fits[frozenset(loci)]

    def background_whitening(self, loci: list[int]) -> Whitening:
        """The null model's fixed effects, with the variance ratio that is left after `loci`."""
        return Whitening(self._null.spectrum, self._null.rotated_fixed, self._given(loci).ratio)

    def _tail(self, given: list[int], tested: np.ndarray, residuals: np.ndarray, rows: np.ndarray) -> Tail | None:
        """For the candidates `tested`, whose `rows` and null `residuals` are whitened within the eigenbasis."""
        back, centred = self._null.rotate_back, self.design.matrix.centred
        if not is_two_valued(self._trait):
            return saddlepoint_tail(back(residuals), lambda at: back(rows[at]), self._null.spectrum)
        null = logistic_null(self.design, self._trait)
        null = null.given(centred(self.columns[given])) if given else null
        return lambda at: null.score_tests(centred(self.columns[tested[at]]))

    def test_others(self, loci: list[int]) -> MarkerTests | None:
        """Each candidate's test given `loci`, or None if nothing is left to explain."""
        whitening = self._given(loci)
        if whitening.dof < 3 or whitening.explains(self._y):
            return None
        rows, residuals = whitening.reduce(self._markers), whitening.reduce(self._y)
        squares = np.einsum("ij,ij->i", rows, rows)
        squares[squares <= COLLINEAR * (np.square(self._markers) @ whitening.scales**2)] = 0
        tests = regress_each(rows @ residuals, squares, residuals @ residuals, whitening.dof)
        return tests.with_tail(partial(self._tail, loci, np.arange(len(rows)), residuals, rows), len(residuals))

    def _joint_fit(self, loci: list[int]) -> tuple[MarkerTests, np.ndarray, np.ndarray]:
        """The t tests, what each locus's marker adds to the others, and the residuals without that locus."""
        whitening = self.background_whitening(loci)
        rows, y = whitening.reduce(self._markers[loci]), whitening.reduce(self._y)
        duals = np.linalg.pinv(rows).T
        beta, squares = duals @ y, 1 / np.square(duals).sum(axis=1)
        own = squares[:, None] * duals
        residuals = y - beta @ rows + beta[:, None] * own
        tests = regress_each(beta * squares, squares, np.square(residuals).sum(axis=1), whitening.dof - len(loci) + 1)
        return tests, own, residuals

    def estimate_jointly(self, loci: list[int]) -> MarkerTests:
        """The joint GLS effects of `loci`, with plain t tests."""
        return self._joint_fit(loci)[0]

    def test_jointly(self, loci: list[int]) -> MarkerTests:
        """The joint GLS effects of `loci`, and each one's test given the others."""
        if tuple(loci) not in self._joint_tests:
            (tests, own, residuals), parts = self._joint_fit(loci), []
            for number, locus in enumerate(loci):
                others, at = loci[:number] + loci[number + 1 :], np.array([number])
                tail = partial(self._tail, others, np.array([locus]), residuals[number], own[at])
                parts.append(tests[at].with_tail(tail, len(self._y)))
            self._joint_tests[tuple(loci)] = MarkerTests.concatenate(parts)
        return self._joint_tests[tuple(loci)]

    def independent(self, loci: list[int]) -> list[int]:
        """`loci` less those that follow from earlier ones, and few enough to leave a residual."""
        keep = independent_rows(self._null.reduce(self._markers[loci]))
        return [locus for locus, kept in zip(loci, keep, strict=True) if kept][: self._null.dof - 2]

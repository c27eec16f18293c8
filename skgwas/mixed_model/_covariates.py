"""Turning a table of covariates into columns of full rank."""

import warnings

import numpy as np
import pandas as pd

from skgwas.genotypes import examples

COLLINEAR = 1e-10
_NO_MEANS = pd.Series(dtype=float)


def independent_rows(rows: np.ndarray) -> np.ndarray:
    """A mask of the rows that are not combinations of earlier ones."""
    basis, keep = np.zeros((0, rows.shape[1])), np.zeros(len(rows), dtype=bool)
    for number, row in enumerate(rows):
        rest = row - (basis @ row) @ basis
        rest -= (basis @ rest) @ basis
        if rest @ rest > COLLINEAR * (row @ row):
            basis, keep[number] = np.vstack([basis, rest / np.linalg.norm(rest)]), True
    return keep


class CovariateCoder:
    """Learns the levels of text covariates and which columns are redundant, from the training samples."""

    def __init__(self, table: pd.DataFrame | None) -> None:
        self.levels = {
            name: None if pd.api.types.is_numeric_dtype(column) else sorted(column.astype(str).unique())
            for name, column in ({} if table is None else table).items()
        }
        self.means = _NO_MEANS
        if self.levels:
            coded = self._code(table)
            varies = (coded.max() > coded.min()).to_numpy()
            keep = independent_rows((coded - coded.mean()).to_numpy().T * varies[:, None])
            self.means = coded.mean()[keep]
            if not keep.all():
                redundant = examples(coded.columns[~keep], 10)
                warnings.warn(f"Dropped covariates that are constant or follow from others: {redundant}.", stacklevel=2)

    def _code(self, table: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, levels in self.levels.items():
            if levels is None:
                columns[name] = table[name].to_numpy(np.float64)
                continue
            text = table[name].astype(str).to_numpy()
            if (unseen := ~np.isin(text, levels)).any():
                new = examples(np.unique(text[unseen]))
                warnings.warn(f"Levels of {name!r} not seen in training take the average effect: {new}.", stacklevel=2)
            for level in levels[1:] or levels:
                columns[f"{name}[{level}]"] = np.where(unseen, np.nan, text == level)
        return pd.DataFrame(columns)

    def centred(self, table: pd.DataFrame | None, n_samples: int) -> np.ndarray:
        """One row per coded covariate, less its training mean."""
        given = [] if table is None else list(table.columns)
        if set(given) != set(self.levels):
            raise ValueError(
                f"The model was fitted with the covariates {list(self.levels)}, but X carries {given}. "
                "Use X.with_covariates(frame) for fitting and predicting alike."
            )
        if table is None or self.means.empty:
            return np.zeros((0, n_samples))
        return (self._code(table)[self.means.index] - self.means).fillna(0).to_numpy().T

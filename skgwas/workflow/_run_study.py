"""`skgwas run`, from Python."""

import warnings
from contextlib import nullcontext
from typing import Any

import pandas as pd

from skgwas.workflow._analysis import Output
from skgwas.workflow._genes import AnnotationFiles
from skgwas.workflow._gwas import GwasSettings, run_gwas
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._messages import Listener, current_listener, listening
from skgwas.workflow._options import require_known, take
from skgwas.workflow._study import load_study
from skgwas.workflow._trial import Layout


class _Caller(Listener):
    """Warnings still reach a Python program in the way that it has set."""

    def __init__(self) -> None:
        self._show_warning = warnings.showwarning

    def warn(self, message: str) -> None:
        self._show_warning(message, UserWarning, "run_study", 0)


def run_study(genotypes: Any, phenotypes: Any, out: Any, **options: Any) -> dict[str, pd.DataFrame]:
    """Find the loci of each trait, and write the tables, figures, record and report that `skgwas run` writes.

    Parameters
    ----------
    genotypes : path or Genotypes
    phenotypes : path, or DataFrame or Series indexed by sample ID
    out : path
        The folder for the results.
    **options
        Those of `skgwas run`, with underscores for dashes: `trait`, `covariate`, `method`, `fdr`, `genes`,
        `no_plots` and so on. One that can be repeated takes a list, and `covariates` and `kinship` also take a
        DataFrame. In place of `--threads` and `--scheduler`, use threadpoolctl and `joblib.parallel_config`.

    Returns
    -------
    dict of DataFrame
        The loci of each trait that was analysed now, indexed by column number in the genotypes.

    Raises
    ------
    ValueError
        If a trait fails, once the others are finished and written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skgwas import run_study
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 2000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> with TemporaryDirectory() as folder:
    ...     loci = run_study(X, y.rename("height"), folder, no_plots=True)
    >>> len(loci["height"])
    1
    """
    require_known(options, Inputs, Layout, GwasSettings, AnnotationFiles, Output)
    options |= {"genotypes": genotypes, "phenotypes": phenotypes, "out": out}
    settings, files, output = take(GwasSettings, options), take(AnnotationFiles, options), take(Output, options)
    with nullcontext() if current_listener() else listening(_Caller()):
        study = load_study(take(Inputs, options), layout=take(Layout, options), interaction=settings.interaction)
        return run_gwas(study, settings, output, files)

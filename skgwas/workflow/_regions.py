"""What `skgwas regions` does for each trait."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skgwas import plot
from skgwas._text_type import TEXT
from skgwas.association import marker_table
from skgwas.genotypes import Genotypes, examples
from skgwas.io import read_genes, write_table
from skgwas.regions import (
    RARE_BELOW,
    RARE_TEST,
    SKAT,
    FunctionalSCADRegressor,
    PCLogistic,
    PLSLogistic,
    RegionScan,
    base_pairs,
)
from skgwas.workflow._analysis import Analysis, Output, TraitJob
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._messages import note
from skgwas.workflow._phenotypes import numeric_trait
from skgwas.workflow._study import load_study
from skgwas.workflow._traits import for_each_trait

_N_DETAILED, _N_PRINTED, _N_RESAMPLES = 3, 20, 500
FILES = (
    "regions.tsv",
    "effects.tsv",
    "regions.png",
    *(f"region{rank + 1}_{figure}.png" for rank in range(_N_DETAILED) for figure in ("effects", "ld")),
)
_ESTIMATORS = {"functional": FunctionalSCADRegressor(alleles="minor"), "pc": PCLogistic(), "pls": PLSLogistic()}
_TESTS = {FunctionalSCADRegressor: "functional", PCLogistic: "PC-LR", PLSLogistic: "PLS-LR"}
_SHOWN = {"region": str, "n_markers": str, "df": str, "p_value": "{:.2e}".format, "p_adjusted": "{:.2e}".format}


@dataclass(frozen=True)
class RegionSettings:
    window: str | None = None
    blocks: bool = False
    genes: Path | None = None
    flank: int = 0
    method: str | None = None
    case: str | None = None
    unrelated: bool = False
    pcs: int = 0
    maf: float | None = None
    beta_weights: Any = None
    max_maf: float | None = None

    def __post_init__(self) -> None:
        if self.maf is None:
            object.__setattr__(self, "maf", RARE_BELOW if self.method in _ESTIMATORS else 0.0)
        if (self.beta_weights or self.max_maf) and self.method in (None, *_ESTIMATORS):
            raise ValueError("--beta-weights and --max-maf go with --method skat-o, skat or burden.")

    def estimator(self) -> Any:
        if self.method is None or self.method in _ESTIMATORS:
            return self.method and _ESTIMATORS[self.method]
        given = {"method": self.method, "weights": self.beta_weights, "max_maf": self.max_maf}
        return SKAT().set_params(**{name: value for name, value in given.items() if value})

    def regions(self) -> Any:
        """The argument of `RegionScan`."""
        if (self.window is not None) + self.blocks + (self.genes is not None) > 1:
            raise ValueError("Choose one of --window, --blocks and --genes.")
        if self.flank and self.genes is None:
            raise ValueError("--flank goes with --genes FILE.")
        if self.genes is not None:
            return read_genes(self.genes)
        if self.window is None:
            return "blocks" if self.blocks else 100
        if self.window.isdecimal() and int(self.window):
            return int(self.window)
        if not base_pairs(self.window):
            raise ValueError(f"--window is a number of markers or a length such as 100kb, not {self.window!r}.")
        return self.window

    def describe(self) -> str:
        structure = "Samples were taken as unrelated" if self.unrelated else "A mixed model allowed for kinship"
        return (
            "Each region was tested as a whole: on B-splines along its markers (functional), on its principal "
            "components (PC-LR), on its partial least squares components (PLS-LR), or by its weighted burden of minor "
            "alleles, SKAT or their best mixture (SKAT-O), as given for each trait. Where two tests are given, the "
            "second is for a region's rare markers, and Sidak's rule joins them. "
            f"{structure}. Quantitative traits were tested on their ranks if they were not normal, and those with "
            "two values by logistic regression. P-values were adjusted for the number of regions by Bonferroni's rule. "
            "The bootstrap "
            "intervals of PC-LR and PLS-LR allow for structure through principal components only, and are not tests."
        )


def _labelled_trait(case: str | None, trait: pd.Series) -> pd.Series:
    """Numbers or, for a trait with two values, its own labels as categories with the cases' last."""
    given = trait.dropna()
    if case is None or pd.api.types.is_numeric_dtype(trait):
        keys = numeric_trait(trait).dropna()
    else:
        keys = given.astype(TEXT).str.lower()
    if keys.nunique() != 2:
        return numeric_trait(trait)
    text = given.map("{:.15g}".format) if pd.api.types.is_numeric_dtype(trait) else given.astype(TEXT)
    labels = text.groupby(keys.to_numpy()).first()
    if case is not None:
        is_case = (labels.str.lower() == case.strip().lower()) | (labels.index == pd.to_numeric(case, errors="coerce"))
        if not is_case.any():
            raise ValueError(f"--case {case} is not one of the trait's values, {examples(labels)}.")
        labels = labels[::-1] if is_case.iloc[0] else labels
    return keys.map(labels).astype(pd.CategoricalDtype(labels.tolist())).rename(trait.name)


def _draw_variants(effects: pd.DataFrame, case: Any, title: str, ax: Any = None) -> Any:
    ax = plot.coefficient_intervals(effects.assign(case=case), title, ax)
    if case is None:
        ax.set_ylabel("Effect per allele")
    return ax


def _describe_region(scan: RegionScan, job: TraitJob, number: int, rank: int, heading: str) -> pd.DataFrame:
    """Fit one region, draw it, and return its markers' effects."""
    X, y = scan.region_data(job.X, job.y.to_numpy(), number)
    model, row = clone(scan.estimator_), scan.results_.loc[number]
    if isinstance(model, SKAT) or row[["p_burden", "p_skat"]].min() <= row["p_value"]:  # its signal is in rare markers
        effects = (model if isinstance(model, SKAT) else RARE_TEST).marker_effects(X, y)
        effects = marker_table(X, np.arange(X.shape[1])).join(effects)
        draw = partial(_draw_variants, effects, scan.case_) if job.plots else None
    elif isinstance(model, FunctionalSCADRegressor):
        effects = marker_table(X, np.arange(X.shape[1])).assign(beta=model.fit(X, y).coef_)
        draw = partial(plot.effect_curve, model) if job.plots else None
    else:
        effects = model.bootstrap(X, y, _N_RESAMPLES).assign(case=scan.case_)
        draw = partial(plot.coefficient_intervals, effects) if job.plots else None
    if draw is not None:
        title = f"{heading}\n{row['region']}, " + ("significant" if row["significant"] else "not significant")
        plot.save_figure(job.folder / f"region{rank}_effects.png", partial(draw, title), (7, 4))
        plot.save_figure(job.folder / f"region{rank}_ld.png", partial(plot.ld_heatmap, Genotypes(X), title), (7, 4.6))
    effects.insert(0, "region", row["region"])
    return effects if scan.case_ is None else effects.assign(case=scan.case_)


def _summary(heading: str, results: pd.DataFrame, significant: pd.DataFrame) -> str:
    text = f"{heading}: {len(significant) or 'none'} of {results['p_value'].count():,} regions "
    text += f"{'are' if len(significant) > 1 else 'is'} significant genome-wide"
    text += "".join(f"; {count:,} skipped: {reason}" for reason, count in results["skipped"].value_counts().items())
    if significant.empty:
        return text + "."
    more = f"\n... and {len(significant) - _N_PRINTED:,} more" if len(significant) > _N_PRINTED else ""
    return f"{text}\n{significant[list(_SHOWN)].head(_N_PRINTED).to_string(index=False, formatters=_SHOWN)}{more}"


def _analyse(settings: RegionSettings, regions: Any, job: TraitJob) -> tuple[pd.DataFrame, str]:
    case = job.y.cat.categories[1] if isinstance(job.y.dtype, pd.CategoricalDtype) else None
    if case is None and settings.method in ("pc", "pls"):
        raise ValueError(f"--method {settings.method} needs a trait with two values, not {job.y.nunique():,}.")
    terms = job.terms(None if settings.unrelated else "vanraden")
    if settings.method in _ESTIMATORS and (n_rare := np.sum(job.panel.failures == "rare allele")):
        note(f"{job.name}: {n_rare:,} rare markers are not tested. Without --method and --maf, SKAT-O tests them")
    job.on_stage("testing regions")
    scan = RegionScan(settings.estimator(), regions, settings.flank, n_pcs=settings.pcs, case=case, random=terms)
    results = scan.fit(job.X, job.y.to_numpy()).results_
    ranked = results.dropna(subset="p_value").sort_values("neg_log_10_p_value", ascending=False, kind="stable")
    if ranked.empty:
        reasons = ", ".join(results["skipped"].unique()) or "the markers form no haplotype block"
        raise ValueError(f"No region could be tested: {reasons}.")
    significant = ranked[ranked["significant"]]
    heading = job.name if scan.case_ is None else f"{job.name} (case: {scan.case_})"
    test = _TESTS.get(type(scan.estimator_)) or str(settings.method).replace("skat-o", "SKAT-O").replace("skat", "SKAT")
    test += " and SKAT-O" if settings.method is None and results["p_skat"].notna().any() else ""
    job.facts.update(Test=test, Regions=f"{len(ranked):,}", Significant=f"{len(significant):,}")
    if scan.case_ is not None:
        job.facts.update(Case=str(scan.case_))

    job.on_stage("fitting the best regions")
    write_table(pd.concat([ranked, results.drop(ranked.index)]), job.folder / "regions.tsv")
    best = ranked.index[: min(max(len(significant), 1), _N_DETAILED)]
    effects = [_describe_region(scan, job, number, rank, heading) for rank, number in enumerate(best, 1)]
    write_table(pd.concat(effects), job.folder / "effects.tsv")
    if job.plots:
        draw = partial(plot.region_manhattan, results, scan.threshold_, heading)
        plot.save_figure(job.folder / "regions.png", draw, (10, 3.6))
    return results, _summary(heading, results, significant)


def run_regions(inputs: Inputs, settings: RegionSettings, output: Output) -> dict[str, pd.DataFrame]:
    """Each trait's table of regions."""
    if settings.unrelated and inputs.kinship is not None:
        raise ValueError("Choose one of --unrelated and --kinship.")
    regions, study = settings.regions(), load_study(inputs)
    if isinstance(regions, str) and (study.genotypes.markers["chromosome"] == "0").all():
        raise ValueError(
            f"{inputs.name('genotypes')} does not place its markers. Pass --map, or a --window in markers."
        )
    analyse, prepare = partial(_analyse, settings, regions), partial(_labelled_trait, settings.case)
    analysis = Analysis(analyse, FILES, settings.maf or 0.0, prepare, settings.describe(), {"regions.tsv": 10})
    return for_each_trait(study, analysis, output, "regions", settings)

"""What `skgwas run` does for each trait."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from skgwas import plot
from skgwas.association import METHODS, marker_table
from skgwas.cli._study import Study, numeric_trait
from skgwas.cli._traits import Analysis, Output, Panel, TraitJob, for_each_trait
from skgwas.io import write_table
from skgwas.mixed_model import TRANSFORMS, attach_background, design_of

FILES = ("loci.tsv", "candidates.tsv", "markers.tsv", "manhattan.png", "qq.png")
_SHOWN = {
    "marker": str,
    "chromosome": str,
    "position": str,
    "effect_allele": str,
    "effect_allele_frequency": "{:.3f}".format,
    "beta": "{:.4g}".format,
    "p_value": "{:.2e}".format,
    "variance_explained": "{:.1%}".format,
}


@dataclass(frozen=True)
class GwasSettings:
    method: str = "ilsbl"
    significance: str = "confirm"
    transform: str | None = None
    pcs: int = 0
    maf: float = 0.01


def _every_marker(scan: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """The scan with a row, and a reason, for each marker that was filtered out too."""
    if len(panel.kept) == len(panel.failures):
        return scan
    table = marker_table(panel.unfiltered)
    tests = scan.drop(columns=table.columns).set_axis(panel.kept).reindex(table.index)
    reasons = panel.failures.categories.union(scan["skipped"].cat.categories, sort=False)
    skipped = tests["skipped"].cat.set_categories(reasons).fillna(pd.Series(panel.failures.set_categories(reasons)))
    return pd.concat([table, tests.assign(skipped=skipped)], axis=1)


def _summary(name: str, loci: pd.DataFrame, heritability: float) -> str:
    heading = name if np.isnan(heritability) else f"{name} (heritability {heritability:.2f})"
    if loci.empty:
        return f"{heading}: no locus is significant genome-wide."
    table = loci[list(_SHOWN)].to_string(index=False, formatters=_SHOWN)
    return f"{heading}: {len(loci)} {'locus' if len(loci) == 1 else 'loci'}\n{table}"


def _analyse(settings: GwasSettings, job: TraitJob) -> tuple[pd.DataFrame, str]:
    method, y = METHODS[settings.method], job.y.to_numpy(np.float64)
    if settings.transform is not None:
        y = TRANSFORMS[settings.transform](y)
    job.on_stage("kinship")
    X = attach_background(job.panel.X, y, method.kinship if job.kinship is None else job.kinship, settings.pcs)
    findings = method.find_loci(X, y, settings.significance, job.on_stage)

    job.on_stage("writing")
    write_table(findings.loci, job.folder / "loci.tsv")
    write_table(findings.candidates, job.folder / "candidates.tsv")
    write_table(_every_marker(findings.scan, job.panel), job.folder / "markers.tsv")
    if job.plots:
        manhattan = partial(plot.manhattan, findings.scan, findings.loci, findings.threshold, job.name)
        plot.save_figure(job.folder / "manhattan.png", manhattan, (10, 3.6))
        plot.save_figure(job.folder / "qq.png", partial(plot.qq, findings.scan, job.name), (4.2, 4.2))
    loci = findings.loci.set_axis(job.panel.kept[findings.loci.index])
    return loci, _summary(job.name, loci, design_of(X).background.heritability)


def run_gwas(study: Study, settings: GwasSettings, output: Output) -> dict[str, pd.DataFrame]:
    """Each trait's loci, indexed by column number in the study's genotypes."""
    return for_each_trait(study, Analysis(partial(_analyse, settings), FILES, settings.maf, numeric_trait), output)

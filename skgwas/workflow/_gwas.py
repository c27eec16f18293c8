"""What `skgwas run` does for each trait."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skgwas import annotation, io
from skgwas._kernels import blocks
from skgwas._stats import TRANSFORMS
from skgwas.association import (
    METHODS,
    Findings,
    Rule,
    default_kinship,
    find_joint_loci,
    find_loci,
    inflation_factor,
    scan_table,
)
from skgwas.genotypes import Genotypes
from skgwas.io import write_table
from skgwas.mixed_model import Formula, MarkerTests, Table, heritability, variance_components
from skgwas.workflow._analysis import Analysis, Output, Panel, TraitJob
from skgwas.workflow._genes import GENE_FILES, Annotation, AnnotationFiles
from skgwas.workflow._gwas_report import FIGURE_FILES, TABLES, draw_overview, draw_trait, methods_text
from skgwas.workflow._messages import note
from skgwas.workflow._null_report import NULL_FILES, write_null_model, write_outliers
from skgwas.workflow._options import require_choice
from skgwas.workflow._phenotypes import numeric_trait
from skgwas.workflow._study import Study
from skgwas.workflow._traits import for_each_trait
from skgwas.workflow._trial import Trial
from skgwas.workflow._trial_report import COVARIANCE_FILES, EFFECT_FILES, TRIAL_TABLES, write_covariances, write_effects

_GENES_NAMED = 3
_MARKERS_AT_ONCE = 2**18
_SSF = "summary_statistics.tsv"
FILES = (
    "loci.tsv",
    "suggestive.tsv",
    "credible_sets.tsv",
    "candidates.tsv",
    "markers.tsv",
    _SSF,
    *NULL_FILES,
    *FIGURE_FILES,
    *GENE_FILES,
)
_SHOWN = {
    "region": str,
    "marker": str,
    "chromosome": str,
    "position": str,
    "effect_allele": str,
    "effect_allele_frequency": "{:.3f}".format,
    "beta": "{:.4g}".format,
    "dominance": "{:.4g}".format,
    "common_effect": "{:.4g}".format,
    **dict.fromkeys(["p_value", "p_common", "p_interaction", "p_typical"], "{:.2e}".format),
    "mode": str,
    "variance_explained": "{:.1%}".format,
    "locus_probability": "{:.2f}".format,
}


@dataclass(frozen=True)
class GwasSettings:
    method: str = "ilsbl"
    significance: str = Rule.significance
    transform: str = "auto"
    pcs: int = 0
    maf: float = 0.01
    ssf: bool = False
    fdr: float = 0.05
    leave_chromosome_out: bool = False
    dominance: bool = False
    interaction: str | None = None
    solver: str = "auto"

    def __post_init__(self) -> None:
        require_choice("method", self.method, [*METHODS, "ensemble"])
        require_choice("transform", self.transform, ["auto", "none", *TRANSFORMS])

    @property
    def rule(self) -> Rule:
        effects = "genotypic" if self.dominance else "additive", self.interaction
        return Rule(self.fdr, self.significance, self.transform == "auto", self.leave_chromosome_out, *effects)


def _every_marker(tests: MarkerTests, panel: Panel) -> Iterator[pd.DataFrame]:
    """The scan in parts, with a row and a reason for each marker that was filtered out too."""
    for cut in blocks(len(panel.failures), _MARKERS_AT_ONCE):
        kept = np.arange(*np.searchsorted(panel.kept, [cut.start, cut.stop]))
        part = tests[kept].spread(panel.kept[kept] - cut.start, cut.stop - cut.start)
        table, failures = scan_table(panel.unfiltered[:, cut], part), panel.failures[cut]
        reasons = failures.categories.union(table["skipped"].cat.categories, sort=False)
        codes = np.where(failures.codes < 0, table["skipped"].cat.set_categories(reasons).cat.codes, failures.codes)
        yield table.assign(skipped=pd.Categorical.from_codes(codes, reasons))


def _summary(job: TraitJob, loci: pd.DataFrame, ranked: bool) -> str:
    name, share = job.name, job.facts["Heritability"]
    remarks = [f"heritability {share}"] * bool(share) + ["tested on ranks"] * ranked
    heading = f"{name} ({', '.join(remarks)})" if remarks else name
    if loci.empty:
        return f"{heading}: no locus is significant genome-wide. The best signals are in suggestive.tsv."
    shown = loci[[name for name in (*_SHOWN, "nearest_gene") if name in loci]]
    table = shown.to_string(index=False, formatters=_SHOWN, na_rep="")
    counted, n_regions = f"{len(loci)} {'locus' if len(loci) == 1 else 'loci'}", loci["region"].nunique()
    return f"{heading}: {counted} in {n_regions} region{'s' * (n_regions > 1)}\n{table}"


def _fit_trait(settings: GwasSettings, job: TraitJob, tested: Genotypes | None) -> tuple[Findings, str]:
    """With what to say of any outliers."""
    X, y = job.X, job.y.to_numpy(np.float64)
    y = TRANSFORMS[settings.transform](y) if settings.transform in TRANSFORMS else y
    formula = Formula.of(None, job.terms(default_kinship(settings.method, X)), settings.pcs, settings.solver)
    method = METHODS[settings.method]
    findings = find_loci(X, y, formula, method, settings.rule, job.on_stage, job.n_alike, tested)

    job.on_stage("writing")
    null, treatment = findings.null, findings.null.treatment
    assert treatment is not None
    tested_on = "ranks" if treatment.ranked or settings.transform == "rank" else "values"
    job.facts["Tested on"] = tested_on if null.family.has_noise_variance else "log odds"
    job.facts["Heritability"] = "" if np.isnan(share := heritability(null)) else f"{share:.2f}"
    if reason := null.background.formula.reason:
        job.facts["Solver"] = null.solver
        note(f"{job.name}: the solver is {reason}")
    if null.polygenic is not None:
        n_populations = len(null.background.fixed) - 1 - len(null.background.coder.means)
        note(f"{job.name}: {n_populations} principal components are covariates")
        note(f"{job.name}: the tests allow for an inflation of {null.inflation:.3f} by close relatives")
    if settings.interaction is not None:
        write_effects(job, "level", findings.loci)
    return findings, write_null_model(job, variance_components(null), treatment)


def _fit_trial(settings: GwasSettings, trial: Trial, job: TraitJob) -> tuple[Findings, str]:
    values, weights = trial.of(job.X.samples)
    if (transform := TRANSFORMS.get(settings.transform)) is not None:
        cells, present = values.to_numpy(copy=True), values.notna().to_numpy()
        # Environments share one scale, or a common effect would mean nothing.
        for part in [present] if trial.kind == "environment" else present & np.eye(len(cells.T), dtype=bool)[:, None]:
            cells[part] = transform(cells[part])
        values = pd.DataFrame(cells, values.index, values.columns)
    job.on_stage("scanning")
    table, formula = Table.of(job.X, values, weights), Formula.of(None, job.terms(), settings.pcs, settings.solver)
    findings, model = find_joint_loci(job.X, table, formula, settings.rule, settings.method != "scan")

    job.on_stage("writing")
    write_covariances(job, trial.kind, model.even.describe())
    write_effects(job, trial.kind, findings.loci)
    if model.fit is not model.even:
        note(f"{job.name} is noisier in some samples than in others, and its tests allow for that")
    return findings, write_outliers(job, trial.cells(values.index, model.outliers))


def _analyse(
    settings: GwasSettings, genes: Annotation | None, trials: dict[str, Trial], others: Genotypes | None, job: TraitJob
) -> tuple[pd.DataFrame, str]:
    if others is not None:
        tested = Panel.filter(others[others.samples.get_indexer(job.X.samples)], settings.maf)
        (findings, outliers), job = _fit_trait(settings, job, tested.X), replace(job, panel=tested)
        job.facts["Markers"] = f"{len(tested.kept):,}"
    else:
        findings, outliers = _fit_trial(settings, trials[job.name], job) if trials else _fit_trait(settings, job, None)
    X, loci, ranked = job.X, findings.loci, bool(findings.null.treatment and findings.null.treatment.ranked)
    job.facts["Inflation factor"] = f"{inflation_factor(np.exp(findings.tests.log_p)):.2f}"
    job.facts.update(Regions=str(loci["region"].nunique()), Loci=str(len(loci)))
    scan = scan_table(X, findings.tests) if genes is not None or settings.ssf or job.plots else None
    if genes is not None:
        labels = annotation.gene_labels(genes.write(job, loci, scan))
        loci = loci.assign(nearest_gene=labels[~labels.index.duplicated()].reindex(loci.index))
        nearest = labels.groupby(level=0).head(_GENES_NAMED).groupby(level=0).agg(", ".join)
        job.facts["Nearest genes"] = "; ".join(nearest.reindex(loci.sort_values("p_value").index).dropna())
    write_table(loci, job.folder / "loci.tsv")
    write_table(findings.suggestive, job.folder / "suggestive.tsv")
    write_table(findings.credible_sets, job.folder / "credible_sets.tsv")
    write_table(findings.candidates, job.folder / "candidates.tsv")
    write_table(_every_marker(findings.tests, job.panel), job.folder / "markers.tsv")
    if settings.ssf:
        io.write_summary_statistics(scan, job.folder / _SSF, X.matrix.statistics.n_called, genes and genes.genes)
    if job.plots:
        job.on_stage("plotting")
        table, window = (None, AnnotationFiles.window) if genes is None else (genes.genes, genes.window)
        draw_trait(job, scan, loci, findings.threshold, table, window)
    return loci.set_axis(job.panel.kept[loci.index]), _summary(job, loci, ranked) + outliers


def _require_unused(given: dict[str, Any], reason: str) -> None:
    if unusable := [option for option, value in given.items() if value]:
        raise ValueError(f"{reason}, so it cannot use {unusable[0]}.")


def _require_suited_options(settings: GwasSettings, study: Study) -> None:
    several = {"--dominance": settings.dominance, "--interaction": settings.interaction}
    testing = {"--test": study.tested is not None}
    if settings.ssf:
        _require_unused(several | {study.layout.option: study.trials}, "--ssf has room for one effect of each marker")
    if settings.method == "ensemble":
        _require_unused(several | testing, "--method ensemble ranks markers without testing them")
    if study.trials:
        given = {
            f"--method {settings.method}": settings.method not in ("ilsbl", "scan"),
            "--interaction": settings.interaction,
        }
        given |= {
            "--significance paper": settings.significance == "paper",
            "--leave-chromosome-out": settings.leave_chromosome_out,
        }
        _require_unused(given | testing, f"{study.layout.option} has tests and a stepwise rule of its own")


def _ensemble(settings: GwasSettings, files: AnnotationFiles) -> Analysis:
    from skgwas.workflow._ensemble import ensemble_analysis

    given = {"--genes": files.genes, "--ssf": settings.ssf, "--significance": settings.significance == "paper"}
    given |= {"--fdr": settings.fdr != GwasSettings.fdr, "--leave-chromosome-out": settings.leave_chromosome_out}
    _require_unused(given, "--method ensemble ranks markers without testing them")
    analysis = ensemble_analysis(settings.pcs, settings.maf)
    if settings.transform not in TRANSFORMS:
        return analysis
    return replace(analysis, run=partial(_run_transformed, analysis, settings.transform))


def _run_transformed(analysis: Analysis, transform: str, job: TraitJob) -> tuple[Any, str]:
    y = pd.Series(TRANSFORMS[transform](job.y.to_numpy(np.float64)), job.y.index, name=job.y.name)
    return analysis.run(replace(job, y=y))


def run_gwas(
    study: Study, settings: GwasSettings, output: Output, files: AnnotationFiles | None = None, command: str = "run"
) -> dict[str, pd.DataFrame]:
    """Each trait's loci, indexed by column number among the markers tested."""
    files, markers = files or AnnotationFiles(), (study.genotypes if study.tested is None else study.tested).markers
    _require_suited_options(settings, study)
    if settings.method == "ensemble":
        return for_each_trait(study, _ensemble(settings, files), output, command, settings, files)
    if settings.method == "scan" and settings.significance == "paper":
        raise ValueError("--method scan always uses Bonferroni's threshold, so it cannot use --significance.")
    if settings.ssf:
        io.placed_markers(markers)  # raises before any trait has cost time
    settings.rule.require_suits(METHODS[settings.method])
    genes = Annotation.load(files, markers)
    methods = methods_text(settings, study) + ("" if genes is None else genes.methods)
    run, overview = partial(_analyse, settings, genes, study.trials, study.tested), partial(draw_overview, markers)
    more = (*EFFECT_FILES, *COVARIANCE_FILES) if study.trials else EFFECT_FILES if settings.interaction else ()
    tables = {"loci.tsv": TABLES["loci.tsv"], **TRIAL_TABLES, **TABLES}
    analysis = Analysis(run, (*FILES, *more), settings.maf, numeric_trait, methods, tables, overview)
    return for_each_trait(study, analysis, output, command, settings, files)

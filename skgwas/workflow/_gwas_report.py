"""The figures and the words that `skgwas run` contributes to the report."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skgwas import plot
from skgwas._text_type import TEXT
from skgwas.association import default_kinship
from skgwas.mixed_model import LEAST_FOR_COHORT
from skgwas.workflow._analysis import TraitJob
from skgwas.workflow._study import Study

if TYPE_CHECKING:
    from skgwas.workflow._gwas import GwasSettings

_LOCI_DRAWN, _TRAITS_DRAWN = 5, 60
_MARKERS_IN_VIEW = 10
FIGURE_FILES = (
    "manhattan.png",
    "qq.png",
    "distribution.png",
    *(f"locus{rank}_{kind}.png" for rank in range(1, _LOCI_DRAWN + 1) for kind in ("region", "effect")),
)
TABLES = {"loci.tsv": 100, "genes.tsv": 200, "credible_sets.tsv": 10, "enrichment.tsv": 10, "suggestive.tsv": 5}
_METHODS = {
    "ilsbl": "ILSBL, in which the lasso screens the markers and sparse Bayesian learning estimates their effects",
    "embbi": "emBBI, in which screened markers are fitted by BayesB through expectation-maximisation",
    "fastmremma": "FASTmrEMMA, in which markers that pass a scan are fitted together by empirical Bayes",
}
_RULES = {
    "posterior": (
        "With the scan's best markers they entered a Bayesian model of any number of loci beside the polygenic term, "
        "which was sampled by Gibbs's method. Loci were reported by their posterior odds, at bars that give a trait "
        "with no locus a chance of about {fdr:g} of getting one. Each one's p-value is that of its mixed-model test, "
        "given the others."
    ),
    "confirm": (
        "Loci were confirmed stepwise: each one's mixed-model test, given the others, passed {fdr:g} times the "
        "number of loci over the number of markers, times the number of markers that LD makes share its test, "
        "and after the first locus times a factor between 0.5 and 2 that rises with the marker's evidence alone."
    ),
    "paper": "Loci were reported by the method's published rule, which promises no error rate.",
}
_KINSHIPS = {"vanraden": "VanRaden's kinship", "ibs": "a kinship by identity by state"}
_SCAN = "Each marker was tested alone, and those that passed Bonferroni's threshold at {fdr:g} were thinned by LD."
_RANKS = (
    " A trait whose residuals were not normal was tested with its outliers clipped or on its normal scores, with "
    "effects in its own units."
)
_TAILS = (
    "Where the noise was uneven, each sample got a variance of its own. A two-valued trait was analysed by a logistic "
    "mixed model, so its effects are log odds ratios. Small p-values came from a saddlepoint approximation wherever "
    "the residuals were not normal."
)
_STEPWISE = (
    "Loci were confirmed stepwise by score tests given the others: the better of a test of all a marker's effects and "
    "of one for a typical additive locus, allowing for that choice, at bars that give a trait with no locus a chance "
    "of about {fdr:g} of getting one."
)
_ITERATIVE = (
    " Where a trait's solver is iterative, REML was stochastic and the candidates were the scan's best markers."
    " Where its notes name a mixture fit, the polygenic term was a score from all the markers but those on the"
    " chromosome under test, with the principal components that tell populations apart as covariates."
)
_DOMINANCE = " Additive and dominance effects were tested together, with a dominance kinship in the background."
_INTERACTION = (
    " Each marker's effect could change with {name}, as could the polygenic term and the noise: p_value is the test of "
    "any effect, p_common of one that does not change, and p_interaction of the change."
)
_TRIAL = (
    " All {kind}s were analysed together, with unstructured genetic and residual covariances between them and fixed "
    "effects of their own: p_value is the test of any effect, p_common of one that is the same in all, and "
    "p_interaction of their difference.{clipped} Where the noise was uneven each sample got a variance of its own, and "
    "small p-values came from a saddlepoint approximation."
)
_TRANSFORMS = {"rank": " was turned into normal scores and", "boxcox": " was Box-Cox transformed and"}


def methods_text(settings: "GwasSettings", study: Study) -> str:
    fixed = [
        "an intercept",
        *([] if study.covariates is None else map(str, study.covariates.columns.difference(study.random, sort=False))),
    ]
    fixed += [f"{settings.pcs} principal components"] if settings.pcs else []
    kinship = (
        _KINSHIPS[default_kinship(settings.method, study.genotypes)]
        if study.kinship is None
        else "the supplied kinship"
    )
    search = _SCAN
    if settings.method != "scan" and (study.trials or settings.rule.has_several_effects):
        search = _STEPWISE
    elif settings.method != "scan":
        search = f"Candidates came from {_METHODS[settings.method]}. {_RULES[settings.significance]}"
    search = search.format(fdr=settings.fdr)
    search += " Each chromosome was left out of the kinship for its own tests." * settings.leave_chromosome_out
    kinship += "".join(f" and a random effect of {name}" for name in study.random)
    weighted = " Samples were weighted by their precision." * (study.weights is not None)
    transformed = _TRANSFORMS.get(settings.transform, "")
    search += _DOMINANCE * settings.dominance + _INTERACTION.format(name=settings.interaction) * bool(
        settings.interaction
    )
    if study.trials:
        clipped = " Values over five robust standard deviations out were clipped." * settings.rule.auto_rank
        search += _TRIAL.format(kind="trait" if study.layout.joint else "environment", clipped=clipped)
    else:
        search += f"{_RANKS * (settings.rule.auto_rank and not settings.interaction)} {_TAILS}"
    search += " The markers tested were those of other files than the model's." * (study.tested is not None)
    is_large = settings.solver == "auto" and len(study.genotypes) >= LEAST_FOR_COHORT
    search += _ITERATIVE * (is_large or settings.solver == "iterative")
    return (
        f"Each trait{transformed} was analysed in the samples that have it and every covariate, "
        f"with the markers whose minor allele frequency there is {settings.maf:g} or more. Missing calls took the "
        f"marker's mean. The model had a polygenic term with {kinship}, whose variance was estimated by REML, and as "
        f"fixed effects {', '.join(fixed)}.{weighted} {search} "
        "Effects are per copy of the effect allele. A locus's 95% "
        "credible set holds the likeliest of the markers in LD with it, given the other loci; its proxies have an "
        "r\u00b2 of 0.8 or more with it; and its interval spans both. Loci whose stretches of LD overlap form a region."
    )


def _view(scan: pd.DataFrame, locus: pd.Series, window: int) -> int:
    """How far to look on each side of a locus to see its interval, its genes and some other markers."""
    distances = (scan["position"][scan["chromosome"] == locus["chromosome"]] - locus["position"]).abs()
    reach = max(locus["position"] - locus["interval_start"], locus["interval_end"] - locus["position"])
    return int(1.2 * max(reach, 3 * window, distances.nsmallest(_MARKERS_IN_VIEW).max()))


def draw_trait(
    job: TraitJob, scan: pd.DataFrame, loci: pd.DataFrame, threshold: float, genes: pd.DataFrame | None, window: int
) -> None:
    X, save = job.panel.X, partial(plot.save_figure, palette=True)
    save(job.folder / "manhattan.png", partial(plot.manhattan, scan, loci, threshold, job.name), (10, 3.6))
    save(job.folder / "qq.png", partial(plot.qq, scan, job.name), (4.2, 4.2))
    save(job.folder / "distribution.png", partial(plot.trait_distribution, job.y, None), (4.2, 4.2))
    for rank, (column, locus) in enumerate(loci.nlargest(_LOCI_DRAWN, "neg_log_10_p_value").iterrows(), 1):
        # The dots are single-marker tests, in which a locus that others mask looks weak.
        title = f"{job.name}: the locus is reported at p = {locus['p_value']:.1e}" if len(loci) > 1 else job.name
        region = partial(plot.regional, X, scan, column, genes, _view(scan, locus, window), title)
        save(job.folder / f"locus{rank}_region.png", region, (7.5, 4.2))
        if X.matrix.dosage_range is not None:
            effect = partial(plot.genotype_effects, X, job.y, column, None)
            save(job.folder / f"locus{rank}_effect.png", effect, (4.2, 4.2))


def _strongest(folders: dict[str, Path], file: str, limit: int) -> dict[str, pd.DataFrame]:
    """The tables that have rows, of at most `limit` traits: those with the smallest p-values."""
    text = dict.fromkeys(["chromosome", "term", "name"], TEXT)
    tables = {
        name: pd.read_csv(folder / file, sep="\t", dtype=text, keep_default_na=False, na_values={"name": "NA"})
        for name, folder in folders.items()
        if (folder / file).exists()
    }
    best = pd.Series({name: table["p_value"].min() for name, table in tables.items() if len(table)}, dtype=np.float64)
    return {name: tables[name] for name in best.index[best.rank(method="first") <= limit]}


def draw_overview(markers: pd.DataFrame, folders: dict[str, Path], target: Path) -> None:
    """Every trait's loci along the genome, and the gene sets near them."""
    if len(folders) > 1 and (loci := _strongest(folders, "loci.tsv", 5 * _TRAITS_DRAWN)):
        draw = partial(plot.multi_manhattan, loci, None, markers, f"Loci of {len(loci)} of {len(folders)} traits")
        plot.save_figure(target / "loci.png", draw, (10, max(1.2 + 0.17 * len(loci), 3.6)), palette=True)
    sets = _strongest(folders, "enrichment.tsv", _TRAITS_DRAWN)
    if len(sets) > 1 or any(table["p_adjusted"].min() <= 0.05 for table in sets.values()):
        draw = partial(plot.enrichment_heatmap, sets, 25, "Gene sets near the loci")
        plot.save_figure(target / "sets_of_genes.png", draw, (plot.heatmap_size(25, len(sets))[0], 5.5))

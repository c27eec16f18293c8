"""What `skgwas predict` does for each trait."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import skgwas
from skgwas import plot, scoring
from skgwas.association import marker_table
from skgwas.covariance import Dominance, Factor, term_for
from skgwas.genotypes import Genotypes, has_calls, is_among
from skgwas.io import write_table
from skgwas.mixed_model import MixedPredictor
from skgwas.workflow._analysis import Analysis, Output, TraitJob
from skgwas.workflow._cross_validation import HeldOut, cross_validate, expected_values
from skgwas.workflow._folder import require_absent, trait_folders
from skgwas.workflow._messages import note
from skgwas.workflow._phenotypes import numeric_trait
from skgwas.workflow._predict_trial import trial_analysis
from skgwas.workflow._study import Study
from skgwas.workflow._targets import covariates_model, targets
from skgwas.workflow._traits import for_each_trait

FILES = ("accuracy.tsv", "variance_components.tsv", "predictions.tsv", "marker_effects.tsv", "accuracy.png")
_MIXED = ("loci-kernel", "gblup")
_WHOLE_GENOME = {
    "ridge": "EMRidge",
    "bayesa": "EMBayesA",
    "bayesb": "EMBayesB",
    "bayeslasso": "EMBayesLasso",
    "lasso": "PenalizedRegressor",
}


@dataclass(frozen=True)
class PredictSettings:
    model: str = "loci-kernel"
    folds: int = 5
    pcs: int = 0
    maf: float = 0.01
    groups: str | None = None
    save_model: str | None = None
    dominance: bool = False
    solver: str = "auto"

    def __post_init__(self) -> None:
        if self.dominance and self.model != "gblup":
            raise ValueError(
                "--dominance goes with --model gblup. The default model's kernel takes in dominance already."
            )


def _background(
    settings: PredictSettings, kinship: pd.DataFrame | str | None, random: tuple[str, ...]
) -> dict[str, Any]:
    terms = [
        term_for("vanraden" if kinship is None else kinship),
        *[Dominance()] * settings.dominance,
        *map(Factor, random),
    ]
    return {"random": terms, "n_pcs": settings.pcs, "solver": settings.solver}


def _make_model(
    settings: PredictSettings, kinship: pd.DataFrame | None, random: tuple[str, ...], is_two_valued: bool = False
) -> Any:
    background = _background(settings, kinship, random)
    if is_two_valued and settings.model in _MIXED:
        return skgwas.MixedModelClassifier(**background, large_effects=settings.model != "gblup")
    if settings.model == "loci-kernel":
        return skgwas.GenomicPredictor(skgwas.ILSBL(**background))
    if settings.model == "gblup":
        return skgwas.MixedModelRegressor(**background)
    if random:
        raise ValueError(f"--model {settings.model} cannot use --random. Give that column as a --covariate.")
    if kinship is not None or (settings.pcs and settings.model in _WHOLE_GENOME):
        raise ValueError(f"--model {settings.model} cannot use {'--pcs' if kinship is None else '--kinship'}.")
    if settings.model == "ensemble":
        return skgwas.EnsembleGWAS(cv=None, n_pcs=settings.pcs or None)
    if settings.model == "score":
        return skgwas.PolygenicScore(n_pcs=settings.pcs or None)
    return getattr(skgwas, _WHOLE_GENOME[settings.model])()


def _estimates(model: Any, X: Genotypes, with_reliability: bool) -> pd.DataFrame:
    columns = {"predicted": expected_values(model, X)}
    if is_classifier(model):
        columns["probability"] = model.predict_proba(X)[:, 1]
    has_errors = isinstance(model, MixedPredictor) and model._prediction_errors().serves(X)
    if has_errors:
        columns["breeding_value"], columns["standard_error"] = model.breeding_value(X, return_std=True)
    else:
        columns["breeding_value"] = model.breeding_value(X)
    if with_reliability and has_errors:
        columns["reliability"] = model.reliability(X)
    table = pd.DataFrame(columns, X.samples)
    if not (called := has_calls(X)).all():  # they would pass for average
        table.loc[~called] = np.nan
        note(f"{np.sum(~called):,} samples have no call at these markers, and get no prediction")
    return table


def _predictions(settings: PredictSettings, study: Study, job: TraitJob, model: Any, held_out: HeldOut) -> pd.DataFrame:
    observed, tables = numeric_trait(study.traits[job.name]).dropna(), []
    validated = pd.DataFrame({"held_out": held_out.predicted, "fold": pd.array(held_out.folds)}, job.y.index)
    for source, X in targets(study, job, not isinstance(model, skgwas.GenomicPredictor)):
        table = _estimates(model, X, settings.model == "gblup")
        table = table.assign(observed=observed[is_among(observed.index, table.index)].reindex(table.index))
        table = table.join(validated if source == "genotypes" else validated[:0])
        tables.append(table if study.new is None else table.assign(source=source))
    table = pd.concat(tables)
    leading = [name for name in ("observed", "predicted", "held_out", "reliability", "source") if name in table]
    return table[[*leading, *table.columns.drop(leading)]].rename_axis("sample").reset_index()


def _write_effects(settings: PredictSettings, job: TraitJob, model: Any) -> None:
    effects = getattr(model, "marker_effects_", getattr(model, "coef_", None))
    if effects is not None:
        columns = np.flatnonzero(effects := np.ravel(effects))
        write_table(marker_table(job.X, columns).assign(effect=effects[columns]), job.folder / "marker_effects.tsv")
    if settings.model in _MIXED:
        if isinstance(model, skgwas.GenomicPredictor) and model.gwas_.solver_ == "iterative":
            model = model.gwas_
        elif not hasattr(model, "variance_components_"):  # a kernel's variance is not the additive one
            model = skgwas.MixedModelRegressor(**_background(settings, job.kinship, job.random)).fit(job.X, job.y)
        write_table(model.variance_components_.reset_index(), job.folder / "variance_components.tsv")
        job.facts["Heritability"] = f"{model.heritability_:.2f}"


def _summary(job: TraitJob, accuracy: pd.DataFrame) -> str:
    pooled, names = accuracy.iloc[0], {"auc": "AUC", "r2": "R2"}
    job.facts.update({f"Held-out {label}": f"{pooled[name]:.3f}" for name, label in names.items() if name in pooled})
    job.facts["Correlation"] = f"{pooled['correlation']:.3f}"
    text = f"held-out AUC {pooled['auc']:.3f}, R2" if "auc" in pooled else "held-out R2"
    text += f" {pooled['r2']:.3f} and correlation {pooled['correlation']:.3f} over {len(accuracy) - 1} folds"
    if "total_r2" in pooled:
        name = "auc" if "auc" in pooled else "r2"
        both, alone = pooled[f"total_{name}"], pooled[f"covariates_{name}"]
        text += f", net of the covariates ({names[name]} {both:.3f} with them, and {alone:.3f} from them alone)"
    return text


def _save(model: Any, name: str, path: Path) -> None:
    skgwas.save_model(model, path, trait=name)
    kinds = {effect.kind for effect in scoring.read_description(path).effects}
    private = {"kernel": "training samples' genotypes", "by_sample": "samples' IDs and genetic values"}
    held = [text for kind, text in private.items() if kind in kinds]
    warning = (
        f". It holds the {' and '.join(held)}: to share a model, use --model gblup without --kinship" if held else ""
    )
    note(f"Saved the model of {name} as {path}{warning}")


def _analyse(
    settings: PredictSettings, study: Study, model_files: dict[str, Path], job: TraitJob
) -> tuple[pd.DataFrame, str]:
    is_two_valued = job.y.nunique() == 2
    if is_two_valued and job.weights is not None and settings.model in _MIXED:
        note(f"{job.name}: a logistic model cannot take weights, so the two values are fitted as numbers")
    model = _make_model(settings, job.kinship, job.random, is_two_valued and job.weights is None)
    held_out = cross_validate(model, covariates_model(model, job), job, settings.folds, study.groups)

    job.on_stage("predicting")
    model.fit(job.X, job.y)
    predictions, accuracy = _predictions(settings, study, job, model, held_out), held_out.accuracy()
    write_table(predictions, job.folder / "predictions.tsv")
    write_table(accuracy, job.folder / "accuracy.tsv")
    text = f"{job.name}: {_summary(job, accuracy)}; predicted {predictions['predicted'].count():,} samples"
    _write_effects(settings, job, model)
    if job.plots:
        title = job.name if held_out.baseline is None else f"{job.name}, net of covariates"
        plot.save_figure(job.folder / "accuracy.png", partial(plot.accuracy, *held_out.net(), title), (4.2, 4.2))
    if job.name in model_files:
        _save(model, job.name, model_files[job.name])
    return predictions, text


def _model_files(pattern: str | None, traits: pd.Index, output: Output) -> dict[str, Path]:
    """Where each trait's model goes. Anything in the way stops the command before it has cost time."""
    if pattern is None:
        return {}
    if len(traits) > 1 and "{trait}" not in pattern:
        raise ValueError(
            f"--save-model names one file, but there are {len(traits):,} traits. Choose one with --trait, or put "
            "{trait} in the name, as in models/{trait}.skgwas."
        )
    folders = trait_folders(traits, Path())
    files = {name: Path(pattern.replace("{trait}", folders[name].name)).expanduser().absolute() for name in traits}
    for path in files.values():
        if not scoring.is_model_file(path):
            require_absent(path)
        elif not (output.overwrite or output.resume):
            raise FileExistsError(f"{path} already exists. Choose another --save-model, or pass --overwrite.")
        if path in (out := output.out.expanduser().absolute(), *out.parents, *(out / f for f in folders.values())):
            raise ValueError(f"--save-model needs the name of a file, but {path} is to be a folder of the results.")
    return files


def _trial_model(study: Study, settings: PredictSettings) -> Any:
    if settings.model not in _MIXED:
        raise ValueError(
            f"{study.layout.option} predicts by multi-trait GBLUP, so it cannot use --model {settings.model}."
        )
    if settings.save_model is not None:
        raise ValueError(
            f"A model of several columns cannot be saved, so {study.layout.option} cannot use --save-model."
        )
    kinship = "gaussian" if study.kinship is None and settings.model != "gblup" else study.kinship
    return skgwas.MixedModelRegressor(**_background(settings, kinship, study.random))


def run_prediction(study: Study, settings: PredictSettings, output: Output) -> dict[str, pd.DataFrame]:
    if study.trials:
        analysis = trial_analysis(study, _trial_model(study, settings), settings.folds, settings.maf)
        return for_each_trait(study, analysis, output, "predict", settings)
    model = _make_model(settings, study.kinship, study.random)
    model_files = _model_files(settings.save_model, study.traits.columns, output)
    is_two_valued = study.traits.nunique() == 2
    if settings.model == "loci-kernel" and (study.kinship is not None or settings.pcs) and not is_two_valued.all():
        note("This model uses --kinship and --pcs only to find its loci. --model gblup predicts with them.")
    others = (
        ", or by MixedModelClassifier if it has two values," if is_two_valued.any() and settings.model in _MIXED else ""
    )
    kept = "identical genotypes" if settings.groups is None else f"each {settings.groups} and identical genotypes"
    methods = (
        f"Each trait was predicted by {type(model).__name__} (--model {settings.model}){others} from the markers with "
        f"a minor allele frequency of at least {settings.maf:g}. Accuracy is from cross-validation over up to "
        f"{settings.folds} random folds that keep {kept} together, with every step that sees the trait repeated inside "
        "each fold. It is net of what any covariates predict by themselves."
    )
    run, tables = partial(_analyse, settings, study, model_files), {"accuracy.tsv": 11, "variance_components.tsv": 10}
    analysis = Analysis(run, FILES, settings.maf, numeric_trait, methods, tables)
    return for_each_trait(study, analysis, output, "predict", settings)

"""Loading the genotypes, traits and covariates that a command was given."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from skgwas import covariance, io
from skgwas.genotypes import (
    Genotypes,
    PackedMatrix,
    as_genotypes,
    detached,
    examples,
    has_calls,
    is_among,
    match_markers,
)
from skgwas.workflow._covariates import find_covariates, load_covariates
from skgwas.workflow._groups import load_groups
from skgwas.workflow._input_files import Stamps
from skgwas.workflow._inputs import Inputs, imputed_share, load_genotypes
from skgwas.workflow._options import require_columns
from skgwas.workflow._phenotypes import load_traits, trait_names
from skgwas.workflow._replicates import factor_names
from skgwas.workflow._trial import Layout, Trial, environment_trials, joint_trial, require_constant_covariates
from skgwas.workflow._weights import Weights, load_weights

logger = logging.getLogger(__name__)
_GENOTYPE_SUFFIXES = (".bed", ".bim", ".vcf", ".vcf.gz", ".bcf", ".pgen", ".bgen", ".hmp.txt", ".hmp.txt.gz")


@dataclass(frozen=True)
class Study:
    """`new` has further samples to predict, with the same markers. The covariates and the kinship cover them too.

    `faults` says why some of the traits cannot be read, and `stamps` how the files stood before they were.
    `random` names the covariates that are random effects, and `groups` has those to cross-validate by.
    With a `layout`, each of the `traits` stands for the table of its name among the `trials`.
    `tested` has the markers to test, if those are not the `genotypes`, which then give only the null model.
    """

    genotypes: Genotypes
    traits: pd.DataFrame
    covariates: pd.DataFrame | None = None
    kinship: pd.DataFrame | None = None
    new: Genotypes | None = None
    inputs: Inputs | None = None
    faults: dict[str, str] = field(default_factory=dict)
    stamps: Stamps = field(default_factory=Stamps)
    weights: Weights | None = None
    random: tuple[str, ...] = ()
    groups: pd.Series | None = None
    layout: Layout = field(default_factory=Layout)
    trials: dict[str, Trial] = field(default_factory=dict)
    tested: Genotypes | None = None


def _kinship(inputs: Inputs, samples: pd.Index) -> pd.DataFrame | None:
    if inputs.kinship is None:
        if inputs.repair_kinship:
            raise ValueError("--repair-kinship goes with --kinship FILE. The markers' own kinship needs no repair.")
        return None
    if isinstance(inputs.kinship, Path):
        matrix = io.read_kinship(inputs.kinship, samples)
    elif isinstance(inputs.kinship, pd.DataFrame):
        matrix = inputs.kinship.rename(index=str, columns=str)
    else:
        raise TypeError(f"kinship must be a path or a labelled DataFrame, not {type(inputs.kinship).__name__}.")
    ids = inputs.respelt(matrix.index, samples, "the kinship's rows")
    if not matrix.columns.equals(matrix.index):
        if len(matrix.columns) != len(ids) or not ids.is_unique or not is_among(matrix.index, matrix.columns).all():
            raise ValueError("The kinship needs the same sample IDs on its rows and its columns.")
        matrix = matrix[matrix.index]
    matrix, shared = matrix.set_axis(ids).set_axis(ids, axis=1), is_among(ids, samples)
    matrix = matrix if shared.all() else matrix.loc[shared, shared]
    message = "Read the kinship of %d samples from %s; %d genotyped samples are not in it, and are left out"
    logger.info(message, len(matrix), inputs.name("kinship"), len(samples) - len(matrix))
    return covariance.repair_kinship(matrix) if inputs.repair_kinship else matrix


def _new_genotypes(inputs: Inputs, genotypes: Genotypes) -> Genotypes | None:
    if inputs.new is None:
        return None
    new = load_genotypes(inputs.new, replace(inputs, map=None))
    ours, theirs = ("{} to {}".format(*X.matrix.dosage_range or (0, 2)) for X in (genotypes, new))
    if ours != theirs:
        raise ValueError(
            f"{inputs.new} is coded from {theirs}, but {inputs.name('genotypes')} from {ours}. Code them alike."
        )
    new = match_markers(new, genotypes.markers, None if inputs.same_alleles else genotypes.matrix.allele_frequency())
    logger.info("In the new samples, %s", imputed_share(new))
    return new


def _with_tested(inputs: Inputs, genotypes: Genotypes) -> tuple[Genotypes, Genotypes | None]:
    """The genotypes of the samples that the files of `--test` have too, and those files'."""
    if inputs.test is None:
        return genotypes, None
    tested = load_genotypes(inputs.test, replace(inputs, map=None))
    if len(twice := tested.samples[tested.samples.duplicated()]):
        raise ValueError(f"{inputs.test} has the same sample ID twice: {examples(twice)}.")
    if not (shared := is_among(genotypes.samples, tested.samples)).any():
        raise ValueError(
            f"{inputs.test} has none of the samples of {inputs.name('genotypes')}. Its IDs are like "
            f"{examples(tested.samples)}, and theirs like {examples(genotypes.samples)}."
        )
    if not shared.all():
        logger.info("%d samples are not in %s, and are left out", np.sum(~shared), inputs.test)
    return genotypes if shared.all() else genotypes[shared], tested


def _with_attached_covariates(inputs: Inputs, genotypes: Genotypes) -> Inputs:
    if inputs.covariates is not None or inputs.covariate:
        raise ValueError("The genotypes carry covariates already. Give the covariates in one way only.")
    return replace(inputs, covariates=genotypes.covariates)


def _among(samples: pd.Index, others: pd.Index) -> pd.Index:
    return samples[is_among(samples, others)]


def load_study(
    inputs: Inputs,
    predicts: bool = False,
    groups: str | None = None,
    layout: Layout | None = None,
    interaction: str | None = None,
) -> Study:
    """Only the cells of samples that are analysed can stop it. If it `predicts`, every sample's covariates are.

    The column `interaction` is a covariate, whether or not it is named as one.
    """
    layout, changing = layout or Layout(), () if interaction is None else (interaction,)
    if inputs.name("phenotypes").endswith(_GENOTYPE_SUFFIXES):
        raise ValueError(
            f"{inputs.name('phenotypes')} is not a table of traits. Give GENOTYPES first, and then PHENOTYPES."
        )
    for path in (inputs.phenotypes, inputs.covariates):
        if isinstance(path, Path):
            path.expanduser().stat()  # a mistyped name should not cost the reading of a large VCF
    genotypes, stamps = inputs.genotypes, Stamps.of(vars(inputs).values())
    if isinstance(genotypes, Path):
        genotypes = load_genotypes(genotypes, inputs)
        if isinstance(matrix := genotypes.matrix, PackedMatrix):
            matrix.packed = detached(matrix.packed)
    elif not (genotypes := as_genotypes(genotypes)).has_sample_ids:
        raise ValueError("The genotypes have no sample IDs to join the traits by. Use Genotypes(values, samples=ids).")
    elif genotypes.covariates is not None:
        inputs, genotypes = _with_attached_covariates(inputs, genotypes), genotypes.with_covariates(None)
    attached = None if genotypes.weights is None else Weights(pd.Series(genotypes.weights, genotypes.samples))
    if attached is not None and inputs.weights is not None:
        raise ValueError("The genotypes carry weights already. Give the weights in one way only.")
    genotypes = genotypes if attached is None else genotypes.with_weights(None)
    genotypes, tested = _with_tested(inputs, genotypes)
    samples, new = genotypes.samples, _new_genotypes(inputs, genotypes)
    everyone = samples if new is None else samples.union(new.samples, sort=False)
    families = None if (pedigree := genotypes.pedigree) is None or not samples.is_unique else pedigree["family"]

    named = [
        *inputs.covariate,
        *inputs.levelled,
        *changing,
        *([] if inputs.weights in (None, "none") else [inputs.weights]),
    ]
    spared = (
        [] if groups is None or groups in named else [groups]
    )  # neither a trait nor, unless it is named, a covariate
    needed = [*inputs.trait, *inputs.factor, *layout.environment, *(named if inputs.covariates is None else ())]
    phenotypes = inputs.table("phenotypes", everyone, families, needed)
    table = None if inputs.covariates is None else inputs.table("covariates", everyone, families, named)
    sources, factors = find_covariates(inputs, phenotypes, table), factor_names(inputs, phenotypes)
    sources |= find_covariates(replace(inputs, covariate=changing), phenotypes, table) if changing else {}
    sources = {name: source for name, source in sources.items() if name not in spared}
    require_columns(layout.environment, phenotypes.columns, "environment", phenotypes.name)
    if both := set(layout.environment) & {*inputs.trait, *factors, *sources}:
        raise ValueError(f"{min(both)!r} names the environments, so it cannot be a trait, a factor or a covariate too.")
    kinship, usable = _kinship(inputs, everyone), samples[has_calls(genotypes)]
    if len(usable) < len(samples):
        logger.info("%d samples have no calls, and are left out", len(samples) - len(usable))
    usable = usable if kinship is None else _among(usable, kinship.index)
    names = trait_names(inputs, phenotypes, [*factors, *sources, *named, *spared, *layout.environment], usable)
    if both := set(names) & set(factors):
        raise ValueError(f"{min(both)!r} cannot be both a trait and a factor.")

    measured = everyone if predicts else _among(usable, phenotypes.samples_with(names))
    if layout.environment:
        require_constant_covariates(sources, measured)
    covariates = load_covariates(inputs, sources, measured, inputs.levelled)
    usable = usable if covariates is None else _among(usable, covariates.dropna().index)
    if layout.environment:
        (trials, faults), weights = environment_trials(inputs, layout, phenotypes, names, factors, usable), attached
    else:
        traits, faults = load_traits(inputs, phenotypes, names, factors, usable)
        weights = load_weights(inputs, phenotypes, table, names, usable) if attached is None else attached
        trials = joint_trial(traits, faults, weights) if layout.joint else {}
    if trials:
        traits = pd.DataFrame({name: trial.means() for name, trial in trials.items()}, columns=[*trials, *faults])
        weights = weights if weights is not None and isinstance(weights.values, pd.Series) else None
    if kinship is not None:
        traits = traits[is_among(traits.index, kinship.index) | ~is_among(traits.index, samples)]
    tables = [phenotypes] if table is None else [table, phenotypes]
    grouping = None if groups is None else load_groups(groups, tables, families, usable)
    model = weights, inputs.random, grouping, layout, trials, tested
    return Study(genotypes, traits, covariates, kinship, new, inputs, faults, stamps, *model)

"""The arguments of `skgwas score`."""

from pathlib import Path
from typing import Any

import click

from skgwas import workflow
from skgwas.cli._options import (
    FILE,
    folder_options,
    genotype_options,
    genotypes_argument,
    table_options,
    threads_option,
)


@click.command()
@click.argument("model", type=FILE)
@genotypes_argument
@click.option("--covariates", metavar="FILE", type=FILE, help="A saved model's covariates.  [default: their averages]")
@click.option("--columns", metavar="I,J,K", help="The columns of a file of weights with the marker, allele and weight.")
@click.option("--frequencies", metavar="FILE", type=FILE, help="Allele frequencies for weights, as from plink --freq.")
@click.option(
    "--absent",
    type=click.Choice(["unknown", "other-allele"]),
    help="What the samples have at markers that GENOTYPES lacks. A VCF file may leave out reference calls.",
)
@click.option(
    "--min-found",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="The least share of the markers that GENOTYPES must have.  [default: 0.5]",
)
@click.option("--same-strand", is_flag=True, help="Never complement alleles, and keep A/T and C/G markers.")
@click.option("--same-alleles", is_flag=True, help="Where alleles are not named, GENOTYPES counts those of MODEL.")
@table_options
@genotype_options
@folder_options()
@threads_option
def score(out: Path, overwrite: bool, **options: Any) -> None:
    """Apply a saved model or published weights to any number of samples.

    MODEL is a file from --save-model, a scoring file of the PGS Catalog, or weights for PLINK's --score.
    Writes scores.tsv and absent_markers.tsv to DIR.
    """
    workflow.run_score(workflow.take(workflow.ScoreInputs, options), out, overwrite)

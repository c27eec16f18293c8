"""The arguments of `skgwas run` and `skgwas demo`."""

from typing import Any

import click

from skgwas import regions, workflow
from skgwas.cli._batch_options import batch_options
from skgwas.cli._options import (
    FILE,
    combined,
    input_options,
    layout_options,
    model_options,
    output_options,
    solver_option,
)

METHOD_NAMES = ["ilsbl", "embbi", "fastmremma", "scan", "ensemble"]


def _length(text: str) -> int:
    length = int(text) if str(text).isdecimal() else regions.base_pairs(text)
    if length is None or length > 10**9:
        raise ValueError(f"{text!r} is not a length such as 5000 or 10kb, of at most 1000Mb.")
    return length


# These fill `AnnotationFiles`.
_annotation_options = combined(
    click.option("--genes", metavar="FILE", type=FILE, help="A GFF3, GTF or BED file, or a table of genes."),
    click.option(
        "--window",
        metavar="LENGTH",
        type=_length,
        default=10_000,
        help="How far from a locus's interval a gene may lie.  [default: 10kb]",
    ),
    click.option("--gene-sets", metavar="FILE", type=FILE, help="A GAF or GMT file, or a table of genes and terms."),
    click.option("--ontology", metavar="FILE", type=FILE, help="An OBO file with the terms' names and parents."),
    click.option("--expression", metavar="FILE", type=FILE, help="A table of genes by tissues."),
)


@click.command()
@input_options
@layout_options
@click.option("--dominance", is_flag=True, help="Test additive and dominance effects together.")
@click.option("--interaction", metavar="NAME", help="A covariate, such as the sex, with which effects may change.")
@click.option("--method", type=click.Choice(METHOD_NAMES, case_sensitive=False), default="ilsbl", show_default=True)
@click.option(
    "--significance",
    type=click.Choice(["posterior", "confirm", "paper"]),
    default="posterior",
    show_default=True,
    help="'confirm' is a stepwise test. 'paper' applies the method's published rule, which promises no error rate.",
)
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The chance that a trait with no locus gets one.",
)
@click.option(
    "--leave-chromosome-out",
    is_flag=True,
    help="With --method scan, test each chromosome under the kinship of the others.",
)
@click.option(
    "--transform",
    type=click.Choice(["auto", "none", "rank", "boxcox"]),
    default="auto",
    show_default=True,
    help="'auto' tests a trait that is not normal on its ranks, with effects in its own units.",
)
@click.option(
    "--test",
    metavar="FILES",
    type=FILE,
    multiple=True,
    help="Test the markers of these files, such as 'imputed_chr*.bgen', under the model from GENOTYPES.",
)
@model_options
@solver_option
@_annotation_options
@click.option("--ssf", is_flag=True, help="Also write the scan in the GWAS Catalog's format, GWAS-SSF.")
@output_options()
@batch_options
def run(**options: Any) -> None:
    """Find the loci of each trait.

    Writes each trait's tables and figures to DIR/NAME, and one page for them all to DIR/report.html.
    """
    workflow.run_study(**options)


@click.command()
@output_options(default_out="skgwas-demo")
def demo(**options: Any) -> None:
    """Run a GWAS on a simulated panel, and say which planted loci it found."""
    workflow.run_demo(workflow.take(workflow.Output, options))

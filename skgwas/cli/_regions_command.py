"""The arguments of `skgwas regions`."""

from typing import Any

import click

from skgwas import workflow
from skgwas.cli._batch_options import batch_options
from skgwas.cli._options import FILE, input_options, output_options, pcs_option


@click.command()
@input_options
@click.option(
    "--window",
    metavar="SIZE",
    help="A number of markers, or a length such as 100kb.  [default: 100, without --blocks or --genes]",
)
@click.option("--blocks", is_flag=True, help="Test haplotype blocks.")
@click.option("--genes", metavar="FILE", type=FILE, help="Test the genes or intervals of a GFF3, GTF, BED or table.")
@click.option("--flank", metavar="BASES", type=click.IntRange(0, 10**9), default=0, help="Widen --genes on each side.")
@click.option(
    "--method",
    type=click.Choice(["functional", "pc", "pls", "skat-o", "skat", "burden"], case_sensitive=False),
    help="One test for all markers.  [default: functional, or pc for two values, with skat-o for the rare ones]",
)
@click.option(
    "--beta-weights",
    metavar="A B",
    type=click.FloatRange(0, min_open=True),
    nargs=2,
    help="With skat-o, skat or burden, the beta density that weights each frequency.  [default: 1 25]",
)
@click.option(
    "--max-maf",
    type=click.FloatRange(0, 0.5, min_open=True),
    help="With skat-o, skat or burden, the greatest minor allele frequency.",
)
@click.option("--case", metavar="LABEL", help="The value that marks the cases of a trait with two values.")
@click.option("--unrelated", is_flag=True, help="Leave the kinship out, for large samples of unrelated people.")
@pcs_option
@click.option(
    "--maf",
    type=click.FloatRange(0, 0.5),
    help="The least minor allele frequency.  [default: 0, or 0.01 with --method functional, pc or pls]",
)
@output_options()
@batch_options
def regions(**options: Any) -> None:
    """Test windows, genes or haplotype blocks against each trait.

    Writes regions.tsv, and the effects and figures of the best regions, to DIR/NAME.
    """
    from skgwas.workflow import Inputs, Output, RegionSettings, take

    workflow.run_regions(take(Inputs, options), take(RegionSettings, options), take(Output, options))

"""The arguments of `skgwas run` and `skgwas demo`."""

from typing import Any

import click

from skgwas.cli._options import input_options, model_options, output_options, take

METHOD_NAMES = ["ilsbl", "embbi", "fastmremma", "scan", "ensemble"]


@click.command()
@input_options
@click.option("--method", type=click.Choice(METHOD_NAMES, case_sensitive=False), default="ilsbl", show_default=True)
@click.option(
    "--significance",
    type=click.Choice(["confirm", "paper"]),
    default="confirm",
    show_default=True,
    help="'paper' applies the method's published rule, which holds no error rate.",
)
@click.option("--transform", type=click.Choice(["boxcox", "rank"]), help="Transform each trait first.")
@model_options
@output_options()
def run(**options: Any) -> None:
    """Find the loci of each trait.

    Writes loci.tsv, candidates.tsv, markers.tsv, manhattan.png and qq.png to DIR/NAME.
    """
    from skgwas.cli._gwas import GwasSettings, run_gwas
    from skgwas.cli._study import Inputs, load_study
    from skgwas.cli._traits import Output

    run_gwas(load_study(take(Inputs, options)), take(GwasSettings, options), take(Output, options))


@click.command()
@output_options(default_out="skgwas-demo")
def demo(**options: Any) -> None:
    """Run a GWAS on a simulated panel, and say which planted loci it found."""
    from skgwas.cli._demo import run_demo
    from skgwas.cli._traits import Output

    run_demo(take(Output, options))

"""The arguments of `skgwas predict`."""

from typing import Any

import click

from skgwas import workflow
from skgwas.cli._batch_options import batch_options
from skgwas.cli._options import FILE, input_options, layout_options, model_options, output_options, solver_option

MODEL_NAMES = ["loci-kernel", "gblup", "ridge", "bayesa", "bayesb", "bayeslasso", "lasso", "ensemble", "score"]


@click.command()
@input_options
@layout_options
@click.option("--new", metavar="GENOTYPES", type=FILE, help="More samples to predict, matched by marker and allele.")
@click.option("--same-alleles", is_flag=True, help="Where alleles are not named, --new counts those of GENOTYPES.")
@click.option(
    "--model",
    type=click.Choice(MODEL_NAMES, case_sensitive=False),
    default="loci-kernel",
    show_default=True,
    help="The default is confirmed loci on a Gaussian kernel. For breeding values, use gblup.",
)
@click.option("--dominance", is_flag=True, help="With --model gblup, add a dominance kinship.")
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="For cross-validation.")
@click.option(
    "--groups", metavar="NAME", help="A column, such as the family or the year, whose groups are held out whole."
)
@click.option(
    "--save-model", metavar="FILE", help="Keep the model for skgwas score. With several traits, put {trait} in FILE."
)
@model_options
@solver_option
@output_options()
@batch_options
def predict(**options: Any) -> None:
    """Predict each trait for every genotyped sample, and cross-validate the accuracy.

    Writes predictions.tsv, accuracy.tsv, marker_effects.tsv, variance_components.tsv and accuracy.png to DIR/NAME.
    """
    from skgwas.workflow import Inputs, Layout, Output, PredictSettings, take

    study = workflow.load_study(take(Inputs, options), True, options["groups"], take(Layout, options))
    workflow.run_prediction(study, take(PredictSettings, options), take(Output, options))

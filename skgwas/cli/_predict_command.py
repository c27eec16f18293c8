"""The arguments of `skgwas predict`."""

from typing import Any

import click

from skgwas.cli._batch_options import batch_options
from skgwas.cli._options import FILE, input_options, model_options, output_options, take

MODEL_NAMES = ["loci-kernel", "gblup", "ridge", "bayesa", "bayesb", "bayeslasso", "lasso", "ensemble", "score"]


@click.command()
@input_options
@click.option("--new", metavar="GENOTYPES", type=FILE, help="More samples to predict, matched by marker and allele.")
@click.option(
    "--model",
    type=click.Choice(MODEL_NAMES, case_sensitive=False),
    default="loci-kernel",
    show_default=True,
    help="The default is confirmed loci on a Gaussian kernel. For breeding values, use gblup.",
)
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="For cross-validation.")
@model_options
@output_options()
@batch_options
def predict(**options: Any) -> None:
    """Predict each trait for every genotyped sample, and cross-validate the accuracy.

    Writes predictions.tsv, accuracy.tsv and accuracy.png to DIR/NAME.
    """
    from skgwas.cli._predict import PredictSettings, run_prediction
    from skgwas.cli._study import Inputs, load_study
    from skgwas.cli._traits import Output

    run_prediction(load_study(take(Inputs, options)), take(PredictSettings, options), take(Output, options))

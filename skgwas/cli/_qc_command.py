"""The arguments of `skgwas qc`."""

from typing import Any

import click
from click.core import ParameterSource

from skgwas import workflow
from skgwas.cli._options import Decorator, genotype_options, genotypes_argument, output_options


def _limit(flag: str, field: str, text: str, most: float = 1, default: float | None = 0.0) -> Decorator:
    return click.option(flag, field, metavar="X", type=click.FloatRange(0, most), default=default, help=text)


@click.command()
@genotypes_argument
@_limit("--sample-call-rate", "min_sample_call_rate", "The least share of markers at which a sample has a call.")
@_limit("--heterozygosity", "max_heterozygosity", "A sample's greatest share of heterozygous calls.", default=None)
@_limit("--call-rate", "min_call_rate", "The least share of samples with a call at a marker.")
@_limit("--imputation-quality", "min_imputation_quality", "The least INFO, R2 or DR2.")
@_limit("--hwe", "min_hwe_p", "The least Hardy-Weinberg p-value. Not for inbred lines.")
@_limit("--maf", "min_maf", "The least minor allele frequency.", most=0.5)
@_limit("--king", "max_king", "The greatest KING kinship between two samples. Not for inbred lines.", 0.5, None)
@_limit("--prune", "max_r2", "The greatest squared correlation between two markers in a window.", default=None)
@click.option(
    "--window",
    metavar="N",
    type=click.IntRange(2),
    default=50,
    show_default=True,
    help="Markers in a window of --prune.",
)
@click.option(
    "--step", metavar="N", type=click.IntRange(1), default=5, show_default=True, help="Markers that it moves by."
)
@click.option(
    "--window-kb", metavar="KB", type=click.FloatRange(0, min_open=True), help="Its length, instead of --window."
)
@click.option(
    "--hard-call-threshold",
    metavar="X",
    type=click.FloatRange(0, 0.5),
    default=0.1,
    show_default=True,
    help="A dosage further than this from a whole number is written as missing.",
)
@genotype_options
@output_options()
def qc(**options: Any) -> None:
    """Describe genotypes, filter them and convert them to .bed.

    Writes genotypes.bed, .bim and .fam, summary.tsv, samples.tsv, markers.tsv and five plots to DIR.
    Each filter is off unless it is given, and they apply in the order listed.
    """
    from skgwas.feature_selection import QualityLimits
    from skgwas.workflow import Output, QcInputs, take

    for name in ("window", "step", "window_kb") if options["max_r2"] is None else ():
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --prune.")
    inputs, limits = take(QcInputs, options), take(QualityLimits, options)
    workflow.run_qc(inputs, limits, options["hard_call_threshold"], take(Output, options))

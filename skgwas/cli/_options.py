"""Arguments and options that several commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
FILE = click.Path(path_type=Path)


def combined(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _limit_threads(ctx: click.Context, _option: click.Parameter, threads: int | None) -> None:
    if threads is not None and "numpy" not in sys.modules:  # Apple's BLAS can be told only before it is loaded
        os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)
    from skgwas._kernels import cpu_limit, limit_threads, thread_count

    if threads is not None or cpu_limit() < (os.cpu_count() or 1):
        import pyarrow
        import scipy.linalg  # noqa: F401 (another BLAS can be limited only once it is loaded)

        ctx.with_resource(limit_threads(threads := threads or thread_count()))
        pyarrow.set_cpu_count(threads)


threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    callback=_limit_threads,
    is_eager=True,
    expose_value=False,
    help="How many threads to use.  [default: all that the job may use]",
)


def _one_name(_ctx: click.Context, _argument: click.Parameter, paths: tuple[Path, ...]) -> Path:
    from skgwas.io import as_pattern

    if not paths:  # a lone argument goes to whatever follows GENOTYPES
        raise click.UsageError("An argument is missing.")
    return as_pattern(paths)


# A shell turns chr*.bed into many arguments.
genotypes_argument = click.argument("genotypes", nargs=-1, metavar="GENOTYPES...", type=FILE, callback=_one_name)

genotype_options = combined(
    click.option("--map", metavar="FILE", type=FILE, help="Marker positions, for a table without them."),
    click.option(
        "--missing-call",
        metavar="CODE",
        multiple=True,
        help="A code for a missing call in a table; repeatable.",
    ),
    click.option("--calls", metavar="A,H,B", help="A table's calls, from no copy to every copy."),
    click.option("--markers-in", type=click.Choice(["rows", "columns"]), help="Where a table has its markers."),
    click.option(
        "--position-unit",
        type=click.Choice(["bp", "kb", "Mb", "cM"], case_sensitive=False),
        help="The unit of a table's or a map's positions.",
    ),
)

table_options = combined(
    click.option(
        "--missing",
        metavar="CODE",
        multiple=True,
        help="A code for a missing trait or covariate; repeatable. 'none' says that -9, 9999 and the like are values.",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if 1.250 can be read in two ways."
    ),
    click.option("--covariates-sheet", metavar="NAME", help="The sheet of --covariates."),
    click.option("--covariates-id-column", metavar="NAME", help="The column of --covariates with the sample IDs."),
    click.option(
        "--match-ids",
        type=click.Choice(["loose", "exact"]),
        help="Whether IDs that differ only in case, punctuation or zeros are the same sample.",
    ),
)

# These fill `Inputs`.
input_options = combined(
    genotypes_argument,
    click.argument("phenotypes", type=FILE),
    click.option(
        "--trait",
        metavar="NAME",
        multiple=True,
        help="A column to analyse; repeatable.  [default: all]",
    ),
    click.option("--covariates", metavar="FILE", type=FILE, help="A table of covariates."),
    click.option(
        "--covariate",
        metavar="NAME",
        multiple=True,
        help="A covariate from PHENOTYPES, or one to pick from --covariates; repeatable.",
    ),
    click.option(
        "--categorical",
        metavar="NAME",
        multiple=True,
        help="A covariate whose numbers are labels, such as sites 1 to 4; repeatable.",
    ),
    click.option(
        "--random",
        metavar="NAME",
        multiple=True,
        help="A column whose levels get random effects beside the kinship, such as the cage or the block; repeatable.",
    ),
    click.option(
        "--weights",
        metavar="NAME",
        help="A column with each sample's precision, or 'none'.  [default: with --replicates, its number of rows]",
    ),
    click.option("--kinship", metavar="FILE", type=FILE, help="A kinship to use instead of the markers'."),
    click.option("--repair-kinship", is_flag=True, help="Make --kinship symmetric, with no negative eigenvalue."),
    click.option(
        "--replicates",
        type=click.Choice(["mean", "adjust"]),
        help="What to do with several rows for one sample: average them, or fit their --factor first.",
    ),
    click.option(
        "--factor",
        metavar="NAME",
        multiple=True,
        help="A column such as the site or the year, for --replicates adjust; repeatable.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of PHENOTYPES, if it is a workbook: its name or number."),
    click.option("--id-column", metavar="NAME", help="The column of PHENOTYPES with the sample IDs."),
    table_options,
    genotype_options,
)

pcs_option = click.option(
    "--pcs", metavar="K", type=click.IntRange(min=0), default=0, help="Principal components to add as covariates."
)

# These fill `Layout`.
layout_options = combined(
    click.option(
        "--environment",
        metavar="NAME",
        multiple=True,
        help="The column with each plot's environment, to analyse them all at once; repeat it for a site and a year.",
    ),
    click.option("--joint", is_flag=True, help="Analyse the traits together, in one model."),
)

solver_option = click.option(
    "--solver",
    type=click.Choice(["auto", "spectral", "cholesky", "iterative"]),
    default="auto",
    show_default=True,
    help="'iterative' needs no matrix over the samples. 'auto' takes it for cohorts and very large panels.",
)

model_options = combined(
    pcs_option,
    click.option(
        "--maf",
        type=click.FloatRange(0, 0.5),
        default=0.01,
        show_default=True,
        help="The least minor allele frequency.",
    ),
)


def folder_options(default_out: str | None = None) -> Decorator:
    presence: dict[str, Any] = {"required": True} if default_out is None else {"default": default_out}
    folder = click.Path(file_okay=False, path_type=Path)
    return combined(
        click.option(
            "--out",
            metavar="DIR",
            type=folder,
            show_default=True,
            help="The folder for the results.",
            **presence,
        ),
        click.option("--overwrite", is_flag=True, help="Replace earlier results."),
    )


def output_options(default_out: str | None = None) -> Decorator:
    """These fill `Output`."""
    no_plots = click.option("--no-plots", is_flag=True, help="Write the tables only.")
    return combined(folder_options(default_out), no_plots, threads_option)

"""The options of a command that runs many traits."""

import click

from skgwas.cli._options import combined

# These fill `Output`.
batch_options = combined(
    click.option(
        "--jobs",
        metavar="N",
        type=click.IntRange(min=1),
        default=1,
        show_default=True,
        help="How many traits to analyse at once. They share the threads, and each needs its own memory.",
    ),
    click.option("--resume", is_flag=True, help="Finish an interrupted run, if its inputs and settings are unchanged."),
)

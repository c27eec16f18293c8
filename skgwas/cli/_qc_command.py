"""The arguments of `skgwas qc`."""

import click

qc = click.Command("qc", hidden=True)

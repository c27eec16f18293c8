"""The arguments of `skgwas regions`."""

import click

regions = click.Command("regions", hidden=True)

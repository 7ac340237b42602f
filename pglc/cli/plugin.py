"""`pglc plugin`."""

import click

from pglc.toolchain.plugin import plugin_library


@click.command()
@click.option(
    "--clang", metavar="COMMAND", help="The clang that will load it. [default: clang-22, else clang]"
)
def command(clang: str | None) -> None:
    """Print the path of the pass plugin, building it first if need be.

    \b
    clang-22 -O3 -fpass-plugin=$(pglc plugin) kernel.c $(pglc --libs)
    """
    click.echo(plugin_library(clang))

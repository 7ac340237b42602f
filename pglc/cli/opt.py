"""`pglc opt`."""

from typing import BinaryIO

import click

from pglc.driver.compile import deliver
from pglc.driver.opt import transform
from pglc.driver.request import parse
from pglc.report.remarks import requested


@click.command()
@click.argument("module", type=click.File("rb"))
@click.option("-o", "output", default="-", metavar="OUT", help="Bitcode if it ends in .bc. [default: stdout]")
@click.option("--target", default="hetero", type=click.Choice(["hetero", "cpu"]), show_default=True)
@click.option("-R", "remarks", multiple=True, metavar="pass[-missed]=pglc", help="Print remarks.")
def command(module: BinaryIO, output: str, target: str, remarks: tuple[str, ...]) -> None:
    """Give the loops of an LLVM module, text or bitcode, their regions.

    The best input is `clang -O2 -Xclang -disable-llvm-passes -emit-llvm`. Compile the output with
    optimisation, and link it with $(pglc --libs).
    """
    options = parse([f"--target={target}"]).options
    result = transform(module.read(), module.name, options, bitcode=output.endswith(".bc"))
    deliver(result.module, output)
    click.echo(requested([f"-R{flag}" for flag in remarks], result.remarks), err=True, nl=False)

"""`pglc rtl`."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("architecture")
@click.option("-o", "directory", required=True, type=Path, metavar="DIR", help="Where to write the files.")
@click.option("--library", type=Path, metavar="FILE", help="Also synthesise it to these Liberty cells.")
@click.option("--json", "as_json", is_flag=True, help="Print the results of synthesis as JSON.")
def command(architecture: str, directory: Path, library: Path | None, as_json: bool) -> None:
    """Write a CGRA as synthesisable Verilog, with a test bench.

    ARCHITECTURE is a description, or the preset scalar, vector, large or wide.
    """
    from pglc.driver.cgra.rtl import synthesise, write_rtl

    if as_json and not library:
        raise click.UsageError("--json needs --library")
    write_rtl(architecture, directory)
    if not library:
        return
    report = synthesise(architecture, library)
    if as_json:
        click.echo(json.dumps(report._asdict()))
        return
    click.echo(f"{report.area_mm2:.3g} mm2 in {report.library}, leaking {report.leakage_watts:.3g} W")
    for name, area in report.breakdown.items():
        click.echo(f"  {name:<14} {area:8.4f}")
    click.echo(f"at most {report.clock_mhz:.0f} MHz, which {report.slowest} sets")

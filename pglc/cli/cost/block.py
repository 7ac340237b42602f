"""`pglc cost block`."""

import json
import math
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import click

from pglc.costmodels.block import cpus
from pglc.costmodels.block.decoding import parse_hex
from pglc.costmodels.block.model import ALIAS_NOTE, UNIT, BlockModel
from pglc.costmodels.block.splitting import Located
from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.support.pool import cpu_count, process_pool

_TARGET = "--target=x86_64-unknown-linux-gnu"
_BLOCKS_PER_PROCESS = 2000
_MOST_PROCESSES = 8

_load = cache(BlockModel)  # so that forked workers find the model loaded


class Report(NamedTuple):
    """What to print for some of the blocks."""

    entries: list[str]
    diagnostics: str
    answered: bool


@click.command()
@click.argument("source", metavar="INPUT")
@click.argument("flags", nargs=-1, metavar="[-- CC FLAGS]")
@click.option("--cpu", default="native", show_default=True, help="haswell, ivybridge, skylake, znver4, ...")
@click.option("--model", default="bounds", show_default=True, help="bounds, lstm, or a trained model's file.")
@click.option(
    "--hex", "plain", is_flag=True, help="INPUT has a block in hex on each line. Print only cycles."
)
@click.option("--function", help="In an object file, look only at this function.")
@click.option(
    "--alias/--no-alias",
    default=None,
    help="Whether different registers hold one address.  [default: yes, but for loops and code with symbols]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    source: str,
    flags: tuple[str, ...],
    cpu: str,
    model: str,
    plain: bool,
    function: str | None,
    alias: bool | None,
    as_json: bool,
) -> None:
    """Predict the cycles per iteration of x86-64 basic blocks.

    INPUT is hex, a .hex file, AT&T or Intel assembly (with LLVM-MCA-BEGIN and -END markers, or whole),
    an object file, or a C loop as FILE.c:LINE. `-` is standard input.
    """
    predictor = _load(cpu, model)
    c_loop = None if plain else re.fullmatch(r"(.+\.[ci])(?::(\d+))?(?::\d+)?", source, re.DOTALL)
    if flags and not c_loop:
        raise click.UsageError(
            f"unexpected {flags[0]!r}: there is one INPUT, and only C takes compiler flags"
        )
    if c_loop and function is None:
        line = int(c_loop[2]) if c_loop[2] else None
        blocks = _c_blocks(Path(c_loop[1]), line, [f"-march={_march(cpu, predictor)}", *flags])
    elif c_loop:
        raise click.UsageError("--function is for object files: name a C loop as FILE.c:LINE")
    else:
        blocks = _read_blocks(source, plain, function)
    style = "json" if as_json else "plain" if plain else "text"
    reports = _reports(partial(_report, cpu, model, alias, style), blocks)
    notes = [f"pglc: note: {note}\n" for note in predictor.notes]
    click.echo("".join(notes + [report.diagnostics for report in reports]), err=True, nl=False)
    entries = [entry for report in reports for entry in report.entries]
    if as_json:
        click.echo(f'{{"cpu": {json.dumps(predictor.cpu)}, "blocks": [{", ".join(entries)}]}}')
    else:
        click.echo("".join(entries), nl=False)
    if blocks and not any(report.answered for report in reports):
        sys.exit(1)


def _reports(report: Callable[[Sequence[Located]], Report], blocks: Sequence[Located]) -> list[Report]:
    """A long input is shared between processes, since most of the time goes to Python."""
    processes = min(cpu_count(), len(blocks) // _BLOCKS_PER_PROCESS, _MOST_PROCESSES) or 1
    ends = (len(blocks) * at // processes for at in range(processes + 1))
    with process_pool(processes, forks=True) as mapped:
        return list(mapped(report, (blocks[start:end] for start, end in pairwise(ends))))


def _report(cpu: str, model: str, alias: bool | None, style: str, blocks: Sequence[Located]) -> Report:
    predictor = _load(cpu, model)
    estimates = _estimates(predictor, blocks, alias)
    if style == "json":
        entries = [json.dumps(entry) for entry in map(_as_json, blocks, estimates)]
    elif style == "plain":
        entries = [f"{estimate.value:.4f}\n" for estimate in estimates]
    else:
        entries = list(map(partial(_as_text, predictor.cpu), blocks, estimates))
    unsaid = predictor.notes + (() if style == "text" else (ALIAS_NOTE,))
    diagnostics = [
        f"{block.place}: {'error' if math.isnan(estimate.value) else 'note'}: {note}\n"
        for block, estimate in zip(blocks, estimates, strict=True)
        for note in estimate.notes
        if note not in unsaid
    ]
    return Report(entries, "".join(diagnostics), not all(math.isnan(each.value) for each in estimates))


def _estimates(predictor: BlockModel, blocks: Sequence[Located], alias: bool | None) -> list[Estimate]:
    """A bare block is taken as it would be measured. Real code more likely uses separate arrays."""
    answers = {}
    for apart in (False, True):
        codes = [block.code for block in blocks if block.apart == apart and not block.error]
        answers[apart] = iter(predictor.predict_batch(codes, alias=not apart if alias is None else alias))
    return [
        Estimate(math.nan, UNIT, notes=(block.error,)) if block.error else next(answers[block.apart])
        for block in blocks
    ]


def _read_blocks(source: str, plain: bool, function: str | None) -> list[Located]:
    if re.fullmatch(r"(?:0x|\\x|[0-9a-f\s,])+", source, re.IGNORECASE) and (
        len(source) > 255 or not Path(source).exists()
    ):
        return [_hex_block(source if len(source) <= 40 else f"{source[:37]}...", source)]
    name = "<stdin>" if source == "-" else source
    contents = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    if contents.startswith(b"\x7fELF") and not plain:
        from pglc.costmodels.block.objects import object_blocks

        return object_blocks(name, contents, function)
    if function is not None:
        raise click.UsageError(f"--function is for object files, and {name} is not one")
    if b"\0" in contents:
        raise PglcError(f"{name} is not {'' if plain else 'an ELF object file or '}UTF-8 text")
    text = re.sub(r"\r\n?", "\n", contents.decode("utf-8-sig", errors="replace")).replace("\xa0", " ")
    if plain or source.lower().endswith(".hex"):
        # A blank line before the last block keeps its line of output, so that the two files stay in step.
        lines = text.rstrip().split("\n") if text.strip() else []
        return [_hex_block(f"{name}:{number}", line) for number, line in enumerate(lines, 1)]
    from pglc.costmodels.block.assembly import is_intel_syntax, marked_blocks

    return marked_blocks(name, text, partial(_assemble, name, is_intel_syntax(text)))


def _hex_block(place: str, text: str) -> Located:
    try:
        return Located(place, parse_hex(text))
    except PglcError as error:
        return Located(place, b"", str(error))


def _c_blocks(path: Path, line: int | None, flags: Sequence[str]) -> list[Located]:
    from pglc.costmodels.block.assembly import has_markers, marked_blocks, source_loops
    from pglc.toolchain import clang

    job = clang.compile_jobs([_TARGET, *flags, "-gline-tables-only", "-S", "-o", "-", str(path)])[0]
    text = clang.run_tool(job.quiet().words).decode(errors="replace")
    name = f"{path} as assembly"
    if line is None and has_markers(text):
        return marked_blocks(name, text, partial(_assemble, name, False))
    return source_loops(path, line, text, partial(_assemble, name, False))


def _march(cpu: str, predictor: BlockModel) -> str:
    asked = cpus.canonical(cpu)
    return asked if asked != "native" or cpus.is_known(cpus.host_cpu()) else predictor.cpu


def _assemble(name: str, intel: bool, text: str) -> bytes:
    from pglc.toolchain import clang

    flags = [_TARGET, f"-masm={'intel' if intel else 'att'}", "-c", "-x", "assembler", "-", "-o", "-"]
    try:
        return clang.run_tool(clang.clang_command(flags), text.encode())
    except PglcError as error:
        diagnostics = str(error).partition("\n")[2].replace("<stdin>", name)
        raise PglcError(
            f"{name} does not assemble as {'Intel' if intel else 'AT&T'} syntax:\n{diagnostics}"
        ) from None


def _as_json(block: Located, estimate: Estimate) -> dict[str, object]:
    failed = math.isnan(estimate.value)
    return {
        "place": block.place,
        "hex": block.code.hex(),
        "cycles": None if failed else estimate.value,
        "interval": estimate.interval,
        "bottleneck": estimate.bottleneck,
        "breakdown": estimate.breakdown,
        "notes": [] if failed else estimate.notes,
        "error": estimate.notes[0] if failed else None,
    }


def _as_text(cpu: str, block: Located, estimate: Estimate) -> str:
    if estimate.interval is None:
        return f"{block.place}: nan\n"
    low, high = estimate.interval
    text = f"{block.place}: {estimate.value:.2f} cycles per iteration on {cpu} "
    text += f"(90% interval {low:.2f} to {high:.2f})\n"
    if estimate.bottleneck:
        bounds = ", ".join(f"{name} {cycles:.2f}" for name, cycles in estimate.breakdown.items())
        text += f"  bottleneck: {estimate.bottleneck}\n  bounds: {bounds}\n".replace("_", " ")
    return text

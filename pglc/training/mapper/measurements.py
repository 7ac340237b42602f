"""A user's CSV file of OpenCL kernels, with their times on the CPU and on the GPU."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pglc.costmodels.block.cpus import host_cpu
from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.mapper.graph import GraphBuilder, Sizes
from pglc.costmodels.mapper.model import Machine
from pglc.driver.opencl.compile import kernels_in
from pglc.driver.opencl.graph import opencl_kernel
from pglc.driver.opencl.launch import launch_sizes
from pglc.errors import PglcError
from pglc.frontend.opencl.launchers import Analysed
from pglc.support.tables import Row, read_rows
from pglc.toolchain.clang import compile_jobs
from pglc.training.mapper.labels import Labelled

_COLUMNS = ("source", "global_size", "cpu_seconds", "gpu_seconds")
_LONGEST_LADDER = 12  # a batch is padded to its longest

_Case = tuple[Sizes, float, float]


def read_measurements(
    path: Path, threads: int, report: Callable[[str], None]
) -> tuple[Machine, list[Labelled]]:
    """A source that pglc cannot compile is reported and left out. Any other fault is an error."""
    by_source: dict[Path | str, list[Row]] = {}
    for row in read_rows(path, _COLUMNS, has_comments=False):
        _times(row), _values(row)  # so that a bad cell is found before the compiling
        by_source.setdefault(_source(row, path.parent), []).append(row)
    labelled: list[Labelled] = []
    for source, rows in by_source.items():
        try:
            kernels = _compiled(source, path.parent)
        except PglcError as error:
            report(f"{rows[0].place}: left out, with all {len(rows)} rows of its source: {error}")
            continue
        labelled += _labelled(rows, kernels, report)
    if not labelled:
        raise PglcError(f"{path} has no row to learn from")
    return Machine(host_cpu(), threads, path.name, is_gpu_measured=True), labelled


def _source(row: Row, folder: Path) -> Path | str:
    row.word("source")
    if "{" in (text := row.cells["source"]):
        return text
    if len(text) > 4000 or not (file := folder / text.replace("\\", "/")).is_file():
        raise PglcError(f"{row.place}: the source {text!r:.200} is neither OpenCL C nor a file in {folder}")
    return file.resolve()


def _times(row: Row) -> tuple[float, float]:
    return row.number("cpu_seconds"), row.number("gpu_seconds")


def _values(row: Row) -> dict[str, int]:
    """By the names that `pglc cost kernel --set` takes."""
    values: dict[str, int] = {}
    for kind in ("global", "local") if row.cells.get("local_size") else ("global",):
        text = row.word(f"{kind}_size")
        sides = [each.strip() for each in re.split("[x*\N{MULTIPLICATION SIGN}]", text)]
        if len(sides) > 3 or not all(re.fullmatch(r"[1-9][0-9]{0,10}(\.0)?", each) for each in sides):
            raise PglcError(f"{row.place}: {kind}_size must be written like 4096 or 64x64, not {text!r}")
        values |= {f"{kind}{at}": int(float(each)) for at, each in enumerate(sides)}
    for pair in re.sub(r"\s*=\s*", "=", row.cells.get("arguments", "")).replace(",", " ").split():
        if not (found := re.fullmatch(r"(\w+)=(-?[0-9]{1,18})", pair)):
            raise PglcError(f"{row.place}: arguments must be integers, written like n=64 k=3, not {pair!r}")
        values[found[1]] = int(found[2])
    return values


def _compiled(source: Path | str, folder: Path) -> dict[str, Analysed]:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        file = source if isinstance(source, Path) else Path(scratch) / "source.cl"
        if isinstance(source, str):
            file.write_text(source, encoding="utf-8")
        (job,) = compile_jobs(["-w", "-I", str(folder), "-c", "-x", "cl", str(file)])
        return {each.kernel.name: each for each in kernels_in(job)}


def _labelled(
    rows: list[Row], kernels: dict[str, Analysed], report: Callable[[str], None]
) -> Iterator[Labelled]:
    """Unless they name their family, the rows of one source are one family."""
    graphs: dict[str, GraphBuilder] = {}
    cases: dict[tuple[str, str], list[_Case]] = {}
    for row in rows:
        name = row.cells.get("kernel") or (next(iter(kernels)) if len(kernels) == 1 else "")
        if name not in kernels:
            raise PglcError(f"{row.place}: the column kernel must name one of {', '.join(kernels)}")
        try:
            sizes, notes = launch_sizes(kernels[name], _values(row))
        except PglcError as error:
            raise PglcError(f"{row.place}: {error}") from None
        if name not in graphs:
            graphs[name] = opencl_kernel(kernels[name])
            for note in notes[1:]:
                report(f"{row.place}: {note}")
        family = row.cells.get("family", "").lower() or rows[0].place
        cases.setdefault((name, family), []).append((graphs[name].sizes_at(Guess(None, sizes)), *_times(row)))
    for (name, family), own in cases.items():
        own.sort(key=lambda case: case[0].cycles)
        for first in range(0, len(own), _LONGEST_LADDER):
            ladder, on_cpu, on_gpu = zip(*own[first : first + _LONGEST_LADDER], strict=True)
            yield Labelled(name, family, graphs[name].graph, ladder, on_cpu, on_gpu)

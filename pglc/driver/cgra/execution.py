"""Compiles one function as a build would, and runs it on the CPU and then on the array."""

import os
import signal
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np

from pglc.backends.cgra.configuration import Configuration
from pglc.backends.cgra.cost import Launched
from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.target import Cgra
from pglc.costmodels.cgra.cycles import PARTS, launch_cost, steps_of
from pglc.costmodels.cgra.launches import sizes_of
from pglc.driver.cgra.inputs import Kind, Object, called_from, dtype_of
from pglc.errors import PglcError
from pglc.frontend.loops import Program, SourceLoop
from pglc.ir import cgra
from pglc.ir.llvm.module import Function
from pglc.ir.llvm.writer import Writer, address_of, array, definition, function_header, global_variable, ptr
from pglc.pipeline.emission import Emission
from pglc.pipeline.observer import Observer
from pglc.pipeline.options import Options
from pglc.pipeline.placement import Placement
from pglc.toolchain.cache import PACKAGE

_STRAYED, _TOO_LARGE = 70, 71  # the harness's exit statuses
_HARNESS = str(Path(__file__).with_name("harness.c"))
# The file's other functions may need what only its own program has.
_LINK = (
    *("kernel.o", "harness.o", "-no-pie", "-lm", "-o", "kernel"),
    "-Wl,--wrap=main,--wrap=pglc_cgra_launch,--gc-sections,--unresolved-symbols=ignore-all",
)
_Results = dict[tuple[int, int], bytes]  # by object and offset


def executed(
    program: Program, function: Function, strategy: Strategy, objects: Sequence[Object], hardware: Path | None
) -> tuple[list[Launched], list[float]]:
    """The launches of one call, on the simulator or else on the library `hardware`, and any energies
    that the library has counted.

    Raises an error unless the results are the CPU's.
    """
    target = Cgra(strategy, always=True)
    options = Options(target="cgra", cgra=strategy.architecture)
    placement = Placement(options, lambda: [target], Observer(False, None), "__pglc.query")
    functions = called_from(program, function)
    for flow in (each for each in program.flows if each.function in functions):
        for loop in flow.loops:
            placement.place(SourceLoop(program, flow, loop))
    plans = (each.plans[target] for each in placement.regions)
    mappings = {_checksum(each): each for plan in plans for each in plan.offloaded.mappings}  # type: ignore[attr-defined]
    with tempfile.TemporaryDirectory(prefix="pglc-") as name:
        scratch = Path(name)
        module = Emission(program.module, placement.regions).linked_llvm()
        (scratch / "kernel.ll").write_text(f"{module}\n{_caller(function, objects)}", encoding="utf-8")
        (scratch / "plan").write_bytes(_plan(len(function.signature.args), objects))
        (scratch / "chunks").touch()
        _build(scratch, "-c", "-ffunction-sections", f"-I{PACKAGE / 'runtime'}", "kernel.ll", _HARNESS)
        _build(scratch, *_LINK)
        expected = _run(scratch, objects, "original")
        # Only the simulator notices a call that a program would undo, so it always runs.
        for library in (None, hardware) if hardware else (None,):
            if library:
                _build(scratch, *_LINK, "-Wl,--no-as-needed", str(library))
            found = _run(scratch, objects, "cgra")
            launches = list(_launches((scratch / "launches").read_bytes(), mappings))
            _compare(expected, found, objects, "RTL" if library else "simulator")
        return launches, np.fromfile(scratch / "picojoules").tolist()


def _build(scratch: Path, *words: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "pglc", "-fno-pglc", "-w", *words], cwd=scratch, capture_output=True, text=True
    )
    if done.returncode:
        raise PglcError(f"cannot build the function:\n{done.stderr.rstrip()}")


def _checksum(mapping: cgra.Mapping) -> int:
    """As harness.c knows a configuration."""
    return sum(at * word for at, word in enumerate(Configuration(mapping).words(), 1))


def _caller(function: Function, objects: Sequence[Object]) -> str:
    signature, writer = function.signature, Writer("query")
    writer.start("entry")
    arguments = [
        text.removesuffix(own.value) + writer.load(own.type, "%arguments", 8 * at)
        for at, (own, text) in enumerate(zip(signature.args, signature.texts, strict=True))
    ]
    if result := writer.call(signature.prefix[-1], function.name, *arguments):
        writer.store(signature.prefix[-1], result, "%result")
    writer.ret()
    header = function_header("void", "@pglc_query_call", [ptr("%arguments"), ptr("%result")])
    table = array([*(ptr(each.value) for each in objects[len(signature.args) :]), address_of(None)])
    return definition(header, writer.blocks) + global_variable("pglc_query_globals", "constant", table) + "\n"


def _plan(arguments: int, objects: Sequence[Object]) -> bytes:
    parts = [struct.pack("2q", arguments, len(objects))]
    for each in objects:
        parts.append(struct.pack("3q", each.kind, each.type.kind == "float", each.type.bytes))
        is_scalar = each.kind is Kind.SCALAR
        parts.append(each.data.ljust(8, b"\0") if is_scalar else struct.pack("q", each.bytes) + each.data)
    return b"".join(parts)


def _run(scratch: Path, objects: Sequence[Object], device: str) -> _Results:
    own = {name: value for name, value in os.environ.items() if not name.startswith("PGLC_")}
    (scratch / "results").unlink(missing_ok=True)
    done = subprocess.run(
        [scratch / "kernel"],
        cwd=scratch,
        env=own | {"PGLC_DEVICE": device},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode == _STRAYED:
        strayed = objects[int(said.rpartition("\n")[2])]
        raise PglcError(
            f"the function reaches outside the {strayed.bytes} bytes that were given for {strayed.name}"
        )
    if done.returncode == _TOO_LARGE:
        raise PglcError("a run takes arrays of up to 2 GiB: use --model analytic")
    if done.returncode or not (scratch / "results").exists():
        how = signal.strsignal(-done.returncode) if done.returncode < 0 else f"exit status {done.returncode}"
        where = "on the CPU, so it may need other inputs" if device == "original" else "on the array"
        raise PglcError(f"the function did not return ({how}) {where}\n{said[-2000:]}".rstrip())
    content, results, at = (scratch / "results").read_bytes(), {}, 0
    while at < len(content):
        number, offset, size = struct.unpack_from("3q", content, at)
        results[number, offset] = content[at + 24 : at + 24 + size]
        at += 24 + size
    return results


def _compare(expected: _Results, found: _Results, objects: Sequence[Object], device: str) -> None:
    """As everywhere in pglc, one NaN is as good as another."""
    for number, offset in sorted(expected.keys() | found.keys()):
        a, b = (each.get((number, offset), b"") for each in (expected, found))
        if a == b:
            continue
        name = objects[number].name if number < len(objects) else "the returned value"
        if number < len(objects) and len(a) == len(b) and not len(a) % objects[number].type.bytes:
            dtype = dtype_of(objects[number].type)
            x, y = np.frombuffer(a, dtype), np.frombuffer(b, dtype)
            differs = (x.view(f"i{dtype.itemsize}") != y.view(f"i{dtype.itemsize}")) & ((x == x) | (y == y))
            if not differs.any():
                continue
            at = int(differs.argmax())
            name += f"[{offset // dtype.itemsize + at}], which is {y[at]} and not {x[at]}"
        raise PglcError(f"the {device} and the CPU differ in {name}")


def _launches(log: bytes, mappings: Mapping[int, cgra.Mapping]) -> Iterator[Launched]:
    words, at = np.frombuffer(log, np.int64).tolist(), 0
    kinds: Counter[tuple[int, tuple[int, ...], tuple[int, ...]]] = Counter()
    while at < len(words):
        checksum, has_failed, *cycles = words[at : (at := at + 2 + len(PARTS))]
        kernel = mappings[checksum].kernel
        if has_failed:
            raise PglcError(
                f"line {kernel.location.line} uses a conversion or a shift that is out of range with these "
                "inputs, so a program would run it on the CPU"
            )
        values = dict(zip(kernel.parameters, words[at : (at := at + len(kernel.parameters))], strict=True))
        kinds[checksum, tuple(values[each] for each in sizes_of(kernel)), tuple(cycles)] += 1
    for (checksum, sizes, counts), times in kinds.items():
        mapping, parts = mappings[checksum], dict(zip(PARTS, counts, strict=True))
        kernel = mapping.kernel
        values = dict(zip(sizes_of(kernel), sizes, strict=True))
        if kernel.is_open:
            steps = zip(kernel.trips[:-1], steps_of(kernel, mapping.architecture), strict=False)
            entries = prod(-(-values[trips] // step) for trips, step in steps)
            values[kernel.trips[-1]] = round(parts["steady"] / mapping.ii / entries) - mapping.overrun
        yield Launched(mapping, parts, launch_cost(mapping, values), times)

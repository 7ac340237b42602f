"""The tools that are modelled, and what a design's pragmas ask of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pglc.errors import PglcError
from pglc.ir.hls import Loop, Pragma

Settings = Mapping[str, int | str]
"""The values of the placeholders that pragmas name as `auto{NAME}`."""

COARSE, FLATTEN, OFF = "cg", "flatten", "off"
_READ_ELSEWHERE = ("accel kernel", "hls loop_tripcount", "hls inline")


class Tool(NamedTuple):
    """Merlin copies arrays to the chip and partitions them. `slowness` scales floating-point latencies."""

    is_merlin: bool
    slowness: float
    unrolls_up_to: int


TOOLS = {
    "vitis": Tool(False, 1.0, 64),
    "merlin-vitis": Tool(True, 1.0, 16),
    "merlin-sdx": Tool(True, 3.0, 16),
}


@dataclass(frozen=True)
class Directive:
    """For one loop. `pipeline` is COARSE, FLATTEN or OFF, and `factor` is None without such a pragma."""

    factor: int | None = None
    pipeline: str | None = None
    tile: int = 1
    least_ii: int = 1
    names_reduction: bool = False


@dataclass
class Directives:
    """`banks` are by the array's name. `ignored` are the pragmas that are not modelled."""

    loops: dict[Loop, Directive] = field(default_factory=dict)
    banks: dict[str, float] = field(default_factory=dict)
    ignored: list[Pragma] = field(default_factory=list)


def _placeholder(value: str) -> str | None:
    return value.partition("{")[2][:-1].strip() if value.startswith("auto") and value.endswith("}") else None


def placeholders(body: Loop) -> set[str]:
    values = (value for loop in body.nested() for each in loop.pragmas for value in each.options.values())
    return set(filter(None, map(_placeholder, values)))


def uses_merlin(body: Loop) -> bool:
    return any(each.name.startswith("accel") for loop in body.nested() for each in loop.pragmas)


def _options(pragma: Pragma, settings: Settings) -> dict[str, str]:
    """A placeholder that has no value turns its pragma off."""
    return {
        name: str(settings.get(key, OFF if name == "mode" else 1)).strip()
        if (key := _placeholder(it))
        else it
        for name, it in pragma.options.items()
    }


def _number(pragma: Pragma, options: Mapping[str, str], name: str, default: int) -> int:
    text = options.get(name)
    if text is not None and not (text.isdecimal() and 0 < int(text[:12]) < 1 << 31):
        raise PglcError(f"line {pragma.line}: the {name} must be a positive whole number, not {text!r}")
    return default if text is None else int(text)


def _applied(old: Directive, loop: Loop, pragma: Pragma, options: Mapping[str, str]) -> Directive | None:
    if pragma.name in ("accel parallel", "hls unroll"):
        factor = min(_number(pragma, options, "factor", loop.trips), loop.trips) or 1
        return replace(old, factor=factor, names_reduction=bool(options.get("reduction")))
    if pragma.name == "accel tile":
        return replace(old, tile=_number(pragma, options, "factor", 1))
    if pragma.name == "hls pipeline":
        least_ii = _number(pragma, options, "ii", 1)
        return replace(old, pipeline=OFF if OFF in options else FLATTEN, least_ii=least_ii)
    if pragma.name != "accel pipeline":
        return None
    mode = (options.get("mode") or next((each for each in options if each != "mode"), COARSE)).lower()
    if mode not in (COARSE, FLATTEN, OFF):
        raise PglcError(f"line {pragma.line}: a pipeline is {COARSE}, {FLATTEN} or {OFF}, not {mode!r}")
    return replace(old, pipeline=mode)


def directives_of(body: Loop, settings: Settings) -> Directives:
    found = Directives()
    for loop in body.nested():
        directive = Directive()
        for pragma in loop.pragmas:
            options = _options(pragma, settings)
            if pragma.name == "hls array_partition":
                name = options.get("variable", "")
                banks = _number(pragma, options, "factor", 1) if "factor" in options else math.inf
                found.banks[name] = found.banks.get(name, 1) * banks
            elif new := _applied(directive, loop, pragma, options):
                directive = new
            elif pragma.name not in _READ_ELSEWHERE:
                found.ignored.append(pragma)
        found.loops[loop] = directive
    return found

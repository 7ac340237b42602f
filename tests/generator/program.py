"""Turns a seed into a whole program. It prints one line for each kernel, with a checksum for each call."""

import math
import platform
import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tests.generator.hazards import avoided_exception
from tests.generator.kernel import Kernel
from tests.generator.model import MOST_STEPS
from tests.generator.nests import COUNTABLE_NESTS, add_nest

_COUNTING = Path(__file__).parents[1] / "work" / "counting.h"
_CALLS = 5
_MOST_ELEMENTS = 200_000
_LIGHT_SHARE, _COUNTED_SHARE = 0.1, 0.0005  # of the steps that a full kernel may take
_SMALL_SIZES = [0, 1, 1, 2, 3, 4, 5, 7, 8, 9]
_MIDDLE_SIZES = [13, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65, 70]
_LARGE_SIZES = [65, 97, 100, 127, 128, 130, 200, 255, 257, 300, 391, 515, 1030, 4099]
# Each names one instruction set, but for the last, which gets a version for all three.
_MACHINES = [["-march=native"], ["-march=native", "-mno-avx512f"], ["-mavx2"], ["-mno-avx"]] * 3
_MACHINES += [["-march=native"]] * 3 + [[]]
_LEVELS = [[], ["-O2"], ["-fno-unroll-loops"], ["-O2", "-fno-unroll-loops"]]
_EXTRA_FLAGS = ["-fwrapv", "-fno-strict-aliasing", "-g", "-fno-math-errno", "-fPIC"]
# What -ffast-math allows for sums, without its promise that no NaN or infinity ever occurs.
_REORDERING_FLAGS = ("-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math")


def _largest(calls):
    return {size: max(call[size] for call in calls) for size in calls[0]}


def _fits(k, call, earlier, share):
    steps = sum(math.prod(max(limit.at(call), 1) for limit in trips) for trips in k.steps)
    largest = _largest([call, *earlier])
    elements = sum(array.elements(largest if array.layout == "static" else call) for array in k.arrays)
    return steps <= MOST_STEPS * share and elements <= _MOST_ELEMENTS * max(share, _LIGHT_SHARE)


def _choose_sizes(k, share):
    """The first call is large, and fixes the constants. The second is tiny, and the rest are mixed."""
    calls, least = [], 0 if k.allows_zero_sizes else 1
    mixed = _SMALL_SIZES + _MIDDLE_SIZES * 2 + _LARGE_SIZES
    for choices in [_MIDDLE_SIZES + _LARGE_SIZES * 2, _SMALL_SIZES, *[mixed] * (_CALLS - 2)]:
        free = [size for size in k.sizes if size.home != "constant" or not calls]
        call = dict(calls[0] if calls else {})
        for size in free:
            call[size] = max(
                k.pick(mixed if size.home == "constant" and k.odd() else choices) % (size.most + 1), least
            )
        while not _fits(k, call, calls, share) and (shrinkable := [size for size in free if call[size] > 1]):
            size = k.rng.choices(shrinkable, [math.log(call[size]) ** 2 for size in shrinkable])[0]
            call[size] = call[size] * 2 // 3
        calls.append(call)
    return calls


def _overlap_arguments(k):
    """On the last call, one array may lie in another that holds the same kind of values."""
    movable = [a for a in k.arrays if a.layout in ("flat", "vla", "global", "descriptor", "padded")]
    movable = [array for array in movable if not array.restrict and array.fill_bound is None]
    movable = [array for array in movable if array.bound == array.type.bound]
    pairs = [
        (host, guest)
        for position, guest in enumerate(movable)
        for host in movable[:position]
        if host.type == guest.type and (host.written or guest.written)
    ]
    if pairs and k.chance(0.5):
        k.uses("overlapping arguments")
        host, guest = k.pick(pairs)
        guest.shares_with, guest.shift = (
            host,
            k.pick(["0", "0", "1", "3", "17", "{end}", "MAX({end}, 1) - 1"]),
        )


def write_kernel(seed, number, is_light, nest=None, share=None):
    k = Kernel(seed, number, is_light)
    for _ in range(1 if is_light else k.pick([1, 1, 1, 2, 2, 3])):
        add_nest(k, nest)
    _overlap_arguments(k)
    k.calls = _choose_sizes(k, share or (_LIGHT_SHARE if is_light else 1))
    return k


def _function(header, lines):
    return [header, "{", *(line if line.startswith(" ") else f"    {line}" for line in lines), "}", ""]


def _render(k, nests):
    sizes = {
        home: [s for s in k.sizes if s.home == home] for home in ("constant", "global", "field", "parameter")
    }
    lines = [f"enum {{ {size} = {k.calls[0][size]} }};" for size in sizes["constant"]]
    lines += [f"{size.type} {size};" for size in sizes["global"]]
    set_up = [f"{size} = given_{size.name};" for size in sizes["global"]]
    set_up += [f"{size.type} {size} = given_{size.name};" for size in sizes["parameter"]]
    parameters = [(f"{size.type} {size}", size.name) for size in sizes["parameter"]]
    if sizes["field"]:
        shape = f"struct shape{k.number}"
        lines.append(f"{shape} {{ {' '.join(f'{size.type} {size.name};' for size in sizes['field'])} }};")
        set_up.append(
            f"{shape} *shape = &({shape}){{ {', '.join(f'given_{s.name}' for s in sizes['field'])} }};"
        )
        parameters.append((f"const {shape} *shape", "shape"))
    for array in k.arrays:
        lines += array.definitions(_largest(k.calls))
        set_up += array.set_up([guest for guest in k.arrays if guest.shares_with is array])
        parameters += array.parameters()
    parameters += k.parameters

    loops = [line for position in nests for line in k.nests[position]]
    label = ["done:;"] if any("goto done" in line for line in loops) else []
    header = f"{k.linkage}void {k.name}({', '.join(declaration for declaration, _ in parameters) or 'void'})"
    lines += [*k.definitions, *_function(header, [*k.prologue, *loops, *label, *k.epilogue])]

    given = [size for size in k.sizes if size.home != "constant"]
    call = f"{k.name}({', '.join(str(argument) for _, argument in parameters)});"
    # A caller that cannot inline its kernel is not worth clang's time.
    caller = "HARNESS" + " UNOPTIMISED" * (k.is_light and "noinline" in k.linkage)
    header = (
        f"{caller} void call{k.number}({''.join(f'int given_{size.name}, ' for size in given)}int last_call)"
    )
    lines += _function(header, [*set_up, f"begin_call({k.rounding_mode});", call, "end_call();"])
    calls = [
        f"call{k.number}({''.join(f'{values[size]}, ' for size in given)}{int(values is k.calls[-1])});"
        for values in k.calls
    ]
    lines += _function(
        f"{caller} void *test{k.number}(void *unused)",
        [f'begin_kernel("{k.name}", {k.number + 1});', *calls, "return unused;"],
    )
    arrays = {array.name: array for array in k.arrays}
    return re.sub(
        r"@(\w+)\.(\d+)@", lambda mark: str(arrays[mark[1]].extents[int(mark[2])]), "\n".join(lines)
    )


@dataclass(frozen=True)
class Program:
    """`parts` pairs each kernel with the positions of the nests that are kept."""

    seed: int
    flags: tuple[str, ...]
    parts: tuple[tuple[Kernel, tuple[int, ...]], ...]

    @property
    def kernels(self):
        return [kernel for kernel, _ in self.parts]

    @property
    def may_reorder_sums(self):
        return _REORDERING_FLAGS[0] in self.flags

    @property
    def counts_work(self):
        return "-DCOUNTS_WORK" in self.flags

    def text(self):
        tests = (
            f"on_stack(test{k.number}, {k.stack_bytes & -4096})" if k.stack_bytes else f"test{k.number}(NULL)"
            for k in self.kernels
        )
        calls = [f'{test}, puts("");' for test in tests]
        main = _function("int main(void)", [*calls, "is_warm = 1;", *calls] if self.counts_work else calls)
        start = [f"// Generated from seed {self.seed}.", f"// flags: {' '.join(self.flags)}"]
        harness = Path(__file__).with_name("harness.h").read_text()
        harness = harness.replace('#include "counting.h"', _COUNTING.read_text())
        return "\n".join([*start, harness, *(_render(*part) for part in self.parts), *main])

    def with_only(self, names):
        return replace(self, parts=tuple(part for part in self.parts if part[0].name in names))

    def smaller(self):
        """Each half of the kernels; or, of a single kernel, each version that lacks one nest."""
        if half := len(self.parts) // 2:
            return [replace(self, parts=self.parts[:half]), replace(self, parts=self.parts[half:])]
        ((kernel, nests),) = self.parts
        fewer = [tuple(nest for nest in nests if nest != dropped) for dropped in nests]
        return [replace(self, parts=((kernel, kept),)) for kept in fewer if kept]


def program_of(seed, flags, kernels):
    return Program(seed, flags, tuple((kernel, tuple(range(len(kernel.nests)))) for kernel in kernels))


def generate(seed, count=5, full_share=1):
    """A full kernel has several long nests, and takes ten times as long to compile as a light one.

    The seed also picks the programs that are built or checked in a special way.
    """
    rng = random.Random(seed)
    flags = (*rng.choice(_MACHINES), *rng.choice(_LEVELS))
    flags += tuple(flag for flag in _EXTRA_FLAGS if rng.random() < 0.12)
    if seed % 10 == 7:  # a program that reads the flags keeps its floating-point loops, so a few will do
        kernels = [write_kernel(seed, number, True, avoided_exception) for number in range(min(count, 10))]
        return program_of(seed, (*flags, "-DREADS_FLAGS"), kernels)
    if seed % 50 == 13 and platform.machine() == "x86_64":  # counting is slow, so these are few and small
        nests = [rng.choice(COUNTABLE_NESTS) for _ in range(min(count, 10))]
        kernels = [write_kernel(seed, at, True, nest, _COUNTED_SHARE) for at, nest in enumerate(nests)]
        return program_of(seed, (*flags, "-DCOUNTS_WORK"), kernels)
    kernels = [write_kernel(seed, number, rng.random() >= full_share) for number in range(count)]
    if seed % 10 == 9:
        flags += _REORDERING_FLAGS
    return program_of(seed, flags, kernels)

"""Keeps results identical where they depend on what clang works out while compiling.

Clang's `cos(0.3)` is not always the C library's, `pow(8, x)` becomes `exp2(3 * x)`, a constant product is
rounded where the CPU would have fused it, and a constant `a * b + c` is fused where the CPU would not have.
Which operands are constant depends on inlining, unrolling and the forwarding of stores, and regions change
all three. So each such call, a *site*, is followed through clang's pipeline.

A folded call leaves nothing to look at. The module is therefore optimised twice: once with every site made
opaque, which shows the operands of each copy, and once as it is, which shows the copies that survive. A site
that clang treats alike everywhere is then *pinned*: spelled so that no later pass can treat it otherwise. Any
other is left to clang, keeps its loop from being a region, and is followed through the host module as well.

One fold can lead to another, as when it fixes a trip count, and opaque sites hide that. So each verdict is
checked against a whole run of clang's passes in which every site may fold, and has a *probe* beside it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from pglc.frontend.callees import HELD, PINNED, intrinsic_name, is_inexact, is_known
from pglc.ir.llvm import arithmetic
from pglc.ir.llvm.arithmetic import FENCE, inlined_position, tag_of, tagged_functions, with_attributes
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module
from pglc.support.reachability import reachable
from pglc.toolchain.llvm_passes import RESUMED, SCALAR, Stage, at_stage, at_stage_and_end, optimised_by_clang

UNSURE = "%pglc.unsure"  # starts the name of the mark after a site whose result a region could not reproduce
_MOST_CHOICES = 12
_NO_SLP = "-fno-slp-vectorize"
_SUMS = ("fadd", "fsub")
_OPAQUE = ("invoke", "callbr", "landingpad", "va_arg", "atomicrmw", "cmpxchg")


class Fate(Enum):
    RUN = auto()  # left to the CPU or the C library
    UNFUSED = auto()  # a constant product, rounded before it is added
    MIXED = auto()


class Copy(NamedTuple):
    """A call in some function of some module."""

    module: Module
    function: Function
    call: Instruction

    @property
    def is_product(self) -> bool:
        return intrinsic_name(self.call.callee) == "fmuladd"

    @property
    def fuses(self) -> bool:
        is_in_registers = self.call.callee.endswith(("f32", "f64"))
        return self.is_product and is_in_registers and _fuses(self.module, self.function)

    @property
    def is_used(self) -> bool:
        """Clang may work out a call's result, and still keep the call for what it does to errno."""
        return self.call.name in _mentioned(self.function)

    @property
    def operands(self) -> list[Operand]:
        """Without the fences."""
        sources = ((each, self.function.definitions.get(each.value)) for each in self.call.operands)
        return [by.operands[0] if by and by.callee.startswith(FENCE) else each for each, by in sources]


class Arithmetic:
    """What the plain build makes of the sites of a module that has reached clang's inliner.

    `flags` are those of the plain build that bear on clang's passes. Sites are numbered from `first`.
    """

    def __init__(self, module: Module, flags: Sequence[str], first: int = 0) -> None:
        self.module, self.flags = module, tuple(flags)
        self.sites = dict(enumerate(filter(_is_site, _calls(module)), first))
        self.tags = {site.call: number for number, site in self.sites.items()}
        self._constants: dict[Function, set[str]] = {}

    @cached_property
    def fates(self) -> dict[int, Fate]:
        fates = {number: self._fate(number) for number in self.sites}
        if any(each is Fate.MIXED and not self._foldable(number) for number, each in fates.items()):
            # A pin would stop whichever result led to the fold.
            causes = (at for at, own in self._probed.items() if any(all(_literals(it.call)) for it in own))
            fates |= {number: Fate.MIXED for number in causes if not self.sites[number].is_product}
        return fates

    @cached_property
    def mixed(self) -> set[int]:
        return {number for number, fate in self.fates.items() if fate is Fate.MIXED}

    def with_probes(self) -> str:
        return rewritten(self.module, {call: arithmetic.probed(call, tag) for call, tag in self.tags.items()})

    def copies_in(self, modules: Iterable[Module]) -> dict[int, list[Copy]]:
        """Each site as its probes saw it, in what clang has made of `with_probes`."""
        copies: dict[int, list[Copy]] = {number: [] for number in self.sites}
        for module in modules:
            for function in module.functions.values():
                for number, values in (each for each in arithmetic.probes(function) if each[0] in copies):
                    call = arithmetic.with_arguments(self.sites[number].call, dict(enumerate(values)))
                    copies[number].append(Copy(module, function, call))
        return copies

    def is_treated_alike(self, number: int, copies: Iterable[Copy]) -> bool:
        """Whether the copies that some other pipeline made of a site bear out its fate."""
        return self.fates[number] is not Fate.MIXED and self.foldings(number, copies) == self.foldings(
            number, self._probed[number]
        )

    def _is_folded(self, number: int, copy: Copy) -> bool:
        """Whether a probe saw constants that have made clang round a site otherwise."""
        site, literals = self.sites[number], _literals(copy.call)
        if not self._is_enough(site, copy, copy.operands, list(map(bool, literals))):
            return False
        left = (each for each in copy.function.instructions if is_inexact(each.callee))
        return site.is_product or not any(
            _literals(each) == literals
            and _stem(each) == _stem(site.call)
            and each.name in _mentioned(copy.function)
            for each in left
        )

    def foldings(self, number: int, copies: Iterable[Copy]) -> set[tuple[object, ...]]:
        """What clang knows of each copy of a site that it may round otherwise. `%` is some constant."""

        def known(copy: Copy, operand: Operand) -> str:
            return operand.value if operand.value[0] != "%" else "%" * self._is_constant(copy, operand)

        site = self.sites[number]
        copies = (it for it in copies if it.fuses != site.fuses or self._may_fold(site, it))
        return {(it.fuses, *(known(it, each) for each in it.operands)) for it in copies}

    def pinned(self, tagging: bool = True) -> str:
        """The module, with a hold on each mixed site: llvmlite's `cos(0.3)` is not clang's either."""

        def spelled(site: Copy, number: int) -> str:
            if number in self.mixed and site.is_product:
                return with_attributes(self.module, site.call, HELD)
            if number in self.mixed:
                return with_attributes(self.module, self._with_constants(number), HELD, "nobuiltin")
            if self.fates[number] is Fate.UNFUSED:
                return arithmetic.unfused(site.call, number)
            if site.fuses:
                return arithmetic.fused(site.call)
            return with_attributes(self.module, site.call, PINNED, "nobuiltin")

        lines = {site.call: spelled(site, number) for number, site in self.sites.items()}
        tags = {self.sites[number].call: number for number in self.mixed if tagging}
        return arithmetic.tagged(self.module, lines, tags)

    def _with_constants(self, number: int) -> Instruction:
        """A call with the constants that all its copies get, so that a dispatch cannot hide them."""
        call = self.sites[number].call
        columns = map(set, zip(*(each.call.values for each in self._opaque[number]), strict=True))
        shared = {at: value for at, (value, *others) in enumerate(columns) if not others and value[0] != "%"}
        return arithmetic.with_arguments(call, shared)

    def inlined(self) -> set[str]:
        """The functions that lead to a mixed site, and that the plain build always inlines."""
        leading = _leading_to(self.module, (self.sites[number].function.name for number in self.mixed))
        return {name for name in leading if name in self.module.calls and name not in self._plain[1].calls}

    def disturbed(self, host: str) -> set[str]:
        """The functions that hold a site, or a copy of one, which clang treats otherwise in a host module."""
        before, end = at_stage_and_end(Stage.BEFORE_VECTORISING, host, (*self.flags, _NO_SLP))
        folded = {at for at in self.mixed if any(self._is_folded(at, each) for each in self._probed[at])}
        found = set()
        for numbers, plain, text in zip((self.mixed, folded), self._plain, (before, end), strict=True):
            ours, theirs = _copies(plain), _copies(Module(text))
            for number in numbers:
                here, there = _counted(ours.get(number, ())), _counted(theirs.get(number, ()))
                if here != there:
                    found |= {self.sites[number].function.name, *(here - there), *(there - here)}
        return found

    @cached_property
    def _probed(self) -> dict[int, list[Copy]]:
        text = optimised_by_clang(self.with_probes(), *self.flags, *RESUMED, *SCALAR) if self.sites else ""
        return self.copies_in([Module(text)])

    @cached_property
    def _opaque(self) -> dict[int, list[Copy]]:
        """Every copy of each site. Two in the arms of a branch stay apart, since clang may fold just one."""
        lines = {
            site.call: arithmetic.fenced(site.call, number)
            if site.is_product
            else with_attributes(self.module, site.call, "nobuiltin", "nomerge", arithmetic.label(number))
            for number, site in self.sites.items()
        }
        text = arithmetic.tagged(self.module, lines, self.tags)
        module = Module(at_stage(Stage.BEFORE_VECTORISING, text, (*self.flags, *RESUMED)))
        numbers = {arithmetic.label(number): number for number in self.sites}
        copies: dict[int, list[Copy]] = {number: [] for number in self.sites}
        for each in (each for each in _calls(module) if each.is_used):
            for label in module.attributes_of(each.call.call) & numbers.keys():
                copies[numbers[label]].append(each)
        return copies

    @cached_property
    def _plain(self) -> tuple[Module, Module]:
        """Before vectorising, and at the end. The SLP vectoriser would leave one name for several sites."""
        lines, nodes = arithmetic.with_own_lines(self.module, self.tags)
        text = "\n".join([arithmetic.tagged(self.module, lines, self.tags), *nodes, ""])
        flags = (*self.flags, *RESUMED, _NO_SLP)
        before, end = at_stage_and_end(Stage.BEFORE_VECTORISING, text, flags)
        return Module(before), Module(end)

    @cached_property
    def _survivors(self) -> dict[int, list[Copy]]:
        return _copies(self._plain[0])

    def _foldable(self, number: int) -> list[Copy]:
        return [each for each in self._opaque[number] if self._may_fold(self.sites[number], each)]

    def _fate(self, number: int) -> Fate:
        site, copies, probed = self.sites[number], self._opaque[number], self._probed[number]
        if any(each.fuses != site.fuses for each in (*copies, *probed)):  # inlined into code for another CPU
            return Fate.MIXED
        if not site.is_product and any(each.startswith("-fveclib=") for each in self.flags):
            return Fate.MIXED  # some iterations may call another library
        if not (foldable := self._foldable(number)):
            return Fate.MIXED if self._folds_unforeseen(number) else Fate.RUN
        survivors = self._survivors.get(number, [])
        # A call that folds is cheaper to inline, so the plain build may have copies that the other lacks.
        opaque, callers = foldable[0].module, {each.function.name for each in foldable}
        if any(
            len(self._plain[0].calls.get(name, ())) < len(opaque.calls.get(name, ()))
            for name in _leading_to(opaque, callers)
        ):
            return Fate.MIXED
        at_end = self._doubts_at_end(number)
        safe = _counted(copies) - _counted(foldable)
        safely_lost = safe - _counted(each for each in survivors if not self._may_fold(site, each))
        if _counted(copies) - _counted(survivors) <= safely_lost:
            if all(map(_is_kept, at_end)):
                return Fate.MIXED if any(self._is_folded(number, each) for each in probed) else Fate.RUN
            is_unfused = (
                len(at_end) == len(survivors)
                and all(opcodes and "call" not in opcodes for opcodes in at_end)
                and not any(self._is_constant(each, each.operands[-1]) for each in survivors)
            )
        else:  # the sum that takes the place of a multiply-add takes its name too
            are_exact = all(_is_exact(each.call, each.operands) for each in survivors)
            is_unfused = are_exact and self._sums[number] + len(survivors) >= len(copies)
        if not is_unfused or any(all(_literals(it.call)) and self._is_folded(number, it) for it in probed):
            return Fate.MIXED
        return Fate.UNFUSED if site.fuses else Fate.RUN

    def _folds_unforeseen(self, number: int) -> bool:
        """Probes keep loops from being vectorised, so the plain build must show what that folds."""
        site = self.sites[number]
        doubtful = [each for each in self._probed[number] if self._may_fold(site, each)]
        return bool(doubtful) and (
            any(self._may_fold(site, each, by_literals=True) for each in doubtful)
            or not all(map(_is_kept, self._doubts_at_end(number)))
        )

    def _doubts_at_end(self, number: int) -> list[set[str]]:
        site, survivors = self.sites[number], self._survivors.get(number, [])
        return [self._opcodes_at_end(each) for each in survivors if self._may_fold(site, each)]

    @cached_property
    def _sums(self) -> Counter[int | None]:
        functions = tagged_functions(self._plain[0])
        return Counter(tag_of(each) for by in functions for each in by.instructions if each.opcode in _SUMS)

    def _opcodes_at_end(self, copy: Copy) -> set[str]:
        """What vectorising and the last unrolling make of a copy. A vector has only its source position."""
        end, position = self._plain[1], inlined_position(copy.module, copy.call)
        function, tags = end.functions.get(copy.function.name), (None, tag_of(copy.call))
        calls, sums = _at_end(end, function) if function else ({}, {})
        theirs = {each for tag in tags for each in calls.get((_stem(copy.call), tag), ())}
        is_called = any(each == position or not (each and position) for each in theirs)
        return ({"call"} if is_called else set()) | (sums.get(position, set()) if copy.fuses else set())

    def _may_fold(self, site: Copy, copy: Copy, by_literals: bool = False) -> bool:
        """Whether, on some path, enough of its operands may be constant for clang to round it otherwise."""

        def is_constant(operand: Operand) -> bool:
            return operand.value[0] != "%" if by_literals else self._is_constant(copy, operand)

        paths = product(*(_choices(copy.function, each) for each in copy.operands))
        return any(self._is_enough(site, copy, each, list(map(is_constant, each))) for each in paths)

    @staticmethod
    def _is_enough(site: Copy, copy: Copy, operands: Sequence[Operand], constant: Sequence[bool]) -> bool:
        if copy.is_product:
            may_fold = all(constant[:2] if copy.fuses else constant)
        else:
            may_fold = any(
                now and was.value[0] == "%" for now, was in zip(constant, site.operands, strict=True)
            )
        return may_fold and not _is_exact(copy.call, operands)

    def _is_constant(self, copy: Copy, operand: Operand) -> bool:
        if copy.function not in self._constants:
            self._constants[copy.function] = _constants(copy.module, copy.function)
        return operand.value[0] != "%" or operand.value in self._constants[copy.function]


def released(module: Module, marking: bool) -> str:
    """Without the holds. With `marking`, each site that had one is marked as UNSURE."""
    held = [each for each in _calls(module) if HELD in module.attributes_of(each.call.call)]
    lines = {each.call: with_attributes(module, each.call, without=(HELD, "nobuiltin")) for each in held}
    if marking:
        marked = enumerate(lines.items())
        lines = {
            call: arithmetic.followed_by_mark(line, call, f"{UNSURE}{at}") for at, (call, line) in marked
        }
    return rewritten(module, lines)


def _calls(module: Module) -> Iterator[Copy]:
    """The multiply-adds and the calls that are named for inexact functions."""
    names = {each for each in module.declarations if is_inexact(each) or intrinsic_name(each) == "fmuladd"}
    functions = (each for each in module.functions.values() if not names.isdisjoint(each.callees))
    return (Copy(module, by, each) for by in functions for each in by.instructions if each.callee in names)


def _is_site(copy: Copy) -> bool:
    """Unless it is pinned already, or its flags allow other results."""
    module, _, call = copy
    is_pinned = PINNED in module.attributes_of(call.call)
    return is_known(module, call) and not is_pinned and call.flags.isdisjoint(("reassoc", "afn"))


def _copies(module: Module) -> dict[int, list[Copy]]:
    copies: dict[int, list[Copy]] = {}
    for function in tagged_functions(module):
        for each in function.instructions:
            if each.callee and (tag := tag_of(each)) is not None and each.name in _mentioned(function):
                copies.setdefault(tag, []).append(Copy(module, function, each))
    return copies


@lru_cache(16)
def _mentioned(function: Function) -> set[str]:
    return {name for each in function.instructions for name in each.mentions}


@lru_cache(16)
def _fuses(module: Module, function: Function) -> bool:
    return machine_of(module, function).fuses


@lru_cache(16)
def _at_end(
    module: Module, function: Function
) -> tuple[dict[tuple[str, int | None], set[object]], dict[object, set[str]]]:
    """The source positions of each kind of call, and the sums with a constant at each position."""
    calls: dict[tuple[str, int | None], set[object]] = {}
    sums: dict[object, set[str]] = {}
    for each in (each for each in function.instructions if each.name in _mentioned(function)):
        if each.callee:
            calls.setdefault((_stem(each), tag_of(each)), set()).add(inlined_position(module, each))
        elif each.opcode in _SUMS and len(each.mentions) < 2 and (at := inlined_position(module, each)):
            sums.setdefault(at, set()).add(each.opcode)
    return calls, sums


def _is_kept(opcodes: set[str]) -> bool:
    return "call" in opcodes and opcodes.isdisjoint(_SUMS)


def _literals(call: Instruction) -> list[str]:
    """Empty for each operand that is not one."""
    return ["" if each[0] == "%" else each for each in call.values]


def _stem(call: Instruction) -> str:
    return intrinsic_name(call.callee) or call.callee


def _leading_to(module: Module, names: Iterable[str]) -> set[str]:
    return set(reachable(names, lambda name: (caller.name for caller, _ in module.calls.get(name, ()))))


def _counted(copies: Iterable[Copy]) -> Counter[str]:
    return Counter(each.function.name for each in copies)


def _choices(function: Function, operand: Operand) -> list[Operand]:
    """The values that branches and selects choose among, if they are few."""
    found, choices = [operand], []
    for each in found:
        if choice := function.defined_by(each.value, "phi", "select"):
            found += [
                arm for arm in dict.fromkeys(choice.operands[choice.opcode == "select" :]) if arm not in found
            ]
        else:
            choices.append(each)
    return choices if len(choices) <= _MOST_CHOICES else [operand]


def _is_exact(call: Instruction, operands: Sequence[Operand]) -> bool:
    """Whether its constants leave nothing to round, so that it is the same whoever works it out."""
    scalars = (each for each in operands[:2] if each.type in ("float", "double"))
    factors = [each.real for each in scalars if each.value[0] in "-0123456789"]
    if _stem(call) != "fmuladd":
        trivial = (0, 1) if _stem(call).lstrip("@").startswith(("log", "pow")) else (0,)
        return any(each in trivial or not math.isfinite(each) for each in factors)
    if any(abs(math.frexp(each)[0]) in (0, 0.5) or not math.isfinite(each) for each in factors):
        return True
    if len(factors) < 2 or not 1e-30 < abs(math.prod(factors)) < 1e30:
        return False
    exact, addend = Fraction(factors[0]) * Fraction(factors[1]), operands[2]
    rounded = _rounded(exact, addend.type)
    if addend.value[0] not in "-0123456789" or not abs(addend.real) < 1e30:
        return exact == rounded
    return len({_rounded(each + Fraction(addend.real), addend.type) for each in (exact, rounded)}) == 1


def _rounded(value: Fraction, type: str) -> Fraction:
    """To the precision of a type, with ties to even."""
    digits = 24 if type == "float" else 53
    unit = Fraction(2) ** (math.frexp(value)[1] - digits)
    return round(value / unit) * unit


def _constants(module: Module, function: Function) -> set[str]:
    """The values that are constant on some path or in some iteration, and so may be in a copy."""
    passed = (call.values for _, call in module.calls.get(function.name, ()))
    known = {
        parameter.value
        for values in passed
        for parameter, value in zip(function.signature.args, values, strict=False)
        if parameter.type != "ptr" and value[0] != "%"
    }

    def is_constant(value: str) -> bool:
        if address := Instruction.of_constant(value):
            return is_constant(address.values[0])
        if value[0] == "@":
            return value in module.variables and module.variables[value].is_constant
        return value[0] != "%" or value in known

    def follows(each: Instruction) -> bool:
        if each.opcode in ("phi", "select"):
            return any(map(is_constant, each.values[each.opcode == "select" :]))
        is_pure = not each.callee or each.callee.startswith("@llvm.") or is_inexact(each.callee)
        return is_pure and each.opcode not in _OPAQUE and all(map(is_constant, each.values))

    pending = list(function.definitions.items())
    while True:
        before = len(known)
        for name, each in pending:
            if follows(each):
                known.add(name)
        if len(known) == before:
            return known
        pending = [each for each in pending if each[0] not in known]

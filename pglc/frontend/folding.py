"""Keeps results identical where they depend on what clang happens to work out while compiling.

LLVM rounds a constant product before adding it, where the CPU would have fused the two. It fuses a wholly
constant `a * b + c` where the CPU would not, and its `cos(0.3)` is not always the C library's. Which operands
are constant depends on inlining and unrolling, and regions change both. So when an operation is at risk,
clang is asked what it does with the module as it stands, and its choices are repeated here.
"""

import re
from functools import cached_property

from pglc.frontend.callees import intrinsic_name, is_inexact, is_known
from pglc.ir.llvm.metadata import machine_of, source_position
from pglc.ir.llvm.module import NAME, Function, Instruction, Module, Operand
from pglc.toolchain.llvm_passes import optimised_by_clang

UNSURE = "%pglc.unsure"  # the start of the name of an operation whose result a region could not reproduce
SITED = "%pglc.sited"  # marks a function whose results may depend on where it is inlined
_TAG = re.compile(r"%pglc\.risk\d+_")
_MOST_UNROLLED = 8192  # iterations, since a loop may be unrolled whole once it has been vectorised


class _Foldable:
    """Which values inlining, unrolling or the forwarding of stores might turn into constants."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.known: dict[tuple[str, str], bool] = {}

    def at_risk(self) -> list[tuple[Function, Instruction]]:
        functions = (
            each
            for each in self.module.functions.values()
            if re.search(r"call [^@\n]*(float|double) @", each.text)
        )
        calls = (
            (function, each)
            for function in functions
            for each in function.instructions
            if each.opcode == "call"
        )
        return [(function, call) for function, call in calls if self._is_at_risk(function, call)]

    def _is_at_risk(self, function: Function, call: Instruction) -> bool:
        callee, operands = call.call.callee, [each.value for each in call.call.args]
        if intrinsic_name(callee) == "fmuladd":
            fuses = machine_of(self.module, function).fuses
            if any(_is_power_of_two(each) for each in operands[:2]):
                return False  # the product is exact either way
            operands = operands[:2] if fuses else operands
        elif not (is_inexact(callee) and is_known(self.module, call)):
            return False
        elif "pow" in callee and operands[1][0] == "%":  # some constant exponents become products and roots
            operands = operands[1:]
        return any(each[0] == "%" for each in operands) and all(
            self._may_fold(function, each) for each in operands
        )

    def _may_fold(self, function: Function, value: str) -> bool:
        key = (function.name, value)
        if value[0] == "%" and key not in self.known:
            self.known[key] = True  # which a loop's cycle will find
            self.known[key] = self._traced(function, value)
        return self.known.get(key, True)

    def _traced(self, function: Function, value: str) -> bool:
        definition = function.definitions.get(value)
        if definition is None:
            at = [each.value for each in function.signature.args].index(value)
            calls = self.module.calls.get(function.name, ())
            return any(
                at < len(call.call.args) and self._may_fold(caller, call.call.args[at].value)
                for caller, call in calls
            )
        operands = [
            each
            for each in definition.mentions
            if each[1:] not in function.blocks and each not in self.module.structs
        ]
        if definition.opcode == "alloca":
            return True
        if definition.opcode == "call" and definition.call.callee not in self.module.functions:
            if not is_known(self.module, definition):
                return "noalias" in definition.call.prefix
        elif definition.opcode == "phi" and _is_carried(function, definition):
            if not _has_few_trips(definition):
                return False
        elif definition.opcode == "load" and not self._may_be_set(
            function, Operand.parse(definition.parts[1]).value
        ):
            return False
        return all(self._may_fold(function, each) for each in operands)

    def _may_be_set(self, function: Function, address: str) -> bool:
        """Elements that a loop walks over are only known in constant tables and in local arrays."""
        is_indexed = False
        while (step := function.definitions.get(address)) and step.opcode == "getelementptr":
            is_indexed = is_indexed or any("%" in part for part in step.parts[2:])
            address = Operand.parse(step.parts[1]).value
        is_table = " constant " in f" {self.module.globals.get(address, '')}" or (
            step and step.opcode == "alloca"
        )
        return bool(is_table) or not is_indexed or (step is None and address[0] == "%")


def _is_power_of_two(literal: str) -> bool:
    return (
        re.fullmatch(r"-?(1|2|4|8)\.000000e\+00|-?5\.000000e-01|-?2\.500000e-01|-?0\.000000e\+00", literal)
        is not None
    )


def _is_carried(function: Function, phi: Instruction) -> bool:
    labels = list(function.blocks)
    return any(labels.index(each) >= labels.index(phi.block.label) for each in phi.incoming)


def _has_few_trips(phi: Instruction) -> bool:
    bounds = re.findall(r"= icmp .*, (-?\d+)(?:,|$)", "\n".join(phi.block.lines), re.MULTILINE)
    starts = [
        each.value
        for other in phi.block.phis
        for each in other.incoming.values()
        if re.fullmatch(r"-?\d+", each.value)
    ]
    return bool(bounds) and all(abs(int(each)) <= _MOST_UNROLLED for each in bounds + starts)


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(rf"%{NAME}", lambda found: names.get(found[0], found[0]), text)


class Forecast:
    """What the plain build makes of the operations at risk. In `module` each has a name that survives."""

    def __init__(self, module: Module, level: str) -> None:
        self.level = level
        names: dict[Function, dict[str, str]] = {}
        for number, (function, call) in enumerate(_Foldable(module).at_risk()):
            names.setdefault(function, {})[call.name or ""] = f"%pglc.risk{number}_"
        self.exposed = {function.name for function in names}
        self.module = (
            Module(module.edited({each: _renamed(each.text, own) for each, own in names.items()}))
            if names
            else module
        )

    @cached_property
    def _plain(self) -> Module:
        return Module(optimised_by_clang(self.module.text, f"-O{self.level}"))

    @cached_property
    def _copies(self) -> dict[object, list[tuple[str, str]]]:
        """The function and opcode of each copy of an operation in the plain build.

        A copy is known by its name or, since vectors lose their names, by its place in the source.
        """
        copies: dict[object, list[tuple[str, str]]] = {}
        for function in self._plain.functions.values():
            for each in function.instructions:
                tag = _TAG.match(each.name or "")
                is_product = each.opcode == "call" and "@llvm.fmuladd" in each.rest
                is_folded = each.opcode == "fadd" and each.rest.count("%") < 2
                if (
                    mark := tag[0]
                    if tag
                    else (is_product or is_folded) and source_position(self._plain, each)
                ):
                    copies.setdefault(mark, []).append((function.name, each.opcode))
        return copies

    @cached_property
    def _leading(self) -> set[str]:
        """The functions that lead to an operation at risk."""
        leading, pending = set(self.exposed), sorted(self.exposed)
        while pending:
            callers = {caller.name for caller, _ in self.module.calls.get(pending.pop(), ())} - leading
            leading |= callers
            pending += sorted(callers)
        return leading

    def inlined(self) -> set[str]:
        """Those of them that the plain build always inlines."""
        return {name for name in self._leading if name in self.module.calls and name not in self._plain.calls}

    def _is_never_inlined(self, name: str) -> bool:
        callers = {caller.name for caller, _ in self._plain.calls.get(name, ())}
        attributes = self.module.attributes(self.module.functions[name].signature.suffix)
        return name in callers or "noinline" in attributes.split()

    def applied(self, module: Module) -> Module:
        """Round the products that the plain build rounds, and mark what it treats in more than one way."""
        if not self.exposed:
            return module
        texts: dict[Function, str] = {}
        for number, (function, call) in enumerate(_Foldable(module).at_risk()):
            tag = _TAG.match(call.name or "")
            if tag is None or call.name is None:
                continue
            marks = {tag[0], source_position(module, call)}
            copies = [
                (owner, opcode) for mark in marks if mark for owner, opcode in self._copies.get(mark, ())
            ]
            fates = {opcode for owner, opcode in copies if owner == function.name} or {
                opcode for _, opcode in copies
            }
            is_product = intrinsic_name(call.call.callee) == "fmuladd"
            fuses = is_product and machine_of(module, function).fuses
            place = f", !dbg {call.metadata('dbg')}" if call.metadata("dbg") else ""
            text = texts.get(function, function.text)
            if fuses and fates and "call" not in fates:
                (type, a), (_, b), (_, c) = call.call.args
                product = f"%pglc.product{number}"
                rounded = f"  {product} = fmul {type} {a}, {b}\n  {call.name} = fadd {type} {product}, {c}"
                texts[function] = text.replace(call.text, rounded)
            elif not (fates <= {"call"} if fuses else bool(fates) if is_product else fates == {"call"}):
                texts[function] = text.replace(
                    call.text, f"{call.text}\n  {UNSURE}{number} = freeze i1 true{place}"
                )
        # What is folded in these may depend on where they are called from, so a region must not call them.
        for name in self._leading & module.calls.keys():
            if not self._is_never_inlined(name):
                function = module.functions[name]
                text = texts.get(function, function.text)
                texts[function] = re.sub(r"\n  ret ", f"\n  {SITED} = freeze i1 true\n  ret ", text, count=1)
        return Module(module.edited(texts))

"""Executes a whole region in Python, with a bytearray for the program's memory and offsets for pointers."""

import math
import operator

import numpy as np

from pglc.ir.build import float_value, op, real
from pglc.ir.expr import Const, Element, Load, Op, const
from pglc.ir.interpreter import Interpreter
from pglc.ir.poly import base_and_offset
from pglc.ir.region import Require
from pglc.ir.stmt import Assume, Call, Local, Store, Touch
from pglc.ir.types import I64, PTR

ARITHMETIC = {
    "fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv,
    "fneg": operator.neg, "fabs": abs, "sqrt": np.sqrt, "minnum": np.fmin, "maxnum": np.fmax,
    "fmuladd": lambda a, b, c: a * b + c, "fpext": float, "fptrunc": float,
}  # fmt: skip
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


class GuardFailed(Exception):
    pass


def number(constant):
    return np.dtype(f"f{constant.type.bytes}").type(float_value(constant))


class Execution(Interpreter):
    """Scalar code only. What it cannot do fails, and is never skipped."""

    def __init__(self, known, memory):
        super().__init__(known)
        self.memory = memory

    def apply(self, node, operands):
        if isinstance(node, Element):
            base, offset = base_and_offset(node)
            return self.value(op("ptradd", base, offset.expr()))
        if isinstance(node, Load):
            return const(int.from_bytes(self.memory[self._span(*operands, node.type)], "little"), node.type)
        result = super().apply(node, operands)
        return self._operation(node, operands) if isinstance(result, Op) else result

    def _operation(self, node, operands):
        opcode = node.opcode
        assert all(isinstance(each, Const) for each in operands), f"an operand of {opcode} is not set"
        if opcode in ARITHMETIC:
            return real(ARITHMETIC[opcode](*map(number, operands)), node.type)
        if opcode[:2] in ("fo", "fu") and opcode[2:] in RELATIONS:
            a, b = map(number, operands)
            holds = opcode[1] == "u" if np.isnan([a, b]).any() else RELATIONS[opcode[2:]](a, b)
            return const(int(holds), node.type)
        if opcode in ("sitofp", "uitofp"):
            return real(operands[0].value if opcode == "sitofp" else operands[0].unsigned, node.type)
        if opcode in ("fptosi", "fptoui"):
            return const(int(number(*operands)), node.type)
        if opcode == "abs":
            return const(abs(operands[0].value), node.type)
        assert operands[0].type == PTR or node.type == PTR, f"cannot execute {opcode}"
        integers = [const(each.value, I64) for each in operands]
        if len(integers) == 2:
            integers = [op({"ptradd": "add", "ptrdiff": "sub"}.get(opcode, opcode), *integers)]
        return const(integers[0].value, node.type)

    def _span(self, address, type):
        assert 0 <= address.value <= len(self.memory) - type.bytes, "an access lies outside the memory"
        return slice(address.value, address.value + type.bytes)

    def effect(self, stmt):
        if type(stmt) is Store:
            address, value = map(self.value, stmt.values)
            self.memory[self._span(address, value.type)] = value.unsigned.to_bytes(value.type.bytes, "little")
        elif isinstance(stmt, Call):
            function = getattr(math, stmt.function.removesuffix("f"))
            operands = (number(self.value(each)) for each in stmt.args)
            self.known[stmt.target] = real(function(*operands), stmt.target.type)
        elif isinstance(stmt, Local):
            self.known[stmt.target] = const(len(self.memory), PTR)
            self.memory.extend(bytes(stmt.bytes))
        elif isinstance(stmt, Require):
            if not self.value(stmt.condition).value:
                raise GuardFailed(stmt.reason)
        else:
            assert isinstance(stmt, Assume | Touch), f"cannot execute a {type(stmt).__name__}"

    def undecided(self, stmt):
        raise AssertionError(f"the test of a {type(stmt).__name__} is not known")


def executed(region, arguments, memory):
    """Runs the prologue and the body on `memory`, given the parameters by name, and gives the results."""
    execution = Execution(
        {
            each: (real if each.type.kind == "float" else const)(arguments[each.name], each.type)
            for each in region.parameters
        },
        memory,
    )
    execution.run((*region.prologue, *region.body))
    results = [execution.value(each) for each in region.results]
    return [float_value(each) if each.type.kind == "float" else each.value for each in results]

"""Kernels as OpenCL C 1.2.

Integers are unsigned, so that they wrap, and lie in the low bits of a uint or a ulong whose other bits are 0.
"""

from collections.abc import Iterator, Sequence

from pglc.ir.build import FLOAT_COMPARISONS, INTEGER_COMPARISONS
from pglc.ir.expr import Const, Expr, Load, Op, Var, ordered
from pglc.ir.gpu import GROUP, GROUP_THREADS, THREAD, Barrier, Exit, Kernel, Shared, Unrolled
from pglc.ir.poly import base_and_offset
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Atomic, Block, Call, For, If, Local, Stmt, Store, While, assigned, walk
from pglc.ir.types import F64, Type

_UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "one", "ne": "oeq", "lt": "oge", "le": "ogt", "gt": "ole", "ge": "olt"}

# {0} is an operand as it is kept, and {s[0]} the same with its sign. The result is cut to its width.
_TEMPLATES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "udiv": "{0} / {1}",
    "urem": "{0} % {1}",
    "sdiv": "{s[0]} / {s[1]}",
    "srem": "{s[0]} % {s[1]}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shl": "{0} << {1}",
    "lshr": "{0} >> {1}",
    "ashr": "{s[0]} >> {1}",
    "umin": "min({0}, {1})",
    "umax": "max({0}, {1})",
    "smin": "min({s[0]}, {s[1]})",
    "smax": "max({s[0]}, {s[1]})",
    "abs": "abs({s[0]})",
    "floordiv": "({s[0]} - ({s[0]} < 0 ? {s[1]} - 1 : 0)) / {s[1]}",
    "floormod": "({s[0]} % {s[1]} + {s[1]}) % {s[1]}",
    "ptradd": "{0} + {1}",
    "ptrdiff": "{0} - {1}",
    "ptrtoint": "{0}",
    "trunc": "{0}",
    "zext": "{0}",
    "sext": "{s[0]}",
    "select": "{0} ? {1} : {2}",
    "ctpop": "popcount({0})",
    "ctlz": "clz({0}) - {spare}",
    "cttz": "{0} ? popcount(~{0} & ({0} - 1)) : {bits}",
    "fshl": "{2} % {bits} ? {0} << {2} % {bits} | {1} >> ({bits} - {2} % {bits}) : {0}",
    "fshr": "{2} % {bits} ? {1} >> {2} % {bits} | {0} << ({bits} - {2} % {bits}) : {1}",
    "uadd.sat": "add_sat({0} << {spare}, {1} << {spare}) >> {spare}",
    "usub.sat": "sub_sat({0}, {1})",
    "sadd.sat": "add_sat(({signed})({0} << {spare}), ({signed})({1} << {spare})) >> {spare}",
    "ssub.sat": "sub_sat(({signed})({0} << {spare}), ({signed})({1} << {spare})) >> {spare}",
    "fadd": "{0} + {1}",
    "fsub": "{0} - {1}",
    "fmul": "{0} * {1}",
    "fdiv": "{0} / {1}",
    "fneg": "-{0}",
    "fma": "fma({0}, {1}, {2})",
    "sqrt": "sqrt({0})",
    "fabs": "fabs({0})",
    "copysign": "copysign({0}, {1})",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "ftrunc": "trunc({0})",
    "round": "round({0})",
    "rint": "rint({0})",
    "nearbyint": "rint({0})",
    "roundeven": "rint({0})",
    "fpext": "{0}",
    "fptrunc": "{0}",
    "sitofp": "{s[0]}",
    "uitofp": "{0}",
    "fptosi": "convert_{signed}({0})",
    "fptoui": "convert_{type}({0})",
    "bitcast": "as_{type}({0})",
}


def _c_type(type: Type) -> str:
    if type.kind == "float":
        return "float" if type.bits == 32 else "double"
    return "uint" if type.bits <= 32 else "ulong"


def _spare_bits(type: Type) -> int:
    return (32 if type.bits <= 32 else 64) - type.bits


def _signed(text: str, type: Type) -> str:
    name, spare = _c_type(type)[1:], _spare_bits(type)
    return f"(({name})({text} << {spare}) >> {spare})" if spare else f"({name}){text}"


def _cut(text: str, type: Type) -> str:
    is_narrow = type.kind == "int" and _spare_bits(type)
    return f"({_c_type(type)})({text})" + (f" & {(1 << type.bits) - 1}u" if is_narrow else "")


def _float_comparison(predicate: str, a: str, b: str) -> str:
    if predicate in ("ord", "uno"):
        return f"{'!' * (predicate == 'uno')}({a} == {a} && {b} == {b})"
    if predicate[0] == "u":
        return f"!({_float_comparison(_OPPOSITES[predicate[1:]], a, b)})"
    return f"{a} < {b} || {a} > {b}" if predicate == "one" else f"{a} {_RELATIONS[predicate[1:]]} {b}"


def _operation(node: Op, args: list[str]) -> str:
    opcode, type = node.opcode, node.type
    signed = [_signed(text, each.type) for text, each in zip(args, node.args, strict=True)]
    if opcode in INTEGER_COMPARISONS:
        return f" {_RELATIONS[opcode[-2:]]} ".join(signed if opcode[0] == "s" else args)
    if opcode in FLOAT_COMPARISONS:
        return _float_comparison(opcode[1:], *args)
    if opcode in ("bswap", "bitreverse"):
        width = 8 if opcode == "bswap" else 1
        moves = range(0, type.bits, width)
        return " | ".join(
            f"({args[0]} >> {at} & {(1 << width) - 1}) << {type.bits - width - at}" for at in moves
        )
    if opcode not in _TEMPLATES:
        raise Refusal(Obstacle.OPERATION, "it has an operation that kernels lack")
    name = _c_type(type)
    return _TEMPLATES[opcode].format(
        *args, s=signed, type=name, signed=name[1:], bits=type.bits, spare=_spare_bits(type)
    )


class _Writer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.names: dict[Var, str] = {}
        self.spaces = dict.fromkeys(kernel.pointers, "__global")
        self.known: dict[Expr, str] = {}
        self.lines: list[str] = []
        self.depth = 1
        self.count = 0
        self.has_doubles = False
        barriers = [stmt for stmt in kernel.body if isinstance(stmt, Barrier)]
        exits = any(isinstance(stmt, Exit) for stmt in walk(kernel.body))
        self.way_out = barriers[-1] if barriers and exits else None  # every work-item must reach it

    def name(self, variable: Var) -> str:
        plain = "".join(each for each in variable.name if each.isascii() and each.isalnum())
        return self.names.setdefault(variable, f"v{len(self.names)}_{plain}")

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def value(self, node: Expr) -> str:
        """A literal or a name. The lines that compute it go before the statement at hand."""
        self.has_doubles |= node.type == F64
        if isinstance(node, Const):
            literal = f"{node.unsigned:#x}{'u' if node.type.bits <= 32 else 'ul'}"
            return f"as_{_c_type(node.type)}({literal})" if node.type.kind == "float" else literal
        if isinstance(node, Var):
            return f"(ulong){self.name(node)}" if node in self.spaces else self.name(node)
        if node not in self.known:
            if isinstance(node, Load):
                text = self._cell(node.address, node.type)
            else:
                assert isinstance(node, Op), node
                text = _operation(node, [self.value(each) for each in node.args])
            self.count += 1
            self.known[node] = f"t{self.count}"
            self.line(f"{_c_type(node.type)} t{self.count} = {_cut(text, node.type)};")
        return self.known[node]

    def _pointer(self, address: Expr, type: str) -> str:
        base, offset = base_and_offset(address)
        assert isinstance(base, Var)
        return f"({self.spaces[base]} {type} *)({self.name(base)} + (long){self.value(offset.expr())})"

    def _cell(self, address: Expr, type: Type) -> str:
        return "*" + self._pointer(
            address, f"any_{_c_type(type) if type.kind == 'float' else _UNSIGNED[type.bytes]}"
        )

    def _inside(self, opening: str, block: Block) -> None:
        self.line(opening)
        self.depth += 1
        self.block(block)
        self.depth -= 1
        self.line("}")

    def block(self, block: Block) -> None:
        self.known = {}
        for stmt in block:
            self._statement(stmt)
            if stmt.blocks or not isinstance(stmt, Assign):
                self.known = {}
            else:
                self.known = {
                    node: name for node, name in self.known.items() if stmt.target not in node.variables
                }

    def _statement(self, stmt: Stmt) -> None:
        match stmt:
            case Assign():
                self.line(f"{self.name(stmt.target)} = {self.value(stmt.value)};")
            case Atomic():
                type, is_signed = _c_type(stmt.value.type), stmt.opcode in ("smin", "smax")
                function = f"{'atomic' if type == 'uint' else 'atom'}_{stmt.opcode[-3:]}"
                type = type[1:] if is_signed else type
                pointer = self._pointer(stmt.address, f"volatile {type}")
                self.line(f"{function}({pointer}, ({type}){self.value(stmt.value)});")
            case Store():
                self.line(f"{self._cell(stmt.address, stmt.value.type)} = {self.value(stmt.value)};")
            case Call():
                args = (
                    _signed(self.value(each), each.type) if each.type.kind == "int" else self.value(each)
                    for each in stmt.args
                )
                function = stmt.function if stmt.args[0].type == F64 else stmt.function[:-1]
                self.line(f"{self.name(stmt.target)} = {function}({', '.join(args)});")
            case If():
                self._inside(f"if ({self.value(stmt.condition)}) {{", stmt.then)
                if stmt.otherwise:
                    self._inside("else {", stmt.otherwise)
            case For():
                lower, upper, own = self.value(stmt.lower), self.value(stmt.upper), self.name(stmt.index)
                if isinstance(stmt, Unrolled):
                    self.line("#pragma unroll")
                self._inside(
                    f"for (ulong {own} = {lower}, end = {upper}; (long){own} < (long)end; {own}++) {{",
                    stmt.body,
                )
            case While():
                self._inside("for (;;) {", (*stmt.head, If(stmt.condition, stmt.tail, (_BREAK,))))
            case Barrier():
                self.line("leave: " * (stmt is self.way_out) + "barrier(CLK_LOCAL_MEM_FENCE);")
            case Exit():
                self.line("break;" if stmt is _BREAK else "goto leave;" if self.way_out else "return;")
            case _:
                assert isinstance(stmt, Local), stmt

    def text(self, name: str) -> Iterator[str]:
        kernel = self.kernel
        parameters = [
            f"__global uchar *{'restrict ' * bool(at)}{self.name(each)}"
            for at, each in enumerate(kernel.pointers)
        ]
        parameters += [f"ulong {self.name(each)}" for each in kernel.words]
        self.line(f"ulong {self.name(GROUP)} = get_group_id(0), {self.name(THREAD)} = get_local_id(0);")
        for stmt in walk(kernel.body):
            if isinstance(stmt, Local) and stmt.target not in self.spaces:
                space = self.spaces[stmt.target] = "__local" if isinstance(stmt, Shared) else "__private"
                array = f"{self.name(stmt.target)}[{max(stmt.bytes, 1)}]"
                self.line(f"{space} uchar {array} __attribute__((aligned(16)));")
        for each in ordered(assigned(kernel.body) - self.spaces.keys()):
            self.has_doubles |= each.type == F64
            self.line(f"{_c_type(each.type)} {self.name(each)} = 0;")
        self.block(kernel.body)
        yield f"__kernel __attribute__((reqd_work_group_size({GROUP_THREADS}, 1, 1)))"
        yield f"void {name}({', '.join(parameters)})\n{{"
        yield from self.lines
        yield "}\n"


_BREAK = Exit()


def source(kernels: Sequence[Kernel]) -> tuple[str, bool]:
    """A program whose kernels are `k0`, `k1` and so on, and whether it needs double precision."""
    writers = [_Writer(each) for each in kernels]
    lines = [line for at, writer in enumerate(writers) for line in writer.text(f"k{at}")]
    has_doubles = any(writer.has_doubles for writer in writers)
    extensions = ["fp64"] * has_doubles + [
        "int64_base_atomics" if stmt.opcode == "add" else "int64_extended_atomics"
        for kernel in kernels
        for stmt in walk(kernel.body)
        if isinstance(stmt, Atomic) and stmt.value.type.bits == 64
    ]
    types = [*_UNSIGNED.values(), "float", *["double"] * has_doubles]
    header = [
        "#pragma OPENCL FP_CONTRACT OFF",
        *(f"#pragma OPENCL EXTENSION cl_khr_{each} : enable" for each in dict.fromkeys(extensions)),
        *(f"typedef {each} __attribute__((may_alias)) any_{each};" for each in types),
    ]
    return "\n".join([*header, "", *lines]), has_doubles

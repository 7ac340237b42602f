"""Translates the PTX that pglc emits to C, for mock_cuda.c to run: python ptx_to_c.py < in.ptx > out.c

It follows the PTX manual, and is strict where a GPU is: an access must be aligned, arithmetic gives the
canonical NaN, conversions saturate, memory starts as rubbish, and floating-point arithmetic with no rounding
mode, which ptxas may fuse, is refused. A thread that reaches an instruction which is refused, or which only
libdevice uses, aborts.
"""

import re
import sys

PRELUDE = """#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef uint64_t u64; typedef uint32_t u32; typedef uint16_t u16; typedef uint8_t u8;
typedef int64_t s64; typedef int32_t s32; typedef int16_t s16; typedef int8_t s8;
static float f32(u64 x) { return (union { u32 i; float f; }){ x }.f; }
static double f64(u64 x) { return (union { u64 i; double f; }){ x }.f; }
static u64 of_f32(float x) { return x != x ? 0x7fffffff : (union { float f; u32 i; }){ x }.i; }
static u64 of_f64(double x) { return x != x ? -1ull >> 1 : (union { double f; u64 i; }){ x }.i; }
static u64 saturated(double x, int bits, int is_signed, int is_wide) {
    double end = __builtin_ldexp(1, bits - is_signed);
    u64 most = -1ull >> (64 - bits + is_signed);
    if (x != x)
        return is_wide ? 1ull << (bits - 1) : 0;
    return x >= end ? most : !is_signed ? (x > 0 ? (u64)x : 0) : x < -end ? ~most : (u64)(s64)x;
}
static double minimum(double a, double b) {
    return a != a || b < a || (a == b && __builtin_signbit(b)) ? b : a;
}
static u64 prmt(u64 bytes, u32 picks) {
    u64 out = 0;
    for (int at = 0; at < 4; at++, picks >>= 4) {
        u8 byte = bytes >> 8 * (picks & 7);
        out |= (u64)(u8)(picks & 8 ? (s8)byte >> 7 : byte) << 8 * at;
    }
    return out;
}
#define RUNS_FIRST (ids[0] + ids[1] + ids[2] + 3 == ids[6] + ids[7] + ids[8])
void *mock_access(u64 address, int bytes, int is_global);
"""
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^"}
RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
IDS = [f"%{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
NOT_MODELLED = set("ftz sat satfinite approx full NaN xorsign relu cc rz rm rp rna".split())


def raw(operand):
    if operand in IDS:
        return f"(u64)ids[{IDS.index(operand)}]"
    if found := re.search(r"_param_(\d+)$", operand):
        return f"(u64)parameters[{found[1]}]"
    if re.match("0[fd]", operand, re.IGNORECASE):
        return f"0x{operand[2:]}ull"
    if operand[0] == "%" or operand.startswith("__local"):
        return f"(u64)t->{operand}" if operand[0] != "%" else f"t->{operand[1:]}"
    return f"(u64){operand.rstrip('U')}ull" if re.match(r"-?\d", operand) else f"(u64)&g_{operand}"


def read(operand, type):
    if type == "pred":
        return f"({raw(operand)} & 1)"
    return f"{type}({raw(operand)})" if type[0] == "f" else f"(({type.replace('b', 'u')}){raw(operand)})"


def write(target, value, type):
    cast = {"f": f"of_{type}", "p": "1 & "}.get(type[0], f"({type.replace('b', 'u')})")
    return f"{raw(target)} = {cast}({value});"


def memory(name, modifiers, operands):
    type = modifiers[-1].replace("b", "u").replace("f", "u")
    address = next(each for each in operands if each[0] == "[")[1:-1]
    base, _, offset = address.partition("+")
    values = [each for each in operands if each[0] != "["]
    size = int(type[1:]) // 8 * (1 if name == "atom" else len(values))
    cells = f"{type} *at = mock_access({raw(base)} + {offset or 0}, {size}, {int('global' in modifiers)});"
    if "param" in modifiers:
        cells = f"{type} at[{len(values)}]; memcpy(at, (char *){raw(base)} + {offset or 0}, sizeof at);"
    if name == "atom":
        assert modifiers[-1][0] != "f"
        opcode = next(each for each in modifiers if each in (*OPERATORS, "min", "max", "cas", "exch"))
        new = arithmetic(opcode, [type], ["*at", *(read(each, type) for each in values[1:])])
        return f"{{ {cells} u64 old = *at; *at = {new}; {raw(values[0])} = old; }}"
    moves = (
        f"{raw(each)} = at[{n}];" if name == "ld" else f"at[{n}] = {raw(each)};"
        for n, each in enumerate(values)
    )
    return f"{{ {cells} {' '.join(moves)} }}"


def arithmetic(name, modifiers, a):
    type = modifiers[-1]
    if type[0] == "f":
        assert name in ("neg", "abs", "copysign", "min", "max") or modifiers[:-1] == ["rn"], (name, modifiers)
        if name in ("min", "max"):
            return "{0}minimum({0}{1}, {0}{2})".format("-" * (name == "max"), *a)
        function = "f" * (name == "abs") + name + "f" * (type == "f32")
        if name in ("fma", "sqrt", "abs", "copysign"):
            return f"__builtin_{function}({', '.join(a[::-1] if name == 'copysign' else a)})"
    bits = 1 if type == "pred" else int(type[1:])
    if name in ("mul", "mad") and type[0] != "f":
        product = f"(unsigned __int128){a[0]} * {a[1]}" + f" >> {bits}" * (modifiers[0] == "hi")
        return f"({product}) + {a[2]}" if name == "mad" else product
    if name in ("div", "rem") and type[0] != "f":
        return f"{a[1]} ? (__int128){a[0]} {OPERATORS[name]} {a[1]} : -1"
    if name in OPERATORS:
        return f"{a[0]} {OPERATORS[name]} {a[1]}"
    return {
        "min": "{0} < {1} ? {0} : {1}",
        "max": "{0} > {1} ? {0} : {1}",
        "abs": "{0} < 0 ? -{0} : {0}",
        "cas": "{0} == {1} ? {2} : {0}",
        "exch": "{1}",
        "neg": "-{0}",
        "not": "~{0}",
        "rcp": "1 / {0}",
        "popc": "__builtin_popcountll({0})",
        "clz": "{0} ? __builtin_clzll({0}) - 64 + {bits} : {bits}",
        "prmt": "prmt((u64){1} << 32 | {0}, {2})",
        "shl": "{1} < {bits} ? (u64){0} << {1} : 0",
        "shr": "(__int128){0} >> ({1} < {bits} ? {1} : {bits})",
        "bfe": "(({type})({0} << ({bits} - {1} - {2}))) >> ({bits} - {2})",
        "bfi": "{1} & ~(((1ull << {3}) - 1) << {2}) | ({0} & (1ull << {3}) - 1) << {2}",
    }[name].format(*a, bits=bits, type=type)


def instruction(opcode, operands):
    name, *modifiers = opcode.split(".")
    assert NOT_MODELLED.isdisjoint(modifiers)
    if name in ("ld", "st", "atom"):
        return memory(name, modifiers, operands)
    if name in ("bra", "ret", "exit"):
        return f"goto {operands[0][1:]};" if name == "bra" else "return -1;"
    if name in ("membar", "fence"):
        return ";"
    type, (target, *sources) = modifiers[-1], operands
    if name in ("mov", "cvta") and len(sources) == 1:
        return write(target, raw(sources[0]), type.replace("f", "u"))
    if name == "mov":
        width = int(type[1:]) // len(sources)
        parts = (f"(u64)(u{width}){raw(each)} << {at * width}" for at, each in enumerate(sources))
        return write(target, " | ".join(parts), type)
    if name == "unpack":
        width = int(type[1:]) // len(sources)
        parts = ((each, f"{raw(sources[-1])} >> {at * width}") for at, each in enumerate(operands[:-1]))
        return " ".join(write(each, value, f"u{width}") for each, value in parts if each[0] == "%")
    if name == "selp":
        return f"{raw(target)} = {read(sources[2], 'pred')} ? {raw(sources[0])} : {raw(sources[1])};"
    if name == "shf":
        whole, count = f"({raw(sources[1])} << 32 | (u32){raw(sources[0])})", f"({raw(sources[2])} & 31)"
        assert modifiers[1] == "wrap"
        return write(
            target, f"{whole} << {count} >> 32" if modifiers[0] == "l" else f"{whole} >> {count}", type
        )
    a = [read(each, type) for each in sources]
    if name == "cvt":
        value = f"__builtin_{ROUNDINGS[modifiers[0]]}({a[0]})" if modifiers[0] in ROUNDINGS else a[0]
        result = modifiers[-2]
        if type[0] == "f" and result[0] != "f":
            is_wide = "64" in (type[1:], result[1:])
            value = f"saturated({value}, {result[1:]}, {result[0] == 's':d}, {is_wide:d})"
        return write(target, value, result)
    if name == "setp":
        assert len(modifiers) == 2
        test, unordered = modifiers[0], f"({a[0]} != {a[0]} || {a[1]} != {a[1]})"
        if test in ("nan", "num"):
            return write(target, "!" * (test == "num") + unordered, "pred")
        relation = f"{a[0]} {RELATIONS[test[:2]]} {a[1]}"
        return write(
            target, f"{unordered} || {relation}" if test[2:] else f"!{unordered} && {relation}", "pred"
        )
    if name in ("shl", "shr"):
        a[1] = read(sources[1], "u32")
    result = f"{type[0]}{2 * int(type[1:])}" if modifiers[0] == "wide" else type
    if name == "mad":
        a[2] = read(sources[2], result)
    return write(target, arithmetic(name, modifiers, a), result)


def variable(line):
    """A definition in C, for a line that declares one in PTX."""
    found = re.match(r"(?:\.\w+ )?\.(shared|local|global) .*\.\w(\d+)\s+([\w$]+)(\[\d*\])?( = .*)?", line)
    if not found:
        return None
    size = "[48 << 10]" if found[4] == "[]" else found[4] or ""
    value = re.sub(r"0[fd](?=[0-9A-F]{8})", "0x", found[5] or "")
    return f"_Alignas(128) u{found[2]} {'g_' * (found[1] != 'local')}{found[3]}{size}{value};"


def statement(line):
    try:
        guard, opcode, operands = re.fullmatch(r"(?:@(\S+)\s+)?(\S+)\s*(.*)", line).groups()
        text = instruction(opcode, [each.strip() for each in operands.split(",")])
    except (AssertionError, LookupError, ValueError):
        return f'fputs("mock CUDA: {line}\\n", stderr), abort();'
    negation = "!" * (guard or "").startswith("!")
    return f"if ({negation}{raw(guard.lstrip('!'))}) {{ {text} }}" if guard else text


def kernel(name, body):
    """A function that runs one thread up to its next barrier, and returns that one's number, or -1."""
    body = re.sub(r"{ // callseq.*?} // callseq", "call;", body, flags=re.DOTALL)
    body = re.sub(r"mov(\.b\d+\s+{)", r"unpack\1", body)
    fields = [f"u64 {each};" for each in sorted(set(re.findall(r"%(\w+)\b(?!\.[xyz])", body)))]
    shared, lines, barriers = [], [], 0
    for line in filter(None, map(str.strip, re.sub(r"//.*|[{}]", "", body).replace(";", "\n").splitlines())):
        if declaration := variable(line):
            (fields if ".local" in line else shared).append(declaration.replace("(128)", "(16)"))
        elif line.endswith(":"):
            lines.append(f"{line[1:]};")
        elif line.startswith("bar."):
            barriers += 1
            lines.append(f"return {barriers}; case {barriers}:;")
        elif line[0] != ".":
            lines.append(statement(line))
    return "\n".join(
        [
            f"struct {name} {{ int resume; {' '.join(fields)} }};",
            f"const int {name}_bytes = sizeof(struct {name});",
            f"int {name}_run(struct {name} *t, void **parameters, const unsigned *ids) {{",
            *(f"static {each}" for each in shared),
            "switch (t->resume) { case 0:;",
            *(
                f"if (RUNS_FIRST) memset(&{at}, 0xcd, sizeof {at});"
                for at in re.findall(r"\bg_[\w$]+", " ".join(shared))
            ),
            *lines,
            "} abort(); }",
        ]
    )


def translated(ptx):
    parts = [PRELUDE, *filter(None, map(variable, ptx.replace(";", "").splitlines()))]
    for name, limits, body in re.findall(r"\.entry (\w+)\(.*?\)(.*?)\n{(.*?)\n}", ptx, re.DOTALL):
        sizes = re.search(r"ntid (.*)", limits)
        threads = sizes[1].replace(",", "*") if sizes else 1024
        parts += [kernel(name, body), f"const int {name}_threads = {threads};"]
    return "\n".join(parts)


if __name__ == "__main__":
    print(translated(sys.stdin.read()))

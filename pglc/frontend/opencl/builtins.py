"""Writes, in OpenCL C, the built-in functions that a source names. Any other name stays undeclared."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import permutations, product

from pglc.frontend.callees import MATH_FUNCTIONS

INTEGER_BITS = {
    "char": 8,
    "uchar": 8,
    "short": 16,
    "ushort": 16,
    "int": 32,
    "uint": 32,
    "long": 64,
    "ulong": 64,
}
_BITS = INTEGER_BITS | {"float": 32, "double": 64}
_INTEGERS, _FLOATS, _ALL = tuple(INTEGER_BITS), ("float", "double"), tuple(_BITS)
_WIDTHS = (2, 3, 4, 8, 16)
_CONSTANTS = {
    "E": math.e, "LOG2E": 1 / math.log(2), "LOG10E": math.log10(math.e), "LN2": math.log(2),
    "LN10": math.log(10), "PI": math.pi, "PI_2": math.pi / 2, "PI_4": math.pi / 4, "1_PI": 1 / math.pi,
    "2_PI": 2 / math.pi, "2_SQRTPI": 2 / math.sqrt(math.pi), "SQRT2": math.sqrt(2), "SQRT1_2": math.sqrt(0.5),
}  # fmt: skip
_UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 exp10 expm1 fabs floor
log log2 log10 log1p logb lgamma rint round sin sinh sqrt tan tanh tgamma trunc"""
_TESTS = ("isnan", "isinf", "isfinite", "isnormal", "signbit")
_COMPARISONS = {
    "isequal": "a == b", "isnotequal": "a != b", "isgreater": "a > b", "isgreaterequal": "a >= b",
    "isless": "a < b", "islessequal": "a <= b", "islessgreater": "a < b || a > b",
    "isordered": "a == a && b == b", "isunordered": "a != a || b != b",
}  # fmt: skip
_EXACT = "ceil copysign fabs floor rint round sqrt trunc"  # a GPU has instructions for these
_MAGNITUDE = (
    "__builtin_fabs(a) %s __builtin_fabs(b) ? a : __builtin_fabs(b) %s __builtin_fabs(a) ? b : %s(a, b)"
)
# The whole half-turns are taken out exactly, so that the angle is small.
_HALF_TURNS = (
    "({{ double n = __builtin_rint(a), s = __builtin_sin(M_PI * (%s)); "
    "%s__builtin_fmod(n, 2) != 0 ? -s : s; }})"
)
_SMOOTH = "({{ {T} t = (c - a) / (b - a); t = t < 0 ? 0 : t > 1 ? 1 : t; t * t * (3 - 2 * t); }})"
_SATURATED = "({{ {T} t; __builtin_%s_overflow(a, b, &t) ? (b %s 0 ? {least} : {most}) : t; }})"
# It has the special values of exp(b * log(a)).
_POWR = (
    "!(a >= 0) || b != b || (b == 0 && (a == 0 || __builtin_isinf(a))) || (a == 1 && __builtin_isinf(b))"
    " ? NAN : __builtin_pow{f}(__builtin_fabs{f}(a), b)"
)
_BINARY = "atan2 copysign fdim fmod hypot nextafter pow remainder"

# Functions of each lane: the types, the signatures and the value. A signature is the result and then the
# parameters a, b and c: T is the type, S its scalar, U its unsigned twin, I an int and J a scalar int.
# B is a truth, which a vector gives as -1.
_LANEWISE: dict[str, list[tuple[tuple[str, ...], str, str]]] = {
    **{name: [(_FLOATS, "TT", f"__builtin_{name}{{f}}(a)")] for name in _UNARY.split()},
    **{name: [(_FLOATS, "TTT", f"__builtin_{name}{{f}}(a, b)")] for name in _BINARY.split()},
    **{name: [(_FLOATS, "TTT TTS", f"__builtin_{name}{{f}}(a, b)")] for name in ("fmin", "fmax")},
    **{name: [(_FLOATS, "BT", f"__builtin_{name}(a) != 0")] for name in _TESTS},
    **{name: [(_FLOATS, "BTT", value)] for name, value in _COMPARISONS.items()},
    **{f"{name}pi": [(_FLOATS, "TT", f"__builtin_{name}(a) / M_PI")] for name in ("acos", "asin", "atan")},
    "atan2pi": [(_FLOATS, "TTT", "__builtin_atan2(a, b) / M_PI")],
    "sinpi": [(_FLOATS, "TT", _HALF_TURNS % ("a - n", "a - n == 0 ? __builtin_copysign(0, a) : "))],
    "cospi": [(_FLOATS, "TT", _HALF_TURNS % ("0.5 - __builtin_fabs(a - n)", ""))],
    "maxmag": [(_FLOATS, "TTT", _MAGNITUDE % (">", ">", "__builtin_fmax"))],
    "minmag": [(_FLOATS, "TTT", _MAGNITUDE % ("<", "<", "__builtin_fmin"))],
    "ilogb": [(_FLOATS, "IT", "a == 0 ? FP_ILOGB0 : a != a ? FP_ILOGBNAN : __builtin_ilogb{f}(a)")],
    "fma": [(_FLOATS, "TTTT", "__builtin_fma{f}(a, b, c)")],
    "mad": [(_FLOATS, "TTTT", "a * b + c")],
    "powr": [(_FLOATS, "TTT", _POWR)],
    "pown": [(_FLOATS, "TTI", "__builtin_pow(a, b)")],
    "ldexp": [(_FLOATS, "TTI TTJ", "__builtin_ldexp{f}(a, b)")],
    "rsqrt": [(_FLOATS, "TT", "1 / __builtin_sqrt{f}(a)")],
    "recip": [(_FLOATS, "TT", "1 / a")],
    "divide": [(_FLOATS, "TTT", "a / b")],
    "degrees": [(_FLOATS, "TT", "a * ({T})(180 / M_PI)")],
    "radians": [(_FLOATS, "TT", "a * ({T})(M_PI / 180)")],
    "mix": [(_FLOATS, "TTTT TTTS", "a + (b - a) * c")],
    "step": [(_FLOATS, "TTT TST", "b < a ? 0 : 1")],
    "smoothstep": [(_FLOATS, "TTTT TSST", _SMOOTH)],
    "sign": [(_FLOATS, "TT", "a > 0 ? 1 : a < 0 ? -1 : a == a ? a : 0")],
    "min": [(_ALL, "TTT TTS", "b < a ? b : a")],
    "max": [(_ALL, "TTT TTS", "a < b ? b : a")],
    "clamp": [
        (_INTEGERS, "TTTT TTSS", "a < b ? b : a > c ? c : a"),
        (_FLOATS, "TTTT TTSS", "__builtin_fmin{f}(__builtin_fmax{f}(a, b), c)"),
    ],
    "abs": [(_INTEGERS, "UT", "a < 0 ? -({U})a : a")],
    "abs_diff": [(_INTEGERS, "UTT", "a < b ? ({U})b - ({U})a : ({U})a - ({U})b")],
    "add_sat": [(_INTEGERS, "TTT", _SATURATED % ("add", "<"))],
    "sub_sat": [(_INTEGERS, "TTT", _SATURATED % ("sub", ">"))],
    "hadd": [(_INTEGERS, "TTT", "(a >> 1) + (b >> 1) + (a & b & 1)")],
    "rhadd": [(_INTEGERS, "TTT", "(a >> 1) + (b >> 1) + ((a | b) & 1)")],
    "mul_hi": [
        (_INTEGERS[:-2], "TTT", "(ulong)a * b >> {bits}"),
        (_INTEGERS[-2:], "TTT", "(unsigned __int128)a * b >> 64"),
    ],
    "mad_hi": [
        (_INTEGERS[:-2], "TTTT", "((ulong)a * b >> {bits}) + c"),
        (_INTEGERS[-2:], "TTTT", "((unsigned __int128)a * b >> 64) + c"),
    ],
    "mul24": [(("int", "uint"), "TTT", "(uint)a * b")],
    "mad24": [(("int", "uint"), "TTTT", "(uint)a * b + c")],
    "popcount": [(_INTEGERS, "TT", "__builtin_popcountl(({U})a)")],
    "clz": [(_INTEGERS, "TT", "a ? __builtin_clzl(({U})a) - 64 + {bits} : {bits}")],
    "rotate": [(_INTEGERS, "TTT", "__builtin_rotateleft{bits}(a, b)")],
}  # fmt: skip
_ONLY_WITH_PREFIX = ("recip", "divide")
_ATOMICS = {
    **{
        name: f"__atomic_fetch_{name}(p, v, __ATOMIC_RELAXED)"
        for name in "add sub and or xor min max".split()
    },
    "xchg": "__atomic_exchange_n(p, v, __ATOMIC_RELAXED)",
    "inc": "__atomic_fetch_add(p, 1, __ATOMIC_RELAXED)",
    "dec": "__atomic_fetch_sub(p, 1, __ATOMIC_RELAXED)",
    "cmpxchg": "(__atomic_compare_exchange_n(p, &old, v, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED), old)",
}
# A group's work-items take turns on one thread, so local memory needs no locked instruction. It is volatile,
# which keeps them out of SIMD lanes.
_LOCAL_UPDATES = {
    "add": "t + v", "sub": "t - v", "and": "t & v", "or": "t | v", "xor": "t ^ v", "min": "v < t ? v : t",
    "max": "v > t ? v : t", "xchg": "v", "inc": "t + 1", "dec": "t - 1", "cmpxchg": "t == old ? v : t",
}  # fmt: skip
# Functions that also store a second result: its type, its value, and then the first result in terms of it.
_PAIRS = {
    "sincos": ("T", "__builtin_cos{f}(a)", "__builtin_sin{f}(a)"),
    "modf": ("T", "__builtin_trunc{f}(a)", "__builtin_copysign{f}(__builtin_isinf(a) ? 0 : a - t, a)"),
    "fract": (
        "T",
        "__builtin_floor{f}(a)",
        "a == 0 || __builtin_isinf(a) ? __builtin_copysign{f}(0, a) : a - t >= 1 ? {below_one} : a - t",
    ),
    "frexp": (
        "I",
        "a != 0 && __builtin_isfinite(a) ? __builtin_ilogb{f}(a) + 1 : 0",
        "__builtin_ldexp{f}(a, -t)",
    ),
}
_SPACES = ("global", "local", "private")
_GEOMETRY = ("dot", "cross", "length", "distance", "normalize")
_ROUNDINGS = {"_rte": "rint", "_rtp": "ceil", "_rtn": "floor"}


def _integer(bits: int, signed: bool) -> str:
    return next(name for name, each in INTEGER_BITS.items() if each == bits and (name[0] != "u") == signed)


def _limits(type: str) -> tuple[str, str]:
    most = f"({type}){(1 << _BITS[type] - (type[0] != 'u')) - 1}ul"
    return "0" if type[0] == "u" else f"(-{most} - 1)", most


def _function(result: str, name: str, parameters: Iterable[str], body: str) -> str:
    return f"__PGLC_BUILTIN {result} {name}({', '.join(parameters)}) {{ {body} }}"


def _lanes(type: str, width: int, lane: str) -> str:
    """A vector, from a lane's value in which `@` picks that lane."""
    values = (lane.replace("@", f".s{at:x}") for at in range(width))
    return f"({type}{width})({', '.join(f'({type})({each})' for each in values)})"


def _lanewise(name: str, types: Iterable[str], signatures: str, value: str) -> Iterator[str]:
    for type in types:
        bits = _BITS[type]
        kinds = {"T": type, "S": type, "U": _integer(bits, signed=False), "I": "int", "J": "int", "B": "int"}
        least, most = _limits(type)
        body = value.format(f="f" * (type == "float"), bits=bits, least=least, most=most, **kinds)
        result, *parameters = list(signatures.split()[0])
        named = (f"{kinds[kind]} {each}" for kind, each in zip(parameters, "abc", strict=False))
        yield _function(kinds[result], name, named, f"return {body};")
        lane_type, sign = (_integer(bits, signed=True), "-") if result == "B" else (kinds[result], "")
        for signature in signatures.split():
            pairs = list(zip(signature[1:], "abc", strict=False))
            call = f"{sign}{name}({', '.join(each + '@' * (kind in 'TI') for kind, each in pairs)})"
            for width in _WIDTHS:
                named = (f"{kinds[kind]}{width if kind in 'TI' else ''} {each}" for kind, each in pairs)
                yield _function(
                    f"{lane_type}{width}", name, named, f"return {_lanes(lane_type, width, call)};"
                )


def _conversion(name: str, target: str, width: str, saturates: bool, rounding: str) -> Iterator[str]:
    if target in _FLOATS and (saturates or rounding not in ("", "_rte")):
        return
    least, most = _limits(target)
    for source in _ALL:
        value = "a"
        if source in _FLOATS and target in _INTEGERS and rounding in _ROUNDINGS:
            value = f"__builtin_{_ROUNDINGS[rounding]}{'f' * (source == 'float')}(a)"
        if saturates and source in _FLOATS:
            value = (
                f"a != a ? 0 : {value} <= {least} ? {least} : {value} >= {most} ? {most} : ({target}){value}"
            )
        elif saturates:
            value = f"a < 0 && (long)a < (long){least} ? {least} : a > 0 && (ulong)a > {most} ? {most} : a"
        yield _function(target, f"__{name}", [f"{source} a"], f"return {value};")
        whole = _lanes(target, int(width), f"__{name}(a@)") if width else f"__{name}(a)"
        yield _function(target + width, name, [f"{source}{width} a"], f"return {whole};")


def _atomic(name: str, opcode: str, on_gpu: bool) -> Iterator[str]:
    operands = {"inc": [], "dec": [], "cmpxchg": ["old", "v"]}.get(opcode, ["v"])
    for type, space in product(
        ("int", "uint", "long", "ulong", *["float"] * (opcode == "xchg")), _SPACES[:2]
    ):
        body = f"return {_ATOMICS[opcode]};"
        if space == "local" and not on_gpu:
            body = f"{type} t = *p; *p = {_LOCAL_UPDATES[opcode]}; return t;"
        elif type == "float":
            bits = f"{name}((volatile {space} int *)p, __builtin_astype(v, int))"
            body = f"return __builtin_astype({bits}, float);"
        yield _function(type, name, [f"volatile {space} {type} *p", *(f"{type} {e}" for e in operands)], body)


def _pair(name: str, kind: str, stored: str, value: str) -> Iterator[str]:
    for type, below_one in zip(_FLOATS, ("0x1.fffffep-1f", "0x1.fffffffffffffp-1"), strict=True):
        other = type if kind == "T" else "int"
        body = f"{other} t = {stored}; *p = t; return {value};".format(
            f="f" * (type == "float"), below_one=below_one
        )
        yield from (_function(type, name, [f"{type} a", f"{space} {other} *p"], body) for space in _SPACES)
        for width, space in product(_WIDTHS, _SPACES):
            lanes = ", ".join(f"{name}(a.s{at:x}, t + {at})" for at in range(width))
            rest = ", ".join(f"t[{at}]" for at in range(width))
            body = f"{other} t[{width}]; {type}{width} r = {{ {lanes} }}; *p = ({other}{width})({rest});"
            parameters = [f"{type}{width} a", f"{space} {other}{width} *p"]
            yield _function(f"{type}{width}", name, parameters, f"{body} return r;")


def _shuffle(name: str) -> Iterator[str]:
    for (type, bits), given, wanted in product(_BITS.items(), (2, 4, 8, 16), (2, 4, 8, 16)):
        lane = f"a[m@ % {given}]" if name == "shuffle" else f"(m@ & {given} ? b : a)[m@ % {given}]"
        sources = (f"{type}{given} {each}" for each in ("a" if name == "shuffle" else "ab"))
        parameters = [*sources, f"{_integer(bits, signed=False)}{wanted} m"]
        yield _function(f"{type}{wanted}", name, parameters, f"return {_lanes(type, wanted, lane)};")


def _upsample() -> Iterator[str]:
    for type in _INTEGERS[:-2]:
        bits = _BITS[type]
        wide, low = _integer(2 * bits, signed=type[0] != "u"), _integer(bits, signed=False)
        yield _function(wide, "upsample", [f"{type} a", f"{low} b"], f"return (ulong)a << {bits} | b;")
        for width in _WIDTHS:
            body = f"return {_lanes(wide, width, 'upsample(a@, b@)')};"
            yield _function(f"{wide}{width}", "upsample", [f"{type}{width} a", f"{low}{width} b"], body)


def _group_copy(name: str) -> Iterator[str]:
    """The work-items share a copy, and wait_group_events is a barrier."""
    own = "(get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0)"
    items = "get_local_size(0) * get_local_size(1) * get_local_size(2)"
    loop = f"for (size_t at = {own}; at < count; at += {items})"
    stride = ["size_t stride"] * ("strided" in name)
    places = {"local": "at", "global": "at * stride" if stride else "at"}
    for type, width, (to, source) in product(_ALL, ("", *_WIDTHS), permutations(places)):
        ends = [f"{to} {type}{width} *p", f"const {source} {type}{width} *q"]
        body = f"{loop} p[{places[to]}] = q[{places[source]}]; return event;"
        yield _function("event_t", name, [*ends, "size_t count", *stride, "event_t event"], body)


def _transfer(name: str, width: int, stores: bool) -> Iterator[str]:
    for type in _ALL:
        for space in ("global", "local", "private", *["constant"] * (not stores)):
            place = ["size_t at", f"{'const ' * (not stores)}{space} {type} *p"]
            if stores:
                body = " ".join(f"p[at * {width} + {lane}] = v.s{lane:x};" for lane in range(width))
                yield _function("void", name, [f"{type}{width} v", *place], body)
            else:
                lanes = ", ".join(f"p[at * {width} + {lane}]" for lane in range(width))
                yield _function(f"{type}{width}", name, place, f"return ({type}{width})({lanes});")


def _power_of_two(type: str, exponent: int) -> str:
    """Not a literal, which -cl-single-precision-constant would make a float."""
    return f"0x1p{exponent}f" if type == "float" else f"__builtin_astype({1023 + exponent}ul << 52, double)"


def _norm(type: str, lanes: list[str], is_fast: bool, of_direction: bool) -> str:
    """Sets x0 and so on to the lanes times a power of two that keeps their squares in range.

    `t` is their length, and `back` undoes the scaling. Work-items are vectorised only if all this is scalar.
    """
    f, names = "f" * (type == "float"), [f"x{at}" for at in range(len(lanes))]
    squares = " + ".join(f"{x} * {x}" for x in names)
    lines = [f"{type} back = 1, {', '.join(f'{x} = {lane}' for x, lane in zip(names, lanes, strict=True))};"]
    if of_direction and not is_fast:  # beside an infinity, finite lanes count as 0
        lines.append(f"int infinite = {' | '.join(f'__builtin_isinf({x})' for x in names)};")
        lines += (
            f"{x} = __builtin_isinf({x}) ? __builtin_copysign{f}(1, {x}) : {x} * (infinite ? 0 : 1);"
            for x in names
        )
    if not is_fast:
        exponents = (-100, 100, 100, -100, -66, 66) if f else (-900, 900, 600, -600, -600, 600)
        tiny, huge, up, after_up, down, after_down = (_power_of_two(type, each) for each in exponents)
        lines += [
            f"{type} s = {squares}, factor = s < {tiny} ? {up} : s > {huge} ? {down} : 1;",
            f"back = s < {tiny} ? {after_up} : s > {huge} ? {after_down} : 1;",
            *(f"{x} *= factor;" for x in names),
        ]
    return " ".join([*lines, f"{type} t = __builtin_sqrt{f}({squares});"])


def _geometry(name: str, plain: str) -> Iterator[str]:
    for type, width in product(_FLOATS, (3, 4) if plain == "cross" else (1, 2, 3, 4)):
        vector, lanes = (f"{type}{width}", [f".s{at}" for at in range(width)]) if width > 1 else (type, [""])
        own = [f"a{each} - b{each}" if plain == "distance" else f"a{each}" for each in lanes]
        norm = _norm(type, own, is_fast=name != plain, of_direction=plain == "normalize")
        units = ", ".join(f"x{at} / t" for at in range(width))
        result, count, body = {
            "dot": (type, 2, f"return {' + '.join(f'a{each} * b{each}' for each in lanes)};"),
            "cross": (vector, 2, f"return ({vector})(a.yzx * b.zxy - a.zxy * b.yzx{', 0' * (width - 3)});"),
            "length": (type, 1, f"{norm} return t * back;"),
            "distance": (type, 2, f"{norm} return t * back;"),
            "normalize": (vector, 1, f"{norm} t = t == 0 ? 1 : t; return ({vector})({units});"),
        }[plain]
        yield _function(result, name, [f"{vector} {each}" for each in "ab"[:count]], body)


def _choice(name: str) -> Iterator[str]:
    """A vector's lane is true if its highest bit is set."""
    for type, bits in _BITS.items():
        for width in ("", *map(str, _WIDTHS)):
            whole, signed = type + width, _integer(bits, signed=True) + width
            if name == "select":
                body = f"return __builtin_astype(c, {signed}) ? b : a;"
                for mask in (signed, f"u{signed}"):
                    yield _function(whole, name, [f"{whole} a", f"{whole} b", f"{mask} c"], body)
            elif name == "bitselect":
                a, b, c = (f"__builtin_astype({each}, {signed})" for each in "abc")
                body = f"return __builtin_astype(({signed})({a} & ~{c} | {b} & {c}), {whole});"
                yield _function(whole, name, [f"{whole} {each}" for each in "abc"], body)
            elif whole == signed:
                lanes = [f"a.s{at:x}" for at in range(int(width))] if width else ["a"]
                body = f"return ({(' | ' if name == 'any' else ' & ').join(lanes)}) < 0;"
                yield _function("int", name, [f"{whole} a"], body)


def _definitions(name: str, on_gpu: bool) -> Iterable[str]:
    plain = re.sub("^(native|half|fast)_", "", name)
    scalars, widths = "|".join(_ALL), "|".join(map(str, _WIDTHS))
    if plain in _LANEWISE and (plain != name or name not in _ONLY_WITH_PREFIX):
        return (line for entry in _LANEWISE[plain] for line in _lanewise(name, *entry))
    if plain in _GEOMETRY:
        return _geometry(name, plain)
    if name in _PAIRS:
        return _pair(name, *_PAIRS[name])
    if name in ("shuffle", "shuffle2"):
        return _shuffle(name)
    if name == "upsample":
        return _upsample()
    if name in ("async_work_group_copy", "async_work_group_strided_copy"):
        return _group_copy(name)
    if name in ("select", "bitselect", "any", "all"):
        return _choice(name)
    if found := re.fullmatch(rf"convert_({scalars})({widths}|)(_sat|)(_rt[ezpn]|)", name):
        return _conversion(name, found[1], found[2], bool(found[3]), found[4])
    if found := re.fullmatch(rf"as_(({scalars})({widths}|))", name):
        return [f"#define {name}(value) __builtin_astype((value), {found[1]})"]
    if found := re.fullmatch(rf"atom(?:ic)?_({'|'.join(_ATOMICS)})", name):
        return _atomic(name, found[1], on_gpu)
    if found := re.fullmatch(rf"v(load|store)({widths})", name):
        return _transfer(name, int(found[2]), found[1] == "store")
    return ()


def constants() -> str:
    return "".join(f"#define M_{name} {e!r}\n#define M_{name}_F {e!r}f\n" for name, e in _CONSTANTS.items())


def _from_libdevice(text: str) -> str:
    names, declarations = {*_UNARY.split(), *_BINARY.split(), "ilogb", "ldexp"} - {*_EXACT.split()}, []
    for name, (type, suffix) in product(sorted(names), (("float", "f"), ("double", ""))):
        second = f", {type}" if name in _BINARY.split() else ", int" * (name == "ldexp")
        declarations.append(f"{'int' if name == 'ilogb' else type} __nv_{name}{suffix}({type}{second});")
    return "\n".join([*declarations, re.sub(rf"__builtin_(?=({'|'.join(names)})f?\()", "__nv_", text)])


def library_for(source: str, on_gpu: bool = False) -> str:
    """`source` has been preprocessed. The functions that it defines for itself are left to it."""
    own = re.findall(r"\b([a-z]\w*)\s*\([^(){};]*\)\s*\{", source)
    names = sorted(set(re.findall(r"\b([a-z]\w*)\s*\(", source)) - set(own))
    text = "".join(f"{line}\n" for name in names for line in _definitions(name, on_gpu))
    text = text.replace("M_PI", repr(math.pi))
    return _from_libdevice(text) if on_gpu else text


def is_saturating(function: str) -> bool:
    return "__convert_" in function and "_sat" in function


def is_on_device(callee: str) -> bool:
    """Whether a function that a kernel calls on the CPU stands for something that a GPU has too."""
    return callee.startswith(("@llvm.", "@__pglc_", "@lgamma")) or callee[1:] in MATH_FUNCTIONS

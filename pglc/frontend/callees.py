"""The functions that a region may call."""

from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.stand_ins import GENERATORS

_MATH = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 fdim fmod
hypot ilogb ldexp llrint llround log log10 log1p log2 logb lrint lround nextafter pow remainder scalbn
sin sinh sqrt tan tanh tgamma""".split()

# They depend on nothing but their arguments and the rounding mode, and change nothing but errno.
MATH_FUNCTIONS = frozenset(_MATH) | {f"{name}f" for name in _MATH}

DRAWS = dict.fromkeys(GENERATORS)

# Intrinsics whose result is exactly defined and has the type of their operands, by a region's opcode.
EXACT_INTRINSICS = {
    name: name
    for name in """abs bitreverse bswap ceil copysign ctlz ctpop cttz fabs floor fma fmuladd fshl fshr
    maxnum minnum nearbyint rint round roundeven sadd.sat smax smin sqrt ssub.sat uadd.sat
    umax umin usub.sat""".split()
} | {"trunc": "ftrunc"}

# Attributes of a call that is `nobuiltin` only so that LLVM will not work it out: for good, or for now.
PINNED, HELD = '"pglc-pinned"', '"pglc-held"'

ALLOCATORS = ("@malloc", "@calloc")
IGNORED_INTRINSICS = frozenset(
    {"assume", "experimental.noalias.scope.decl", "lifetime.end", "prefetch", "stackrestore"}
)
_OTHER_INTRINSICS = frozenset("expect lifetime.start memcpy memset stacksave threadlocal.address".split())
_INTRINSICS = {*EXACT_INTRINSICS, *IGNORED_INTRINSICS, *_OTHER_INTRINSICS, *_MATH}


def intrinsic_name(callee: str) -> str | None:
    """`@llvm.uadd.sat.i32` is `uadd.sat`. None unless regions know the intrinsic."""
    if not callee.startswith("@llvm."):
        return None
    words = callee.split(".")[1:]
    while words and words[-1][-1].isdigit() and words[-1][0] in "ifpv" and words[-1][1].isdigit():
        words.pop()
    return name if (name := ".".join(words)) in _INTRINSICS else None


def is_inexact(callee: str) -> bool:
    """Whether two C libraries may round a function differently."""
    name = intrinsic_name(callee) or callee[1:]
    return name in MATH_FUNCTIONS and not name.startswith(("sqrt", "fmod", "ldexp", "lr", "llr"))


def is_known(module: Module, call: Instruction) -> bool:
    callee = call.call.callee
    if intrinsic_name(callee):
        return True
    is_library = callee[1:] in MATH_FUNCTIONS and callee in module.declarations
    attributes = module.attributes_of(call.call)
    return is_library and ("nobuiltin" not in attributes or not attributes.isdisjoint((PINNED, HELD)))


def may_set_errno(module: Module, call: Instruction) -> bool:
    """Of a function of the math library."""
    is_math = call.callee[1:] in MATH_FUNCTIONS
    return is_math and "memory(none)" not in module.attributes_of(call.call, module.declared(call.callee))


def is_temporary(module: Module, function: Function, call: Instruction) -> bool:
    """Whether a call allocates or frees memory that its own function both allocates and frees."""
    callee = call.call.callee
    if callee not in module.declarations or "nobuiltin" in module.attributes_of(call.call):
        return False
    if callee in ALLOCATORS:
        return any(each.callee == "@free" and each.values == [call.name] for each in function.instructions)
    source = function.definitions.get(call.call.args[0].value) if callee == "@free" else None
    return source is not None and source.callee in ALLOCATORS

"""Counts in the text of some instructions. A summary covers every function, so it cannot parse them."""

import re

from pglc.ir.llvm.syntax import NAME

_TRAFFIC = ("= load ", "  store ", "= alloca ", "  br label ", "@llvm.lifetime", "#dbg_")
_FLOATS = re.compile(r"= f(?:add|sub|mul|div|rem) ")
_FLOAT_INTRINSICS = re.compile(r"@llvm\.(?!fabs|floor|ceil)\w+\.\w*f\d\d\(")
_CALL = re.compile(rf" (?:call|invoke) .*?([@%]{NAME})\(")
_ROOTED = (
    *(" asm ", "blockaddress(", "musttail ", "setjmp(", "@vfork(", "@getcontext(", "returnaddress"),
    *(
        "@llvm.frameaddress",
        "@llvm.eh.sjlj",
        "@llvm.eh.return",
        "@llvm.eh.dwarf",
        "@llvm.experimental.constrained",
    ),
)


def instructions(text: str) -> int:
    """About as many as there will be once variables are in registers."""
    return text.count("\n  ") - sum(map(text.count, _TRAFFIC))


def float_arithmetic(text: str) -> int:
    """The operations that round."""
    return len(_FLOATS.findall(text)) + len(_FLOAT_INTRINSICS.findall(text))


def float_operations(text: str) -> int:
    return float_arithmetic(text) + text.count("= fcmp ")


def addresses(text: str, opcode: str) -> set[str]:
    """Of its loads or its stores."""
    return set(re.findall(rf" {opcode} .*?, ptr (.*?), align ", text))


def writes_elsewhere(text: str) -> bool:
    """Whether a function stores to anything but its own scalar variables."""
    variables = re.findall(r"\n  (\S+) = alloca ", text[: text.rfind(" = alloca ") + 10])
    return "@llvm.mem" in text or not addresses(text, "store").issubset(variables)


def returns(line: str) -> bool:
    return line.startswith("  ret ")


def callees(text: str) -> list[str]:
    """A local name stands for a call through a pointer."""
    return _CALL.findall(text)


def is_rooted(text: str) -> bool:
    """Whether it depends on its own frame, its file's assembly names or the floating-point environment."""
    return any(each in text for each in _ROOTED)

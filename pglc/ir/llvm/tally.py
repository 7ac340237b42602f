"""Counts in the text of some instructions. A summary covers every function, so it cannot parse them."""

import re

from pglc.ir.llvm.syntax import NAME

_TRAFFIC = re.compile(r"= load |  store |= alloca |  br label |@llvm\.lifetime|#dbg_")
_FLOATS = re.compile(r"= f(?:add|sub|mul|div|rem) |(?:float|double) @llvm\.(?!fabs|floor|ceil)")
_CALL = re.compile(rf"^  (?:\S+ = )?(?:\w+ )?(?:call|invoke) .*?([@%]{NAME})\(", re.MULTILINE)
_ROOTED = re.compile(
    r" asm |blockaddress\(|musttail |@\w*setjmp\(|@vfork\(|@getcontext\("
    r"|@llvm\.(?:returnaddress|frameaddress|addressofreturnaddress|eh\.(?!typeid)|experimental\.constrained)"
)


def instructions(text: str) -> int:
    """About as many as there will be once variables are in registers."""
    return text.count("\n  ") - len(_TRAFFIC.findall(text))


def has_float_arithmetic(text: str) -> bool:
    return _FLOATS.search(text) is not None


def callees(text: str) -> list[str]:
    """A local name stands for a call through a pointer."""
    return _CALL.findall(text)


def is_rooted(text: str) -> bool:
    """Whether it depends on its own frame, its file's assembly names or the floating-point environment."""
    return _ROOTED.search(text) is not None

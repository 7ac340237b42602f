"""Questions about a whole module that one pass over its text answers. A file with no loop needs no more."""

import re

from pglc.ir.llvm.syntax import NAME


def triple_of(llvm: str) -> str:
    found = re.search(r'^target triple = "(.*)"', llvm, re.MULTILINE)
    return found[1] if found else ""


def declares_variable(llvm: str, name: str) -> bool:
    return f"\n{name} = external " in llvm


def is_sanitised(llvm: str) -> bool:
    return re.search(r"\nattributes #.* sanitize_\w+ ", llvm) is not None


def has_loops(llvm: str) -> bool:
    """Whether any branch goes backwards."""
    above: set[str] = set()
    for found in re.finditer(rf"\n(?:define |({NAME}):)|label %({NAME})", llvm):
        block, target = found.groups()
        if target in above:
            return True
        if block:
            above.add(block)
        elif not target:
            above.clear()
    return False


def fingerprint(llvm: str) -> str:
    """The instructions, initial values and loops' places, which -g and -march keep."""
    instructions = re.findall(r"^  (?! )(.*?)(?:, align \d+| #\d+|, !.*)*$", llvm, re.MULTILINE)
    values = re.findall(r'^@[\w.]+ = .*?\b(?:global|constant) ([^"!\n]*), align', llvm, re.MULTILINE)
    places = dict(re.findall(r"^(!\d+) = .*DILocation\((line: \d+, column: \d+)", llvm, re.MULTILINE))
    starts = re.findall(r"^(!\d+) = distinct !\{\1, (!\d+)", llvm, re.MULTILINE)
    loops = [places[start] for _, start in starts if start in places]
    return re.sub(r"align \d+", "", "\n".join([*instructions, *values, *loops]))

"""Questions about a module or a part of it that one pass over its text answers. Most files need no more."""

import re
from collections.abc import Mapping

from pglc.ir.llvm.syntax import NAME

_FLOATS = re.compile(
    r"= f(?:add|sub|mul|div|rem|cmp|neg|p\w+) |itofp |@llvm\.\w+\.\w*f\d\d\(|@__(?:mul|div)[sd]c3"
)
_INTEGERS = re.compile(
    r"= (?:add|sub|mul|[su]div|[su]rem|and|x?or|shl|[al]shr|icmp|select) |= call \w+ @llvm\.|  switch "
)


def triple_of(llvm: str) -> str:
    found = re.search(r'^target triple = "(.*)"', llvm, re.MULTILINE)
    return found[1] if found else ""


def file_name_of(llvm: str) -> str:
    """Without its directory."""
    found = re.search(r'^source_filename = "(?:.*/)?(.*)"', llvm[:20_000], re.MULTILINE)
    return found[1] if found else ""


def declares_variable(llvm: str, name: str) -> bool:
    return f"\n{name} = external " in llvm


def is_sanitised(llvm: str) -> bool:
    return re.search(r"\nattributes #.* sanitize_\w+ ", llvm) is not None


def has_loops(llvm: str) -> bool:
    """Whether any branch goes backwards, or any function calls itself twice."""
    above: set[str] = set()
    for found in re.finditer(rf"\n(?:define |({NAME}):)|label %({NAME})", llvm):
        block, target = found.groups()
        if target in above:
            return True
        if block:
            above.add(block)
        elif not target:
            above.clear()
    functions = (each.partition("\n}\n")[0] for each in llvm.split("\ndefine ")[1:])
    return any((name := re.search(rf"@{NAME}\(", each)) and each.count(name[0]) > 2 for each in functions)


def float_operations(code: str) -> int:
    return len(_FLOATS.findall(code))


def integer_operations(code: str) -> int:
    """With the tests, but without the steps of counters."""
    elements = set(re.findall(r"(%\S+) = getelementptr ", code))
    stepped = re.findall(r"(%\S+) = add [^,]*, -?1\b.*\n  store \S+ \1, ptr ([^,]*),", code)
    return len(_INTEGERS.findall(code)) - sum(address not in elements for _, address in stepped)


def stores_pointers(code: str) -> bool:
    """Whether it puts an address in a member of a struct."""
    members = re.findall(r"(%\S+) = getelementptr inbounds nuw %(?:struct|union)\.", code)
    return not set(members).isdisjoint(re.findall(r"  store ptr \S+, ptr (%[^,]*),", code))


def stepped_records(code: str) -> set[str]:
    """The types of the structs in whose arrays it picks an element."""
    return set(re.findall(r"getelementptr inbounds (?:nuw )?(%\S+), ptr [^,]+, i\d+ [^,\n]+(?:, !|\n)", code))


def holds_pointers(type: str, structs: Mapping[str, str]) -> bool:
    """Or unions, whose other members do not show."""
    inner = re.findall(rf"\bptr\b|%{NAME}", structs.get(type, ""))
    return type == "ptr" or "union." in type or any(holds_pointers(each, structs) for each in inner)


def array_length(type: str) -> int | None:
    found = re.match(r"\[(\d+) x ", type)
    return int(found[1]) if found else None


def has_unnamed_entry(function: str) -> bool:
    return function.startswith("\n ", function.index("\n"))


def ends_program(terminator: str) -> bool:
    return terminator.startswith("  unreachable")


def fingerprint(llvm: str) -> str:
    """The instructions, initial values and loops' places, which -g and -march keep."""
    instructions = re.findall(r"^  (?! )(.*?)(?:, align \d+| #\d+|, !.*)*$", llvm, re.MULTILINE)
    values = re.findall(r'^@[\w.]+ = .*?\b(?:global|constant) ([^"!\n]*), align', llvm, re.MULTILINE)
    places = dict(re.findall(r"^(!\d+) = .*DILocation\((line: \d+, column: \d+)", llvm, re.MULTILINE))
    starts = re.findall(r"^(!\d+) = distinct !\{\1, (!\d+)", llvm, re.MULTILINE)
    loops = [places[start] for _, start in starts if start in places]
    return re.sub(r"align \d+", "", "\n".join([*instructions, *values, *loops]))

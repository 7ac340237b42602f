"""Renames clang's values so that remarks can speak of the source's own variables."""

import re
from collections import Counter

from pglc.ir.llvm.editing import renamed
from pglc.ir.llvm.module import Function, Module

_DEFINED = re.compile(r"^(?:  %)?([\w.]+)(?: = |:)", re.MULTILINE)
_NUMBERED = re.compile(r"(.*\D)(\d+)")
_KEPT_RESULT = re.compile(r"^  store \w+ %(call\d*), ptr [%@](\w+),", re.MULTILINE)


def with_source_names(text: str) -> str:
    """The second `i` is `%i.34`, not `%i34`, and a call's result is named for the variable that takes it."""
    module = Module(text)
    return module.edited({function: _renamed(function) for function in module.functions.values()})


def _renamed(function: Function) -> str:
    taken = set(_DEFINED.findall(function.text))
    numbered = [found for name in taken if (found := _NUMBERED.fullmatch(name)) and found[1] in taken]
    # Clang numbers a function's clashes in one series, so a number that occurs twice is partly the user's.
    uses = Counter(found[2] for found in numbered)
    variables = set(re.findall(r"^  %(\w+) = (?:alloca|getelementptr) ", function.text, re.MULTILINE))
    names = {
        found[0]: f"{found[1]}.{found[2]}"
        for found in numbered
        if uses[found[2]] == 1 and found[0] in variables
    }
    for result, variable in _KEPT_RESULT.findall(function.text):
        names[result] = f"{names.get(variable, variable)}.{result}"
    names = {old: new for old, new in names.items() if new not in taken and not new[0].isdigit()}
    return renamed(function.text, names)

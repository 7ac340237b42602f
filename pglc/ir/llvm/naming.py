"""Renames clang's values so that remarks can speak of the source's own variables."""

import re
from collections import Counter

from pglc.ir.llvm.editing import renamed
from pglc.ir.llvm.module import Function, Module

_DEFINED = re.compile(r"^(?:  %)?([\w.]+)(?: = |:)", re.MULTILINE)
_NUMBERED = re.compile(r"(.*\D)(\d+)")
_KEPT_RESULT = re.compile(r"^  store \w+ %(call\d*), ptr [%@](\w+),", re.MULTILINE)
_KEPT_POINTER = re.compile(r"^  store ptr %((?:cond|add\.ptr|arrayidx|)\d*), ptr %(\w+),", re.MULTILINE)
_ANONYMOUS = re.compile(r"%(i|call|cond|add\.ptr|arrayidx|spec\.select)\d*(\.i\d*)*")


def is_anonymous(value: str) -> bool:
    """Whether an instruction's name is one that clang or LLVM has made up."""
    return _ANONYMOUS.fullmatch(value) is not None


def with_source_names(text: str) -> str:
    """The second `i` is `%i.34`, not `%i34`, and a result or pointer is named for its variable."""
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
    declared = set(re.findall(r"^  %(\w+) = alloca ", function.text, re.MULTILINE))
    for pointer, variable in _KEPT_POINTER.findall(function.text):
        if variable in declared and variable != "retval" and pointer not in declared:
            names.setdefault(pointer, f"{names.get(variable, variable)}.is.{pointer}")
    names = {old: new for old, new in names.items() if new not in taken and not new[0].isdigit()}
    return renamed(function.text, names)

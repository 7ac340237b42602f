"""Edits of a module. Each gives text, which LLVM's passes or `Module` read anew."""

import re
from collections.abc import Iterable, Mapping

from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import NAME, split


def renamed(text: str, names: Mapping[str, str]) -> str:
    """The names are of values or blocks, without their `%`."""
    return re.sub(rf'"[^"]*"|%({NAME})', lambda it: f"%{names[it[1]]}" if it[1] in names else it[0], text)


def with_value(text: str, name: str, value: str) -> str:
    """With something else in place of each use of a local value."""
    return re.sub(rf'"[^"]*"|%{NAME}', lambda it: value if it[0] == name else it[0], text)


def with_predecessors(lines: list[str], labels: Mapping[str, str]) -> list[str]:
    """A block whose phis know some of its predecessors by new labels."""
    return [renamed(line, labels) if " = phi " in line else line for line in lines]


def with_incoming(lines: list[str], label: str, values: Mapping[str, str]) -> list[str]:
    """A block with one more predecessor, from which its phis, by name, get these values."""

    def extended(line: str) -> str:
        value, (head, _, tail) = values.get(line.partition(" = phi ")[0].strip()), line.rpartition(" ]")
        return f"{head} ], [ {value}, %{label} ]{tail}" if value else line

    return list(map(extended, lines))


def rewritten(module: Module, lines: Mapping[Instruction, str], names: Mapping[Instruction, str] = {}) -> str:
    """With other lines for some instructions. The results of some of those may get new `names` too."""
    edits: dict[Function, list[Instruction]] = {}
    for each in lines:
        edits.setdefault(module.functions[each.block.function], []).append(each)

    def text_of(function: Function) -> str:
        new = {each.text: lines[each] for each in edits[function]}
        text = "\n".join(new.get(line, line) for line in function.text.split("\n"))
        for old in (each for each in new if "\n" in each):  # an invoke
            text = text.replace(old, new[old])
        own = {each.name[1:]: names[each] for each in edits[function] if each.name and each in names}
        return renamed(text, own) if own else text

    return module.edited({function: text_of(function) for function in edits})


def with_function_attributes(definition: str, *added: str) -> str:
    header, newline, body = definition.partition("\n")
    words = split(header, " ")
    at = 1 + next(at for at, word in enumerate(words) if word.startswith("@"))
    at += words[at].endswith("unnamed_addr")
    return " ".join([*words[:at], *added, *words[at:]]) + newline + body


def with_loop_node(branch: str, node: str) -> str:
    return re.sub(r", !llvm\.loop !\d+", "", branch) + f", !llvm.loop {node}"


def without_vectorising(text: str, loops: Iterable[str]) -> str:
    """The loops are given by their metadata nodes."""
    for node in set(loops):
        text = re.sub(rf"(?m)^({node} = distinct .*)\}}$", r'\1, !{!"llvm.loop.isvectorized", i32 1}}', text)
    return text


def exported(module: Module, function: Function) -> str:
    return module.edited({function: re.sub("^define internal ", "define ", function.text)})


def with_variables_thread_local(text: str) -> str:
    """Those that are internal and not constant."""
    return re.sub(r"(?m)^(@\S+ = internal) ((?:unnamed_addr )?global) ", r"\1 thread_local \2 ", text)


def without_attributes(text: str, *names: str, instead: str = "") -> str:
    """Of functions and calls. LLVM refuses an empty group of them, which `instead` can prevent."""
    unwanted = re.compile(rf" ({'|'.join(names)})(\([^)]*\))?(?= )")
    return re.sub(r"(?m)^attributes .*", lambda line: unwanted.sub(instead and f" {instead}", line[0]), text)


def without_call_attributes(text: str) -> str:
    return re.sub(r"(?m)^(  .*\)) #\d+$", r"\1", text)


def without_metadata(text: str) -> str:
    return re.sub(r"(?m)^!.*\n|,? ![\w.]+ !\d+", "", text)

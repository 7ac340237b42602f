"""Moves definitions between modules: what linkage they have, and the edits that give them another."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePath

from pglc.ir.llvm.editing import with_function_attributes
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import NAME, names_in, split
from pglc.ir.summary import Linkage

IMPORTED = '"pglc-imported"'
_LINKAGES: dict[str, Linkage] = {
    **dict.fromkeys(("internal", "private", "available_externally"), "local"),
    **dict.fromkeys(("linkonce_odr", "weak_odr"), "shared"),
    **dict.fromkeys(("weak", "linkonce", "common"), "weak"),
}
_BINDING = {*_LINKAGES, "external", "dso_local", "hidden", "protected"}
_STRING_OR_GLOBAL = re.compile(rf'(?<![@%$])"[^"]*"|@{NAME}')
_COMDAT = re.compile(rf",? comdat\b(\(\${NAME}\))?")
_UNIT_LISTS = re.compile(r", (enums|retainedTypes|globals|imports|macros): !\d+")
_DEBUG_VERSION = '!{i32 2, !"Debug Info Version", i32 3}'


def linkage_of(words: Sequence[str]) -> Linkage:
    """From the first words of a definition."""
    return _LINKAGES.get(words[0], "strong")


def is_hidden(words: Sequence[str]) -> bool:
    """From a loader that would interpose another definition."""
    return "hidden" in words or "protected" in words


def has_debug_information(llvm: str) -> bool:
    return re.search(r"emissionKind: (?!NoDebug)", llvm) is not None


def depends_on_assembler(llvm: str) -> bool:
    """Whether its assembly reads other files, or gives symbols other names."""
    return " asm " in llvm and re.search(r' asm [^"\n]*"[^"]*\.(incbin|include|symver)\b', llvm) is not None


def aliasing_root(llvm: str) -> str | None:
    """The language whose rules the types of its accesses follow, unless those are turned off."""
    found = re.search(r'!"(Simple C[^"]* TBAA)"', llvm)
    return found[1] if found else None


def without_directories(llvm: str) -> str:
    """Without the paths that the plain object would not have held."""
    head = re.compile(r'\A; ModuleID.*\nsource_filename = "(?:.*/)?(.*)"')
    llvm = head.sub(r'source_filename = "\1"', llvm)
    if has_debug_information(llvm):
        return llvm

    def file(found: re.Match[str]) -> str:
        name = PurePath(found[1]).name if found[1].startswith("/") else found[1]
        return f'!DIFile(filename: "{name}", directory: ""'

    return re.sub(r'!DIFile\(filename: "([^"]*)", directory: "[^"]*"', file, llvm)


def with_references(llvm: str, names: Iterable[str]) -> str:
    """Its object will ask the linker for these symbols, even if no instruction is left that needs them."""
    return llvm + "".join(f'module asm ".globl {name}"\n' for name in sorted(names))


def suffixed(name: str, suffix: str) -> str:
    return f'{name[:-1]}{suffix}"' if name.endswith('"') else name + suffix


def with_exports(module: Module, names: Iterable[str], suffix: str) -> str:
    """With a hidden symbol for each of some local definitions."""

    def alias(name: str) -> str:
        variable = module.variables.get(name)
        kind = [each for each in variable.flags if each.startswith("thread_local")] if variable else []
        type = variable.type if variable else "void ()"
        return f"{suffixed(name, suffix)} = {' '.join(['hidden', *kind])} alias {type}, ptr {name}\n"

    return module.text + "".join(map(alias, sorted(names)))


def _rebound(function: Function, *binding: str) -> str:
    words = [each for each in split(function.header, " ")[1:] if each not in _BINDING]
    header = _COMDAT.sub("", " ".join(["define", *binding, *words]))
    return header + function.text.removeprefix(function.header)


def _declaration(function: Function) -> str:
    """Of a definition that may be another's in the end, so nothing that was inferred from it is kept."""
    prefix = [each for each in function.signature.prefix if each not in _BINDING or each == "hidden"]
    return f"declare {' '.join(prefix)} {function.name}({', '.join(function.signature.texts)})\n"


def _variable(module: Module, name: str, is_exported: bool) -> str:
    """As another module sees it. It knows the size of a definition, and the value of a local constant."""
    variable, text = module.variables[name], module.variables[name].text
    kind = [each for each in variable.flags[:-1] if each.startswith("thread_local")]
    if variable.flags[-1] in ("alias", "ifunc"):
        return f"{name} = {' '.join(['external', *kind])} global i8"
    if not variable.is_defined:
        return f"{name} = {text}"
    align = "".join(re.findall(r", align \d+", text)[-1:])
    if variable.is_internal and not is_exported:
        initial = variable.initial(len(text) + 1).value
        return f"{name} = private unnamed_addr constant {variable.type} {initial}{align}"
    initial = variable.initial().value if is_exported and variable.is_constant else "zeroinitializer"
    is_known = linkage_of(variable.flags) == "strong" and not variable.is_constant
    is_known |= is_exported and initial != "undef" and "@" not in initial
    visibility = ["hidden"] * (is_exported or "hidden" in variable.flags)
    head = ["available_externally" if is_known else "external", *visibility, *kind, variable.flags[-1]]
    return f"{name} = {' '.join([*head, variable.type, *[initial] * is_known])}{align}"


def extracted(
    module: Module, functions: Mapping[str, Sequence[str]], exports: Collection[str], suffix: str
) -> str:
    """A module of only some functions, each with more attributes. Its local names all get the `suffix`.

    Those that are `exports` refer to the original's own definitions, and the others are copies.
    """
    used = {each for name in functions for each in module.functions[name].symbols}
    local = {name for name in used if name in module.variables and module.variables[name].is_internal}
    parts = [
        *re.findall(r"(?m)^target .*", module.text),
        *(f"{name} = type {body}" for name, body in module.structs.items()),
        *(_variable(module, name, name in exports) for name in module.variables if name in used),
    ]
    for name, function in module.functions.items():
        if name in functions:
            is_copy = linkage_of(function.signature.prefix) in ("local", "shared")
            local |= {name} if is_copy else set()
            binding = "hidden" if name in exports else "internal" if is_copy else "dso_local"
            parts.append(with_function_attributes(_rebound(function, binding), IMPORTED, *functions[name]))
        elif name in used:
            parts.append(_declaration(function))
    declarations = re.findall(rf"(?m)^(declare [^@\n]*(@{NAME}).*)", module.text)
    parts += [line for line, name in declarations if name in used]
    text = _STRING_OR_GLOBAL.sub(
        lambda it: suffixed(it[0], suffix) if it[0] in local else it[0], "\n".join(parts)
    )
    attributes = re.findall(r"(?m)^attributes .*", module.text)
    return "\n".join([text, *attributes, *_metadata(module, text), ""])


def _metadata(module: Module, text: str) -> list[str]:
    """What some text refers to. A compile unit no longer lists its file's variables and types."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", module.text))
    reached = list(dict.fromkeys(each for each in re.findall(r"!\d+", text) if each in nodes))
    seen, units = set(reached), []
    for name in reached:
        if "!DICompileUnit(" in nodes[name]:
            nodes[name] = _UNIT_LISTS.sub("", nodes[name])
            units.append(name)
        for each in re.findall(r"!\d+", nodes[name]):
            if each in nodes and each not in seen:
                seen.add(each)
                reached.append(each)
    version = f"!{1 + max((int(each[1:]) for each in nodes), default=0)}"
    return [
        *(f"{name} = {nodes[name]}" for name in reached),
        f"!llvm.dbg.cu = !{{{', '.join(units)}}}",
        f"!llvm.module.flags = !{{{version}}}",
        f"{version} = {_DEBUG_VERSION}",
    ]


def without_debug_information(llvm: str) -> str:
    """Locations stay, for remarks."""
    return re.sub(r"emissionKind: \w+", "emissionKind: NoDebug", llvm)


def without_access_types(llvm: str) -> str:
    return re.sub(r", !tbaa(\.struct)? !\d+", "", llvm)


def imported(module: Module) -> list[Function]:
    return [each for each in module.functions.values() if IMPORTED in module.attributes_of(each.signature)]


def with_imports_external(module: Module) -> str:
    """Their own objects define them. Linking would have dropped any that was spelled so from the start."""
    entries = (each for each in imported(module) if not each.is_internal)
    return module.edited(
        {each: each.text.replace("define ", "define available_externally ", 1) for each in entries}
    )


def names_in_initialiser(module: Module, name: str) -> list[str]:
    return names_in(re.sub(r'c"[^"]*"', "", module.variables[name].text), "@")


def with_noinline(module: Module, function: Function) -> str:
    attributes = sorted(module.attributes_of(function.signature) - {"alwaysinline"} | {"noinline"})
    header = re.sub(r" #\d+(?= )", "", function.header)
    return with_function_attributes(header + function.text.removeprefix(function.header), *attributes)

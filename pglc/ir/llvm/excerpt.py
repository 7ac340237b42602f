"""Takes functions out of a module to work on them alone, and spells the results so that they can go back."""

import re
from collections.abc import Iterable, Mapping

from pglc.ir.llvm.editing import rewritten, without_attributes
from pglc.ir.llvm.instruction import CallSite, Instruction
from pglc.ir.llvm.metadata import annotated
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import NAME, split, unescape

_LINKAGE = re.compile(
    r"(private|internal|available_externally|(linkonce|weak)(_odr)?|dso_local|hidden|protected|external)$"
)
_NOT_KEPT = re.compile(r"^    #dbg_.*\n|,? !(?!tbaa |tbaa\.struct |alias\.scope |noalias )[\w.]+ !\d+", re.M)
_PROMISES = re.compile(r"\b(?:(?:nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign) )+")
_STRING_OR = r'c?"[^"]*"|'


def substituted(text: str, values: Mapping[str, str]) -> str:
    """With other values in the place of some names, which have their `%` or `@`."""
    return re.sub(rf"{_STRING_OR}[%@]{NAME}", lambda found: values.get(found[0], found[0]), text)


def unpromising(instruction: Instruction) -> str:
    """What follows its `=`, without the flags and metadata that only hold where it stands."""
    text = instruction.text.removesuffix(instruction.attachments).partition(" = ")[2]
    return text if instruction.callee else _PROMISES.sub("", text)


def with_address(access: Instruction, address: str, number: int = 0) -> Instruction:
    """A load or store of another address, or a call with another value for one of its arguments."""
    if access.callee:
        texts = list(access.call.texts)
        is_copied = access.call.attribute(number, "byval")
        texts[number] = (texts[number].removesuffix(access.values[number]) if is_copied else "ptr ") + address
        return Instruction(
            access.text.replace(f"({', '.join(access.call.texts)})", f"({', '.join(texts)})", 1)
        )
    head, _, tail = access.text.rpartition(f"ptr {access.address.value}, align")
    return Instruction(f"{head}ptr {address}, align{tail}")


def with_leading_arguments(call: Instruction, callee: str, *arguments: str) -> str:
    """The line of a call of another function, of which nothing is promised."""
    prefix = [each for each in call.call.prefix if each not in ("tail", "musttail")]
    result = f"{call.name} = " if call.name else ""
    return f"  {result}call {' '.join(prefix)} {callee}({', '.join([*arguments, *call.call.texts])})"


def type_of(site: CallSite) -> tuple[str, ...]:
    """Its result's type and its arguments'. A variable list of them shows in place of the result's."""
    return site.prefix[-1] if site.prefix else "", *(each.type for each in site.args)


def with_targets_tried(module: Module, targets: Iterable[Function]) -> str:
    """Each call through a pointer first compares it with the targets of its type, to call those directly."""
    by_type: dict[tuple[str, ...], list[str]] = {}
    for each in targets:
        by_type.setdefault(type_of(each.signature), []).append(each.name)
    lines, choosers = dict[Instruction, str](), list[str]()
    for call in (each for function in module.functions.values() for each in function.instructions):
        if call.callee.startswith("%") and (names := by_type.get(type_of(call.call))):
            chooser = f"@pglc.chooser{len(choosers)}"
            lines[call] = with_leading_arguments(call, chooser, f"ptr {call.callee}")
            choosers.append(_chooser(chooser, call, names))
    return "\n".join([rewritten(module, lines), *choosers, ""])


def _chooser(name: str, call: Instruction, targets: list[str]) -> str:
    site, result = call.call, call.call.prefix[-1]
    prefix = " ".join(each for each in site.prefix if each not in ("tail", "musttail", "notail"))
    arguments = [
        f"{text.removesuffix(each.value)}%argument{at}"
        for at, (text, each) in enumerate(zip(site.texts, site.args, strict=True))
    ]
    lines = [f"define internal {prefix} {name}({', '.join(['ptr %target', *arguments])}) alwaysinline {{"]
    for at, target in enumerate([*targets, "%target"]):
        value = "" if result == "void" else f"%result{at}"
        lines += [f"try{at}:", f"  %is{at} = icmp eq ptr %target, {target}"]
        lines += [f"  br i1 %is{at}, label %call{at}, label %try{at + 1}", f"call{at}:"]
        lines += [f"  {value}{value and ' = '}call {prefix} {target}({', '.join(arguments)})"]
        lines += [f"  ret {result} {value}"]
    return "\n".join([*lines, f"try{len(targets) + 1}:", "  unreachable", "}"])


def personality_of(function: Function) -> str:
    found = re.search(rf" personality ptr @{NAME}", function.header)
    return found[0] if found else ""


def string_in(module: Module, name: str) -> str | None:
    """The text of a constant C string."""
    variable = module.variables.get(name)
    found = variable and variable.is_constant and re.search(r' c"([^"]*)"', variable.text)
    return unescape(found[1]) if found else None


def excerpt(module: Module, texts: Iterable[str], inlined: Iterable[Function]) -> str:
    """A module of some new functions, with all that they need and no debug information.

    The `inlined` functions come along to be inlined. Any other is declared, and constants keep their values.
    """
    parts = [*texts, *(_inlinable(module, each) for each in inlined)]
    parts = [_NOT_KEPT.sub("", annotated(module, each) if module.lends_positions else each) for each in parts]
    known = {
        name for each in parts for name in re.findall(rf"^(?:(?:define|declare) [^@]*)?(@{NAME})", each, re.M)
    }
    for part in parts:
        for name in _symbols(part):
            if name not in known:
                known.add(name)
                parts.append(_declaration(module, name))
    text = "\n".join(parts)
    groups = sorted(set(re.findall(r" (#\d+)", text)))
    head = [
        *re.findall(r"^target .*", module.text[:4000], re.MULTILINE),
        *(f"{name} = type {body}" for name, body in module.structs.items()),
    ]
    attributes = (f'attributes {each} = {{ {_spelled(module, each)} "pglc" }}' for each in groups)
    nodes = (f"{name} = {node}" for name, node in _nodes(module, text).items())
    return without_attributes("\n".join([*head, text, *attributes, *nodes, ""]), "noinline")


def _symbols(text: str) -> list[str]:
    return [each for each in dict.fromkeys(re.findall(rf"{_STRING_OR}[%@]{NAME}", text)) if each[0] == "@"]


def _spelled(module: Module, group: str) -> str:
    return " ".join(sorted(module.attributes_of(CallSite((), "", (), group))))


def own_prefix(function: Function) -> str:
    """What a call of it says before its name."""
    return " ".join(each for each in function.signature.prefix if not _LINKAGE.match(each))


def _redefined(module: Module, function: Function, linkage: str, attribute: str) -> str:
    signature = function.signature
    attributes = " ".join(
        sorted(module.attributes_of(signature) - {"noinline", "alwaysinline"} | {attribute})
    )
    head = (
        f"define {linkage}{own_prefix(function)} {function.name}({', '.join(signature.texts)}) {attributes}"
    )
    return f"{head}{personality_of(function)} {{{function.text.removeprefix(function.header)}"


def _inlinable(module: Module, function: Function) -> str:
    return _redefined(module, function, "internal ", "alwaysinline")


def kept_whole(module: Module, function: Function) -> str:
    """A definition whose parameters and last calls LLVM leaves as they are."""
    return _redefined(module, function, "", '"disable-tail-calls"="true"')


def _declaration(module: Module, name: str) -> str:
    if name in module.declarations:
        return _NOT_KEPT.sub("", _line_declaring(module, name))
    if function := module.functions.get(name):
        return f"declare void {function.name}()"
    variable = module.variables[name]
    copy = "private unnamed_addr" if "unnamed_addr" in variable.flags else "available_externally"
    if (
        variable.is_constant
        and variable.flags[0] != "weak"
        and (initial := variable.initial()).value != "undef"
    ):
        return f"{name} = {copy} constant {initial.type} {initial.value}{_alignment(module, name)}"
    is_local = any(each.startswith("thread_local") for each in variable.flags)
    kind = "constant" if variable.is_constant else "global"
    type = variable.type if variable.flags[-1] in ("global", "constant") else "[0 x i8]"
    linkage = "extern_weak" if variable.flags[0] == "extern_weak" else "external"
    return f"{name} = {linkage} {'thread_local ' * is_local}{kind} {type}{_alignment(module, name)}"


def _alignment(module: Module, name: str) -> str:
    return next(
        (
            f", {each}"
            for each in split(module.variables[name].text[-200:].rpartition('"')[2], ", ")
            if each.startswith("align ")
        ),
        "",
    )


def _line_declaring(module: Module, name: str) -> str:
    end = module.text.index(f"{name}{module.declarations[name]}\n", module.text.index("\ndeclare "))
    return module.text[module.text.rindex("\n", 0, end) + 1 : module.text.index("\n", end)]


def _nodes(module: Module, text: str) -> dict[str, str]:
    """The metadata that a text leads to. A node that names itself must stay distinct."""
    names = list(dict.fromkeys(re.findall(r"[ (](!\d+)\b", re.sub(r'"[^"]*"', "", text))))
    nodes = {}
    for name in names:
        inner = re.findall(r"!\d+", re.sub(r'"[^"]*"', "", node := module.metadata[name]))
        nodes[name] = "distinct " * (name in inner) + node
        names += [each for each in dict.fromkeys(inner) if each not in names]
    return nodes


def transplanted(text: str, source: Module, host: Module, prefix: str, first_node: int) -> list[str]:
    """Functions that were written for `source`, and what `host` lacks of all that they mention.

    New constants get the `prefix`, and metadata is numbered from `first_node`.
    """
    text = re.sub(r",? !(?!tbaa |tbaa\.struct |alias\.scope |noalias )[\w.]+ !\d+", "", text)
    present = host.functions.keys() | host.declarations.keys() | host.variables.keys()
    parts, names = [text], dict[str, str]()
    for part in parts:
        for name in _symbols(part):
            if name in names:
                continue
            if name in source.variables and source.variables[name].is_internal:
                names[name] = f"@{prefix}.constant{len(names)}"
                parts.append(f"{name} = {source.variables[name].text}")
            elif name in source.declarations and name not in present:
                names[name] = name
                parts.append(_line_declaring(source, name))
    parts += [f"{name} = {node}" for name, node in _nodes(source, text).items()]

    def respelled(found: re.Match[str]) -> str:
        word = found[0]
        if word[0] == "!":
            return f"!{first_node + int(word[1:])}"
        return _spelled(source, word) if word[0] == "#" else names.get(word, word)

    return [re.sub(rf"{_STRING_OR}[%@]{NAME}|[!#]\d+", respelled, each) for each in parts]

"""Makes generated code keep the conventions that the user's flags gave the code around it.

Hardening, frame pointers and the like reach LLVM as attributes of each function and as flags of the module.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pglc.ir.llvm.editing import with_function_attributes
from pglc.ir.llvm.module import Function, Module

# A quoted attribute is a setting of the code generator, and is passed on unless it is one of these, which
# choose instructions or arithmetic, or describe one particular function.
_NOT_INHERITED = re.compile(
    r'"(target-|tune-cpu|[\w-]*vector-width|[\w-]*fp-math|[\w-]*fpmad|reciprocal-|alloc-|dontcall-|modular-)'
)
# The other attributes state facts about a function's body, but for these.
_INHERITED_KEYWORDS = (
    *("ssp", "sspstrong", "sspreq", "fn_ret_thunk_extern", "speculative_load_hardening"),
    *("noredzone", "null_pointer_is_valid"),
)
_SCALAR_FLAG = re.compile(r'!\{i32 \d+, (!"[^"]*"), (?:i\d+ -?\d+|!"[^"]*")\}')
_DECLARATION = re.compile(r"^(declare (?!.*@llvm\.).*\))( #\d+)?$", re.MULTILINE)


def with_conventions(text: str, host: Module, model: Callable[[str], Function]) -> str:
    """A generated module, like `host`. `model` gives the host's function that each of its own serves."""
    module = Module(text)
    text = module.edited(
        {each: _with_attributes(module, each, host, model(name)) for name, each in module.functions.items()}
    )
    own = _flags(module)
    flags = [node for name, node in _flags(host).items() if name not in own]
    if any("RtLibUseGOT" in node for node in flags):  # -fno-plt
        text = _DECLARATION.sub(r"\1\2 nonlazybind", text)
    nodes = {f"!{number}": node for number, node in enumerate(flags, module.next_node)}
    lines = [f"!llvm.module.flags = !{{{', '.join(nodes)}}}", *map(" = ".join, nodes.items())]
    return "\n".join([text, *lines, ""])


def with_flags_restored(joined: str, host: Module) -> str:
    """LLVM's linker zeroes flags such as branch protection unless every module has them."""
    for name, node in _flags(Module(joined)).items():
        joined = joined.replace(f" = {node}\n", f" = {_flags(host).get(name, node)}\n")
    return joined


def function_with_conventions(text: str, host: Module, model: Function) -> str:
    """The same for one function that is to join `host` itself."""
    module = Module(text)
    (function,) = module.functions.values()
    return _with_attributes(module, function, host, model)


def _with_attributes(module: Module, function: Function, host: Module, model: Function) -> str:
    own = {each.partition("=")[0] for each in module.attributes_of(function.signature)}
    added = (each for each in _inherited(host, model) if each.partition("=")[0] not in own)
    return with_function_attributes(function.text, *added)


def conventions_of(host: Module, model: Function) -> list[str]:
    """All that generated code takes from them."""
    return [*_inherited(host, model), *_flags(host).values()]


def _inherited(host: Module, model: Function) -> list[str]:
    return [
        each
        for each in sorted(host.attributes_of(model.signature))
        if each in _INHERITED_KEYWORDS or (each.startswith('"') and not _NOT_INHERITED.match(each))
    ]


@lru_cache(2)
def _flags(module: Module) -> dict[str, str]:
    listed = re.search(r"^!llvm\.module\.flags = !\{(.*)\}", module.text, re.MULTILINE)
    nodes = (module.metadata[name] for name in re.findall(r"!\d+", listed[1] if listed else ""))
    return {found[1]: found[0] for node in nodes if (found := _SCALAR_FLAG.fullmatch(node))}

"""A file's kernels and their arguments, as clang describes them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pglc.frontend.opencl.builtins import INTEGER_BITS
from pglc.ir.llvm.metadata import first_line, notes_on
from pglc.ir.llvm.module import Module

_C_TYPES = {
    **{name: f"{'u' * (name[0] == 'u')}int{bits}_t" for name, bits in INTEGER_BITS.items()},
    "float": "float",
    "double": "double",
}
_SPACES = ("private", "global", "constant", "local")
ITEM_PREFIX = "__pglc_item_"


@dataclass(frozen=True)
class Argument:
    """`type` is as the source spells it, and `base` is without typedefs. Neither has a pointer's star."""

    name: str
    space: str
    type: str
    base: str
    is_const: bool

    @property
    def is_number(self) -> bool:
        return self.space == "private" and self.base in _C_TYPES

    @property
    def is_integer(self) -> bool:
        return self.space == "private" and self.base in INTEGER_BITS

    @property
    def is_buffer(self) -> bool:
        return self.space in ("global", "constant")

    @property
    def c_type(self) -> str:
        """A vector or a struct is passed by its address."""
        if self.is_number:
            return f"{_C_TYPES[self.base]} "
        element = _C_TYPES.get(self.base.partition(" __attribute__")[0].rstrip("0123456789"), "void")
        return f"{'const ' * (self.is_const or self.space in ('constant', 'private'))}{element} *"


@dataclass(frozen=True)
class KernelFunction:
    name: str
    arguments: tuple[Argument, ...]
    required_size: tuple[int, ...]
    line: int

    @property
    def item_name(self) -> str:
        return ITEM_PREFIX + self.name

    @property
    def declaration(self) -> str:
        """A name ends in an underscore, lest it be a keyword of C++ or one of the caller's macros."""
        return self.prototype([f"{each.name}_" for each in self.arguments]).replace("__bytes", "_bytes") + ";"

    def prototype(self, names: Sequence[str]) -> str:
        parameters = ["const pglc_ndrange *pglc_range"]
        for each, name in zip(self.arguments, names, strict=True):
            parameters += [f"{each.c_type}{name}"] * (each.space != "local")
            parameters += [f"size_t {name}_bytes"] * (each.space != "private")
        return f"int launch_{self.name}({', '.join(parameters)})"


def kernels_of(text: str) -> list[KernelFunction]:
    module, kernels = Module(text), []
    for function in (each for each in module.functions.values() if "spir_kernel" in each.signature.prefix):
        keys = ("addr_space", "name", "type", "base_type", "type_qual")
        columns = (notes_on(module, function, f"kernel_arg_{key}") for key in keys)
        arguments = tuple(
            Argument(
                own, _SPACES[int(space)], type.removesuffix("*"), base.removesuffix("*"), "const" in more
            )
            for space, own, type, base, more in zip(*columns, strict=True)
        )
        required = tuple(map(int, notes_on(module, function, "reqd_work_group_size")))
        kernels.append(KernelFunction(function.name[1:], arguments, required, first_line(module, function)))
    return kernels

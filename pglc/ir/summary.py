"""What a link can learn about a module without reading it. Names are the linker's."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

INDIRECT = "*"  # the name of whatever is called through a pointer

# Any file may have a copy of a `shared` definition, such as a C++ inline function.
Linkage = Literal["local", "shared", "strong", "weak"]


@dataclass(frozen=True)
class Work:
    """The body of a function or loop, without what it calls.

    `symbols` are the functions that it mentions, and the variables that other files can see.
    `always` are the callees that no run of the body avoids. It `always_loops` if the same is true of an inner
    loop that runs to a bound. `depth` is that of the deepest nest within it.
    """

    instructions: int
    float_operations: int
    always_loops: bool
    symbols: list[str]
    always: list[str]
    depth: int


@dataclass(frozen=True)
class FunctionSummary(Work):
    """It `is_movable` if a copy of it in another file would do the same.

    It `writes` if it stores to anything but its own scalar variables.
    """

    linkage: Linkage
    is_hidden: bool
    is_movable: bool
    writes: bool


@dataclass(frozen=True)
class LoopSummary(Work):
    """It `is_counted` if it steps a variable to a bound, and has no other way out but to end the program.

    It `is_served` if it holds a deep nest that has a region already.
    """

    function: str
    is_counted: bool
    is_served: bool = False


@dataclass(frozen=True)
class ModuleSummary:
    """`loops` are those that lead to a function which the module does not define."""

    functions: dict[str, FunctionSummary]
    loops: list[LoopSummary]
    shared_variables: list[str]

    def dumps(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> "ModuleSummary":
        fields: dict[str, Any] = json.loads(text)
        return cls(
            {name: FunctionSummary(**each) for name, each in fields["functions"].items()},
            [LoopSummary(**each) for each in fields["loops"]],
            fields["shared_variables"],
        )

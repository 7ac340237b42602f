"""Chooses, from summaries alone, the loops that are worth compiling again with other files' functions."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pglc.frontend.callees import MATH_FUNCTIONS
from pglc.ir.summary import FunctionSummary, LoopSummary, ModuleSummary, Work
from pglc.support.reachability import reachable

_MOST_INSTRUCTIONS = 6000
SELF_SUFFICIENT_DEPTH = 4  # such a nest has work for every thread, and a loop around it adds nothing
_MOST_CALLED_NESTS = 12  # functions with loops; an iteration with more is a whole step of a solver
_LEAST_IMPORTED = 5  # instructions, below which a function of integers is a stub or a wrapper
_LEAST_FLOAT_SHARE = 0.02  # an interpreter has the odd conversion too
_ALLOCATING = frozenset("malloc calloc realloc aligned_alloc posix_memalign strdup _Znwm _Znam".split())
_FREEING = frozenset("free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm".split())
_OTHERS = """abs labs llabs fabs fabsf floor ceil round trunc fmin fmax fminf fmaxf frexp modf sincos lgamma
cabs carg cexp clog cpow csqrt csin ccos __muldc3 __mulsc3 __divdc3 __divsc3 bsearch qsort
memchr memcmp memcpy memmove memset bcmp strcat strchr strcmp strcpy strlen strncat strncmp strncpy strrchr
strstr tolower toupper __ctype_b_loc __errno_location
sprintf snprintf printf fprintf puts fputs putc fputc putchar fwrite fflush
__sprintf_chk __snprintf_chk __printf_chk __fprintf_chk
__memcpy_chk __memmove_chk __memset_chk __strcpy_chk"""
# Calls that some kind of region can make. Clang knows their meaning too, so they are never imported.
LIBRARY = MATH_FUNCTIONS | _ALLOCATING | _FREEING | frozenset(_OTHERS.split())
_GENERATORS = frozenset("rand rand_r random drand48 erand48 lrand48".split())  # a program may have its own


@dataclass(frozen=True)
class Bindings:
    """`owners` has the module whose definition every call of a name will reach, where that is certain.

    `redirected` are the names that may mean one thing in one file and another in the next.
    """

    owners: Mapping[str, int]
    redirected: Container[str] = ()


class Definition(NamedTuple):
    module: int
    name: str


@dataclass
class Closure:
    """A loop with all that it may call. Every iteration runs the `unavoidable` ones of its `parts`.

    `always` are the undefined functions that every iteration calls.
    """

    parts: list[Work]
    unavoidable: list[Work]
    imports: dict[Definition, Work] = field(default_factory=dict)
    always: set[str] = field(default_factory=set)
    instructions: int = 0


def is_worth_waiting(loop: LoopSummary, closure: Closure) -> bool:
    """Whether a counted loop is plausibly hot numerical work, which a region could take."""
    floats = sum(each.float_operations for each in closure.parts)
    is_pure = not any(isinstance(each, FunctionSummary) and each.writes for each in closure.parts)
    is_numerical = (
        floats >= _LEAST_FLOAT_SHARE * closure.instructions
        or any(each.always_loops for each in closure.unavoidable)
        or (is_pure and sum(each.instructions for each in closure.imports.values()) >= _LEAST_IMPORTED)
    )
    frees = any(not _FREEING.isdisjoint(each.symbols) for each in closure.parts)
    allocates = any(not _ALLOCATING.isdisjoint(each.symbols) for each in closure.parts)
    return (
        is_numerical
        and (not loop.is_served or any(each.float_operations for each in closure.imports.values()))
        and (floats > 0 or allocates == frees)
        and sum(each.depth > 0 for each in closure.parts[1:]) <= _MOST_CALLED_NESTS
        and (allocates or closure.always.isdisjoint(_FREEING))
        and closure.instructions <= _MOST_INSTRUCTIONS
        and all(each.depth < SELF_SUFFICIENT_DEPTH for each in closure.parts[1:])
        and closure.always <= LIBRARY | _GENERATORS
        and (frees or closure.always.isdisjoint(_ALLOCATING))
    )


def optimistic(modules: Iterable[ModuleSummary]) -> Bindings:
    """As a program of all these modules would have them."""
    definitions = [
        (at, name, it.linkage) for at, by in enumerate(modules) for name, it in by.functions.items()
    ]
    preferred = (each for linkage in ("weak", "strong") for each in definitions[::-1] if each[2] == linkage)
    return Bindings({name: at for at, name, _ in preferred})


class CallGraph:
    def __init__(self, modules: Iterable[ModuleSummary], bindings: Bindings) -> None:
        self.modules, self.bindings = list(modules), bindings
        self._importable: dict[tuple[int, Definition], bool] = {}

    def waiting(self, host: int) -> list[tuple[LoopSummary, Closure]]:
        closures = ((loop, self._closure(host, loop)) for loop in self.modules[host].loops if loop.is_counted)
        return [(loop, each) for loop, each in closures if each.imports and is_worth_waiting(loop, each)]

    def imports(self, host: int) -> set[Definition]:
        """The functions of other modules that the waiting loops of one lead to."""
        return {each for _, closure in self.waiting(host) for each in closure.imports}

    def _function(self, definition: Definition) -> FunctionSummary:
        return self.modules[definition.module].functions[definition.name]

    def _closure(self, host: int, loop: LoopSummary) -> Closure:
        """Cut short once it is too large."""
        closure = Closure([loop], [loop], instructions=loop.instructions)

        def search(names: Callable[[Work], list[str]]) -> Iterator[Definition]:
            def following(module: int, work: Work) -> Iterator[Definition]:
                return filter(None, (self._resolved(host, module, name) for name in names(work)))

            return reachable(following(host, loop), lambda it: following(it.module, self._function(it)))

        for each in search(lambda work: work.symbols):
            closure.parts.append(self._function(each))
            closure.imports |= {each: closure.parts[-1]} if each.module != host else {}
            closure.instructions += closure.parts[-1].instructions
            if closure.instructions > _MOST_INSTRUCTIONS:
                return closure
        always = [(host, loop), *((it.module, self._function(it)) for it in search(lambda work: work.always))]
        closure.unavoidable = [work for _, work in always]
        closure.always = {
            name for at, work in always for name in work.always if not self._resolved(host, at, name)
        }
        return closure

    def _is_inlinable(self, module: int, name: str) -> bool:
        """Whether a module's plain build may use its own definition without asking the linker."""
        function = self.modules[module].functions.get(name)
        return function is not None and function.linkage != "weak"

    def _resolved(self, host: int, module: int, name: str) -> Definition | None:
        if self._is_inlinable(module, name):
            return Definition(module, name)
        owner = self.bindings.owners.get(name)
        if owner is None or name in LIBRARY or name in self.bindings.redirected:
            return None
        found = Definition(owner, name)
        if (own := self.modules[host].functions.get(name)) and own.linkage != "local":
            return found if owner == host and own.linkage == "strong" else None
        if (host, found) not in self._importable:
            self._importable[host, found] = self._may_import(host, found)
        return found if self._importable[host, found] else None

    def _may_import(self, host: int, entry: Definition) -> bool:
        """It comes with all that clang may have inlined into it, and each name must keep its meaning."""
        names = [entry.name]
        for name in names:
            function = self.modules[entry.module].functions[name]
            if not function.is_movable or len(names) > _MOST_INSTRUCTIONS // 20:
                return False
            for symbol in function.symbols:
                if symbol in self.bindings.redirected:
                    return False
                user = entry.module if self._is_inlinable(entry.module, symbol) else host
                definition = self.modules[user].functions.get(symbol)
                if definition and definition.linkage == "strong" and self.bindings.owners.get(symbol) != user:
                    return False
                names += [symbol] * (user == entry.module and symbol not in names)
        return True

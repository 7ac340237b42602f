"""Brings a module to the form that loops are raised from.

These passes all run early in clang's own -O3 pipeline, so the host module loses nothing by them. The later
ones that disguise a loop nest (rotation, code motion, unswitching) are left for clang to run afterwards.
"""

from collections.abc import Sequence
from math import inf

from pglc.frontend.callees import is_known, is_temporary
from pglc.frontend.chains import has_long_neighbours
from pglc.frontend.effects import Effects
from pglc.frontend.folding import Arithmetic, released
from pglc.frontend.hoisted_calls import hoisted_calls
from pglc.frontend.imports import marked, sealed, with_imports
from pglc.frontend.loops import Program
from pglc.frontend.outline import Outliner
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.ir.llvm.arithmetic import with_attributes
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.naming import with_source_names
from pglc.ir.profile import Profile
from pglc.toolchain.llvm_passes import Stage, at_stage, partly_cleaned, run_passes

_PROPAGATE = "sroa ipsccp global_opt instruction_combine simplify_cfg ipsccp instruction_namer"
_SIMPLIFY = (
    "always_inliner sroa instruction_combine simplify_cfg jump_threading sroa instruction_combine "
    "simplify_cfg aggressive_dce loop_simplify lcssa instruction_namer"
)
_MOST_LOOPS = 30  # each copy is planned again, and such a loop is seldom taken whole
_MOST_IMPORTED_LOOPS = 40  # copied into one module, where each is analysed again beside its own file's region
_LARGEST_HELPER, _LARGEST_ACCESSOR = 1500, 25  # instructions, with its own helpers inlined


def canonical_module(text: str, flags: Sequence[str] = (), opens_leaves: bool = False) -> Module:
    return canonical(text, flags, None, (), opens_leaves)[0]


def canonical(
    text: str,
    flags: Sequence[str],
    profile: Profile | None,
    imports: Sequence[str] = (),
    opens_leaves: bool = False,
) -> tuple[Module, Arithmetic | None]:
    """In SSA form, with constants propagated and the helpers of likely regions inlined.

    `flags` are those of the plain build that bear on clang's passes. If some arithmetic is left to clang, it
    comes too, and the host module must be held against it. `imports` are modules of other files' functions.
    If it `opens_leaves`, for a device that cannot make calls, `noinline` holds only for functions with loops.
    """
    rough = Module(run_passes("sroa ipsccp instruction_namer", text))
    has_candidates = (
        imports
        or _Inliner(rough, opens_leaves=opens_leaves).finds_candidates()
        or Outliner(rough).has_candidates()
    )
    if not (has_candidates or has_long_neighbours(Program(rough, profile))):
        return rough, None
    plain = Arithmetic(before_inlining(with_source_names(text), flags), flags)
    inliner = _Inliner(
        Module(run_passes("ipsccp instruction_namer", plain.pinned())), opens_leaves=opens_leaves
    )
    inliner.finds_candidates()
    module = Module(run_passes(_SIMPLIFY, inliner.marked_text(plain.inlined())))
    if plain.mixed:
        # Inlining has made a site of each copy. Clang folds some at once, and may treat the others alike.
        rest = Arithmetic(before_inlining(released(module, marking=False), flags), flags, len(plain.sites))
        module = Module(run_passes(_SIMPLIFY, rest.pinned(tagging=False)))
    if imports:  # only now, since the plain build judges the module's own arithmetic without them
        joined = Module(run_passes("instruction_namer", with_imports(module.text, imports)))
        inliner = _Inliner(joined, _MOST_IMPORTED_LOOPS, opens_leaves)
        inliner.finds_candidates()
        module = Module(sealed(Module(run_passes(_SIMPLIFY, inliner.marked_text(set())))))
    if plain.mixed or imports:
        module = Module(run_passes("", released(marked(module), marking=True)))
    return module, plain if plain.mixed else None


def counted_module(text: str) -> Module:
    """The form in which stored token models have seen the lengths of loops. It is never compiled."""
    early = partly_cleaned(with_source_names(text), len(Module(text).functions))
    inliner = _Inliner(Module(run_passes(_PROPAGATE, early)))
    inliner.finds_candidates()
    return Module(run_passes(_SIMPLIFY, inliner.marked_text(set())))


def opened(module: Module) -> Module:
    """With the helpers of its loops inlined, whatever else those call. It is never compiled."""
    inliner = _Opener(module)
    inliner.finds_candidates()
    return Module(run_passes(_SIMPLIFY, inliner.marked_text(set())))


def pinned_module(text: str, flags: Sequence[str]) -> str:
    """As a module lends its functions to others."""
    return run_passes(
        "", Arithmetic(before_inlining(with_source_names(text), flags), flags).pinned(tagging=False)
    )


def before_inlining(text: str, flags: Sequence[str]) -> Module:
    return Module(run_passes("instruction_namer", at_stage(Stage.BEFORE_INLINING, text, flags)))


class _Inliner:
    """Chooses the calls to inline: those in loops that would then call nothing that a region cannot."""

    def __init__(self, module: Module, spare_loops: float = inf, opens_leaves: bool = False) -> None:
        self.module, self.spare_loops, self.opens_leaves = module, spare_loops, opens_leaves
        self.effects = Effects(module, ProvenanceAnalysis(module))
        self.sizes: dict[str, int | None] = {}
        self.chosen: set[Instruction] = set()
        self.hoisted: set[Instruction] = set()

    def finds_candidates(self) -> bool:
        """Whether any loop might be a region."""
        flows = list(map(Flow, self.module.functions.values()))
        self.hoisted = {
            it for flow in flows for loop in flow.loops for it in hoisted_calls(self.effects, flow, loop)
        }
        loops = [(flow, loop) for flow in flows for loop in flow.all_loops]
        bodies = ((flow.function, flow.instructions_of(loop)) for flow, loop in loops)
        holders = [function for function, body in bodies if self._choose_within_budget(function, body)]
        for function in dict.fromkeys(holders):
            calls = self._helper_calls(function, list(function.instructions))
            self._choose(function, [each for each in calls if self._opens_a_variable(function, each)])
        return bool(holders)

    def _opens_a_variable(self, caller: Function, call: Instruction) -> bool:
        """Whether a call anywhere in a function keeps a small object from being scalars in its loops.

        A region cannot take a vector from outside, which is how a small struct is returned. And an object
        stays in memory while a constructor, a destructor or an accessor has its address.
        """
        size = self._inlined_size(caller, call)
        is_lent = any(caller.defined_by(each, "alloca") for each in call.values)
        return size is not None and ("<" in call.type or (is_lent and size <= _LARGEST_ACCESSOR))

    def marked_text(self, also: set[str]) -> str:
        calls = self.chosen | {call for name in also for _, call in self.module.calls.get(name, ())}
        return rewritten(self.module, {it: with_attributes(self.module, it, "alwaysinline") for it in calls})

    def _helper_calls(self, function: Function, instructions: list[Instruction]) -> list[Instruction]:
        calls = (each for each in instructions if each.opcode in ("call", "invoke"))
        returning = (each for each in calls if each.block.instructions[-1].opcode != "unreachable")
        return [
            each
            for each in returning
            if not (is_known(self.module, each) or is_temporary(self.module, function, each))
        ]

    def _size(self, caller: Function, instructions: list[Instruction]) -> int | None:
        """With calls inlined where they can be; None if a region can neither inline nor make one of them."""
        total = len(instructions)
        for call in self._helper_calls(caller, instructions):
            size = self._inlined_size(caller, call)
            if size is None and not self._may_be_invoked(caller, call):
                return None
            total += size or 0
        return total

    def _inlined_size(self, caller: Function, call: Instruction) -> int | None:
        callee = self.module.functions.get(call.call.callee)
        if callee is None or callee.is_replaceable or call in self.hoisted:
            return None
        attributes = self.module.attributes_of(callee.signature, call.call)
        if "noinline" in attributes and (
            not self.opens_leaves or "optnone" in attributes or Flow(callee).loops
        ):
            return None
        if machine_of(self.module, callee) != machine_of(self.module, caller):
            return None
        if callee.name not in self.sizes:
            self.sizes[callee.name] = None  # which a recursive call will find
            self.sizes[callee.name] = self._size(callee, list(callee.instructions))
        size = self.sizes[callee.name]
        return size if size is not None and size <= _LARGEST_HELPER else None

    def _loops(self, caller: Function, instructions: list[Instruction]) -> int:
        """Those that inlining would copy."""
        calls = self._helper_calls(caller, instructions)
        callees = (self.module.functions[it.call.callee] for it in calls if self._inlined_size(caller, it))
        return sum(each.marked_loops + self._loops(each, list(each.instructions)) for each in callees)

    def _may_be_invoked(self, caller: Function, call: Instruction) -> bool:
        summary = self.effects.summary(call)
        return (
            summary is not None
            and caller not in summary.functions
            and not any(each.written for each in self.effects.elsewhere(call))
        )

    def _choose_within_budget(self, function: Function, instructions: list[Instruction]) -> bool:
        if self.spare_loops == inf:
            return self._choose(function, instructions)
        copied = self._loops(function, [each for each in instructions if each not in self.chosen])
        if copied > self.spare_loops or not self._choose(function, instructions):
            return False
        self.spare_loops -= copied
        return True

    def _choose(self, function: Function, instructions: list[Instruction]) -> bool:
        size = self._size(function, instructions)
        if size is None or size > 2 * _LARGEST_HELPER or self._loops(function, instructions) > _MOST_LOOPS:
            return False
        for call in self._helper_calls(function, instructions):
            if call not in self.chosen and self._inlined_size(function, call) is not None:
                self.chosen.add(call)
                callee = self.module.functions[call.call.callee]
                self._choose(callee, list(callee.instructions))
        return True


class _Opener(_Inliner):
    def _may_be_invoked(self, caller: Function, call: Instruction) -> bool:
        return True

    def _inlined_size(self, caller: Function, call: Instruction) -> int | None:
        return None if call.callee in self.module.in_recursion else super()._inlined_size(caller, call)

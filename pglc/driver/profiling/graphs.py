"""The execution graph of some source files: what `pglc graph` and `pglc partition` start from."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pglc.driver.profiles import Profiling, write_profile
from pglc.driver.profiling.tracing import TRACED_LANGUAGES, NoMain, traced_run
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.ir.graph import ExecutionGraph
from pglc.ir.llvm.module import Module
from pglc.ir.profile import Profile
from pglc.passes.graph.code import Code, Role, Routine
from pglc.passes.graph.static_trace import PLACE_WORK_ITEM, reaches_loop, traced_statically
from pglc.toolchain.clang import Job, compile_jobs, unoptimised_llvm
from pglc.toolchain.llvm_passes import run_passes

NODES = 250_000
FEWEST_NODES, MOST_NODES = 100, 20_000_000
_ITEMS = "__pglc_items_"


def execution_graph(
    *files: str | os.PathLike[str],
    flags: Sequence[str] = (),
    function: str | None = None,
    most_nodes: int = NODES,
) -> ExecutionGraph:
    """With `--profile[=ARGS]` among the compiler's `flags` the program runs once, and otherwise nothing does.

    The graph then starts from `function`, or from `main`, or else from each function that no other calls.
    """
    return graph_and_profile([*flags, *(os.fspath(each) for each in files)], function, most_nodes)[0]


def graph_and_profile(
    command_line: Sequence[str], function: str | None = None, most_nodes: int = NODES
) -> tuple[ExecutionGraph, Profile | None]:
    if not FEWEST_NODES <= most_nodes <= MOST_NODES:
        raise PglcError(f"a graph may have from {FEWEST_NODES} to {MOST_NODES:,} nodes")
    request, notes = parse(command_line), []
    profiling = request.profiling or Profiling()
    if profiling.use:
        raise PglcError("a saved profile holds counts and traffic, and no graph: use --profile")
    if profiling.arguments is not None:
        if function:
            raise PglcError("--profile traces the whole program, and cannot go with --function")
        try:
            run = traced_run(request.arguments, profiling.arguments, most_nodes, profiling.limit_seconds)
        except NoMain as error:
            if profiling.save:
                raise
            notes.append(f"{error}, so the code was traced alone")
        else:
            if profiling.save:
                write_profile(run.profile, profiling.save)
            return run.graph, run.profile
    graph = alone(request.arguments, function, most_nodes, notes)
    return graph, None


def alone(
    arguments: Sequence[str], function: str | None, most_nodes: int, notes: Sequence[str] = ()
) -> ExecutionGraph:
    # Only an optimising compile leaves out the stores and loads of every variable.
    jobs = [
        job
        for job in compile_jobs([word for word in arguments if word != "-O0"])
        if job.language in (*TRACED_LANGUAGES, "cl")
    ]
    if not jobs:
        raise PglcError("only C, OpenCL C, LLVM IR and MLIR can be traced")
    texts = [_opencl_llvm(job) if job.language == "cl" else unoptimised_llvm(job) for job in jobs]
    if function or not any("@main" in Module(text).functions for text in texts):
        texts = [
            text if job.language == "cl" else unoptimised_llvm(job.with_flags("-femit-all-decls"))
            for job, text in zip(jobs, texts, strict=True)
        ]
    if any("@__pglc_barrier" in Module(text).declarations for text in texts):
        notes = (*notes, "work-items were followed one after another, so barriers were not observed")
    code = Code(texts)
    graph = traced_statically(code, _roots(code, function), most_nodes)
    return replace(graph, notes=(*notes, *graph.notes))


def _roots(code: Code, function: str | None) -> list[Routine]:
    named = {each.function.name[1:]: each for each in code.routines}
    named |= {name.removeprefix(_ITEMS): each for name, each in named.items() if name.startswith(_ITEMS)}
    if function and function not in named:
        known = [name for name in named if not name.startswith("_")]
        raise PglcError(f"there is no {function}(); the functions are {', '.join(known[:40]) or 'none'}")
    if root := named.get(function or "main"):
        return [root]
    ends = ((segment.routine, segment.steps[-1]) for segment in code.segments)
    called = {
        step.instruction.call.callee
        for caller, step in ends
        if step.role is Role.CALL and step.instruction.call.callee != caller.function.name
    }
    uncalled = [each for each in code.routines if each.function.name not in called] or code.routines
    kernels = [each for each in uncalled if each.function.name[1:].startswith(_ITEMS)]
    looping = [each for each in uncalled if reaches_loop(code, each)]
    roots = kernels or looping or [each for each in uncalled if not each.function.is_internal] or uncalled
    if not roots:
        raise PglcError("there is no function to trace")
    return roots


def _opencl_llvm(job: Job) -> str:
    """With a function for each kernel that calls it for each work-item of one group."""
    from pglc.frontend.opencl.kernels import kernels_of
    from pglc.frontend.opencl.reading import with_library

    asked = re.findall(
        r"get_(?:global|local|group)_id\s*\(\s*([12])", Path(job.source).read_text(errors="replace")
    )
    counters = "xyz"[: 1 + max(map(int, asked), default=0)]
    loops = "".join(f"for (int __{each} = 0; __{each} < __size; __{each}++) " for each in counters[::-1])
    place = ", ".join(f"__{each}" if each in counters else "0" for each in "xyz")
    lines = [f"void {PLACE_WORK_ITEM[1:]}(int, int, int);"]
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        job = with_library(job, Path(scratch))
        for kernel in kernels_of(unoptimised_llvm(job)):
            names = [f"__a{at}" for at in range(len(kernel.arguments))]
            parameters = [
                f"{each.type} {name}" if each.space == "private" else f"{each.space} void *{name}"
                for each, name in zip(kernel.arguments, names, strict=True)
            ]
            body = f"{{ {PLACE_WORK_ITEM[1:]}({place}); {kernel.name}({', '.join(names)}); }}"
            lines.append(f"#line {kernel.line or 1} {json.dumps(job.source)}")
            lines.append(
                f"void {_ITEMS}{kernel.name}({', '.join(['int __size', *parameters])}) {{ {loops}{body} }}"
            )
        reader = job.with_flags("-include", str(Path(job.source).absolute())).reading("cl", "-")
        module = unoptimised_llvm(reader, "\n".join(lines).encode())
    return run_passes("always_inliner global_dead_code_eliminate", module)

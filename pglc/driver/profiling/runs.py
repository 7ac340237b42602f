"""Gets the profile that a command line asks for."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pglc.driver.profiles import read_profile, warn, write_profile
from pglc.driver.request import Request
from pglc.errors import PglcError

if TYPE_CHECKING:
    from pglc.passes.graph.profiling import Run


def with_profile(request: Request) -> Request:
    """Runs the program or reads a saved profile, if the command line asks."""
    if not request.profiling or not request.enabled:
        return request
    run, saved = profiled_run(request), request.profiling.use
    profile = run.profile if run else read_profile(saved) if saved else None
    return replace(request, options=replace(request.options, profile=profile))


def profiled_run(request: Request) -> "Run | None":
    """A program that cannot be profiled is built without, unless its profile was to be saved."""
    asked = request.profiling
    if not asked or asked.arguments is None:
        return None
    if asked.use:
        raise PglcError("--profile-use reads a saved profile, and cannot go with --profile or --profile-save")
    from pglc.driver.profiling.tracing import traced_run  # which loads numpy

    try:
        run = traced_run(request.arguments, asked.arguments, limit_seconds=asked.limit_seconds)
    except PglcError as error:
        if asked.save:
            raise PglcError(f"no profile was saved: {error}") from None
        warn(f"going on without a profile: {error}")
        return None
    for note in run.profile.notes:
        warn(f"the profile is partial: {note}")
    if asked.save:
        write_profile(run.profile, asked.save)
    return run

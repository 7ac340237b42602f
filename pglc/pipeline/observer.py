"""Looks at the IR between passes: verifies it under PGLC_STRICT, and prints it for --print-after."""

import sys
from dataclasses import dataclass
from typing import Any

from pglc.backends.target import Plan, Target
from pglc.ir.listing import listing
from pglc.ir.region import Region
from pglc.ir.verifier import InvalidRegion, verify

CANONICALISE, RAISE, JOIN, COARSEN, DIVIDE = "canonicalise", "raise", "join", "coarsen", "divide"


def planning_pass(target: Target[Any]) -> str:
    return f"plan-{target.device.name}"


@dataclass(frozen=True)
class Observer:
    verifies: bool
    print_after: str | None

    def after_text(self, name: str, text: str) -> None:
        """For a pass whose result is LLVM IR."""
        if name == self.print_after:
            print(f"; after {name}\n{text}", end="", file=sys.stderr, flush=True)

    def after(self, name: str, region: Region, title: str = "") -> None:
        if name == self.print_after:
            sys.stderr.write(f"; after {name}{f': {title}' if title else ''}\n{listing(region)}\n")
            sys.stderr.flush()  # the pipeline's process does not unwind
        if self.verifies:
            try:
                verify(region)
            except InvalidRegion as error:
                error.add_note(f"after the pass {name} {title}\n{listing(region)}")
                raise

    def after_plan(self, name: str, target: Target[Any], plan: Plan) -> None:
        for title, region in plan.code().items():
            self.after(name, region, f"{target.device.name} {title}")
        if name == self.print_after:
            print(plan.appendix(), end="", file=sys.stderr, flush=True)

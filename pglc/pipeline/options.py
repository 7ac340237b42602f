"""What a command line asks of the pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command reads its options, and most need neither of these
    from pglc.ir.cgra_architecture import Architecture
    from pglc.ir.profile import Profile

LOG_VARIABLE = "PGLC_REMARKS"
CGRA_MODELS = ("analytic", "token")
TUNING_METHODS = ("time", "blocks")


@dataclass(frozen=True)
class Options:
    """`strict` verifies the IR after each pass, and makes an internal error fatal where it would otherwise
    leave one loop as it was. `optimiser_flags` are those of the plain build whose results are to be matched.
    `imports` are modules of the functions that other files lend. If it `explains`, the remarks on loops that
    are left will be shown, and so are worth completing.
    """

    target: str = "hetero"
    strict: bool = False
    optimiser_flags: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    cgra: Architecture | None = None
    cgra_exact: bool = False
    cgra_model: str | None = None  # one of CGRA_MODELS, to rank unrolling and tiles as well as lanes
    tune: str | None = None  # one of TUNING_METHODS
    tune_afresh: bool = False
    mapper: bytes | str = "shipped"  # or "none", or the contents of a stored one
    ranker: bytes | str = "shipped"  # likewise
    profile: Profile | None = None
    graph: bool = True  # whether neighbouring loops and calls may be joined
    print_after: str | None = None
    explains: bool = False

    @property
    def is_self_contained(self) -> bool:
        """Whether the targets' answers for a loop follow from that loop alone, and need not be watched."""
        return not (self.tune or self.cgra or self.profile or self.print_after)

    @property
    def wants_every_loop(self) -> bool:
        """Whether even those that look too small or too simple are analysed."""
        return self.target not in ("hetero", "cpu") or not self.is_self_contained

    @property
    def has_deadlines(self) -> bool:
        """Timing and CP-SAT have limits of their own."""
        return not (self.tune or self.cgra_exact)

"""Puts decisions in the source's own words. Passes quote each name in backticks, and know only the IR's."""

import re
from collections.abc import Collection
from dataclasses import replace
from enum import Enum
from functools import cached_property

from pglc.ir.decisions import Applied, Decision, Outcome, Technique, Verdict, decided
from pglc.ir.remarks import WRITTEN, Location, Note, Refusal
from pglc.ir.source import lines_of, written_at

_QUOTED = re.compile(r"`([^`]*)`")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_PROSE = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)  # where `call` is only a word
_SUBSTITUTES = frozenset("puts putchar fputs fputc fwrite".split())  # for a printf with little to format
# The decisions that name a variable, and what they say if the source has no name for it.
_NAMELESS: dict[Enum, str] = {
    Technique.SIMD_LANES: "iterations",
    Technique.REGISTER_ROWS: "a loop",
    Technique.REDUCTION: "a value",
    Technique.PRIVATISATION: "an array",
    Technique.PRIVATE_HISTOGRAM: "array",
    Technique.SHARED_BINS: "an array",
}


def in_source_terms(outcomes: Collection[Outcome]) -> tuple[Outcome, ...]:
    verdicts = (
        each
        for it in outcomes
        for each in (it.obstacle, it.coarse_refusal, *it.fallbacks, *it.verdicts.values())
    )
    notes = (note for each in verdicts if isinstance(each, Refusal) for note in each.notes)
    terms = Terms({each.location.file for each in outcomes} | {each.location.file for each in notes})
    return tuple(
        replace(
            each,
            verdicts={device: terms.verdict(it) for device, it in each.verdicts.items()},
            joins={terms.applied(it): device for it, device in each.joins.items()},
            obstacle=each.obstacle and terms.refusal(each.obstacle),
            ties=list(map(terms.refusal, each.ties)),
            coarse_refusal=each.coarse_refusal and terms.refusal(each.coarse_refusal),
            fallbacks=list(map(terms.refusal, each.fallbacks)),
        )
        for each in outcomes
    )


class Terms:
    """The names in some source files. If none can be read, as for LLVM IR, every name passes."""

    def __init__(self, files: Collection[str]) -> None:
        self.files = files

    @cached_property
    def _identifiers(self) -> set[str]:
        texts = (_PROSE.sub(" ", "\n".join(lines_of(file))) for file in self.files)
        return {name for each in texts for name in _IDENTIFIER.findall(each)}

    def verdict(self, verdict: Verdict) -> Verdict:
        if isinstance(verdict, Applied):
            return self.applied(verdict)
        return self.refusal(verdict) if isinstance(verdict, Refusal) else verdict

    def applied(self, applied: Applied) -> Applied:
        decisions = tuple(dict.fromkeys(map(self._decision, applied.decisions)))
        return replace(
            applied, decisions=decisions, guards=tuple(self._text(it, {}) for it in applied.guards)
        )

    def refusal(self, refusal: Refusal) -> Refusal:
        callees: dict[str, str] = {}
        notes = [Note(each.location, self._text(each.text, callees, each.location)) for each in refusal.notes]
        hint = refusal.hint and self._text(refusal.hint, callees)
        return Refusal(refusal.obstacle, self._text(refusal.reason, callees), hint, notes=notes)

    def note(self, note: Note) -> Note:
        return Note(note.location, self._text(note.text, {}, note.location))

    def _decision(self, decision: Decision) -> Decision:
        def spelled(detail: object) -> object:
            if isinstance(detail, tuple):
                return tuple(dict.fromkeys(map(spelled, detail)))
            return self._name(detail) or _NAMELESS[decision.kind] if isinstance(detail, str) else detail

        return (
            decided(decision.kind, *map(spelled, decision.details))
            if decision.kind in _NAMELESS
            else decision
        )

    def _text(self, text: str, callees: dict[str, str], place: Location | None = None) -> str:
        """`callees` are the spellings so far, so that a reason names a function as its first note does."""

        def spelled(found: re.Match[str]) -> str:
            if found[0] == WRITTEN:
                return f"`{written}`" if (written := place and written_at(place)) else "this"
            if not found[1].endswith("()"):
                return f"`{name}`" if (name := self._name(found[1])) else "an unnamed value"
            is_here = place and text[: found.start()].endswith("calls ")
            callee = self._callee(found[1][:-2], place if is_here else None)
            earlier = callees.setdefault(found[1], callee)
            return callee if place else earlier

        return _QUOTED.sub(spelled, text)

    def _name(self, name: str) -> str | None:
        """As the source has it, if it does. Clang numbers names that clash, and passes add to them."""
        if not self._identifiers or self._identifiers.issuperset(_IDENTIFIER.findall(name)):
            return name
        *_, last = "", *_IDENTIFIER.findall(name)
        shorter = (last[:end] for end in range(len(last), len(last.rstrip("0123456789")) - 1, -1))
        return next((each for each in shorter if each in self._identifiers), None)

    def _callee(self, symbol: str, call: Location | None) -> str:
        """Headers and LLVM turn one call into another: isalpha into __ctype_b_loc, and printf into puts."""
        *scope, own = symbol.split("::")
        if not _IDENTIFIER.fullmatch(own.removeprefix("~")):
            return "an overloaded operator"
        if scope[-1:] == [own.removeprefix("~")]:
            return "a destructor" if own.startswith("~") else "a constructor"
        written = re.match(r"(?:\w+(?:\.|->|::))*([^\W\d]\w*)(?:\(|$)", (call and written_at(call)) or "")
        is_known = self._name(own) == own
        if written and written[1] != own and (own in _SUBSTITUTES or not is_known):
            return f"`{written[1]}()`"
        return f"`{symbol}()`" if is_known else "a library function"

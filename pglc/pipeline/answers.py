"""Asks the targets about a loop only if no earlier compile has asked them the same."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Protocol, cast

from pglc.backends.target import Candidate, Target
from pglc.frontend.chains import Chain
from pglc.frontend.loops import SourceLoop
from pglc.ir import work
from pglc.ir.llvm.conventions import conventions_of
from pglc.ir.llvm.module import SequenceSite, Site
from pglc.ir.llvm.scans import file_name_of
from pglc.ir.region import Region
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import loaded
from pglc.ir.storage import Question, Unstorable
from pglc.pipeline.deadline import FILE_STEPS, LOOP_STEPS
from pglc.pipeline.options import Options


class Store(Protocol):
    """Bytes that outlast a compile, for one version of pglc."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, content: bytes) -> None: ...


class NotForKeeping(Refusal):
    """It follows from more of the module than the loop's own region."""


class Answers:
    """A region's symbol is a digest of all that its code depends on, and so is also its key in the store."""

    def __init__(self, options: Options, store: Store | None) -> None:
        self._store = store if options.is_self_contained else None
        settings = replace(options, strict=False, imports=(), print_after=None, explains=False)
        self._settings = hashlib.sha256(repr(replace(settings, tune_afresh=False)).encode()).hexdigest()
        self._mode = f"{options.strict} {options.explains}"
        self._copies = Counter[str]()

    def answered(
        self,
        source: SourceLoop | Chain,
        raised: Region,
        site: Site,
        targets: Sequence[Target[Any]],
        more: object,
        ask: Callable[[Region, str], Candidate],
    ) -> Candidate:
        """What `ask` makes of a region and its symbol, given `more`. A recalled candidate has no facts."""
        members = {each.tag.member for each in loaded(raised.body) if each.tag}
        likely = {member: value for member, value in raised.likely_members.items() if member in members}
        raised = replace(raised, likely_members=likely)
        held = [getattr(site, each.name) for each in fields(site)] if isinstance(site, SequenceSite) else []
        question = Question(
            (
                (file_name_of(source.module.text), site.function.name, bool(site.thunks), self._settings),
                [each for each in held if isinstance(each, int | str)],
                (conventions_of(source.module, site.function), source.machine, raised, more),
                [each.reads_besides(site.function) for each in targets],
            ),
            [site, *(each for each in held if each != () and not isinstance(each, int | str)), *targets],
        )
        name = f"__pglc.{question.digest[:16]}"
        symbol = f"{name}.{self._copies[name]}"
        self._copies[name] += 1
        key, start = f"{question.digest} {symbol} {self._mode}", work.steps()
        # Nearer to the file's limit, an answer might be cut short.
        store = self._store if start + (1 + len(targets)) * LOOP_STEPS < FILE_STEPS else None
        if data := store and store.get(key):
            with work.apart():
                steps, answer = question.loads(data)
            work.charge(steps)
            if isinstance(answer, Refusal):
                raise answer
            region, plans, refusals = answer
            return Candidate(source, symbol, region, cast(Any, None), site, plans=plans, refusals=refusals)

        def keep(answer: object, refusals: Sequence[Refusal]) -> None:
            """A fault's cause, such as a lack of memory, may pass."""
            if store and not any(it.obstacle is Obstacle.INTERNAL for it in refusals):
                with suppress(Unstorable):
                    store.put(key, question.dumps((work.steps() - start, answer)))

        try:
            found = ask(raised, symbol)
        except Refusal as refusal:
            if not isinstance(refusal, NotForKeeping):
                keep(refusal, [refusal])
            raise
        keep((found.region, found.plans, found.refusals), list(found.refusals.values()))
        return found

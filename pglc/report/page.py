"""The page that `--html` writes: one file, with no script and nothing to fetch."""

import re
import struct
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import CppLexer

from pglc.ir.profile import Profile
from pglc.ir.remarks import Location, Remark
from pglc.ir.source import lines_of
from pglc.report import summary
from pglc.report.findings import Findings, Loop
from pglc.report.remarks import clauses, note_lines, place, verdict
from pglc.report.stats import Measurement
from pglc.report.summary import counted, duration

_OPEN_ROWS = 25
_CHUNK_LINES = 200  # a browser lays out only the chunks that are in view
_MOST_COLOURED_LINES = 10_000  # colour takes ten elements a line
_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
"""


@dataclass(frozen=True)
class Prediction:
    """The modelled time of one run of a loop on each device. `sizes` are as in n=100."""

    seconds: Mapping[str, float]
    sizes: str


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes


@dataclass(frozen=True)
class Illustrations:
    predictions: Mapping[Location, Prediction] = field(default_factory=dict)
    pictures: Sequence[Picture] = ()
    profile: Profile | None = None


@dataclass(frozen=True)
class _Entry:
    """A loop's row and card. `weight` orders the rows, and `measure` shows it. `extra` is HTML."""

    remark: Remark
    what: str
    weight: float
    measure: str
    facts: Sequence[tuple[str, str]]
    extra: str = ""


def render(
    remarks: Sequence[Remark],
    measurements: Sequence[Measurement] = (),
    illustrations: Illustrations | None = None,
) -> str:
    """The page of `pglc explain`. Its loops are ranked if there are measurements or a profile."""
    illustrations = illustrations or Illustrations()
    rows: dict[tuple[str, int], list[Measurement]] = defaultdict(list)
    for row in measurements:
        rows[row.function, row.line].append(row)
    entries = [
        _explained(each, rows[each.location.function, each.location.line] * bool(each.devices), illustrations)
        for each in remarks
    ]
    loops = [remark for remark in remarks if remark.location.function]
    heading = f"<h1>{sum(bool(loop.devices) for loop in loops)} of {len(loops)} loops optimised</h1>"
    measure = "Instructions" if illustrations.profile else "Measured" if measurements else ""
    return _page([heading], measure, entries, map(_figure, illustrations.pictures))


def render_findings(findings: Findings) -> str:
    """The page of `pglc check`."""
    speed, *certainty = summary.speed_lines(findings)
    outputs = "\n".join(summary.output_lines(findings))
    heading = [
        f"<h1>{escape(speed)}</h1>",
        f"<p>The speed is {escape('; '.join(certainty))}.",
        f"Shares are of {counted(findings.samples, 'sample')} of the plain build, with calls.</p>",
        f"<pre class='outputs {'done' if findings.identical else 'wrong'}'>Output: {escape(outputs)}</pre>",
    ]
    return _page(heading, "Share", [_checked(each, findings) for each in findings.loops], ())


def _explained(remark: Remark, measurements: Sequence[Measurement], illustrations: Illustrations) -> _Entry:
    facts = []
    weight = sum(row.seconds for row in measurements)
    measure = duration(weight) if measurements else ""
    if prediction := illustrations.predictions.get(remark.location):
        times = "; ".join(f"{device}: {duration(seconds)}" for device, seconds in prediction.seconds.items())
        facts.append(("Predicted", times + (f" (guessing {prediction.sizes})" if prediction.sizes else "")))
    if profile := illustrations.profile:
        weight, measure = 0, ""
        if counts := profile.loop(remark.location):
            weight = profile.share(remark.location)
            trips, measure = f"{counts.trips:,} trips in {counts.entries:,} entries", f"{weight:.1%}"
            facts.append(("Profiled", f"{measure} of the instructions, {trips}"))
    return _Entry(remark, clauses(remark)[0], weight, measure, [*facts, *_measured(measurements)])


def _checked(loop: Loop, findings: Findings) -> _Entry:
    what, facts = summary.result(loop), []
    if loop.share:
        facts.append(("Time", f"{loop.share:.1%} with what it calls, {loop.own_share:.1%} in no other loop"))
        calls = (each for each in findings.library_calls if each.loop == loop.remark.location)
        facts += [("Library", f"{each.share:.1%} in {summary.called(each)}") for each in calls]
    if loop.remark.devices:
        facts.append(("In this run", what))
    elif loop.share >= summary.HOT_SHARE and not loop.is_covered:
        what += f"; {summary.stake(loop)}"
    own = [each for each in findings.advice if each.loop == loop.remark.location]
    what += "".join(
        f"; a tried change makes the program {summary.speed(it.speedup)}" for it in own if it.speedup
    )
    tried = "".join(_block([*summary.advice_lines(it), *[it.patch] * summary.pays(it)]) for it in own)
    measure = f"<meter value={loop.share:.3f}></meter> {loop.share:.1%}" if loop.share else ""
    return _Entry(loop.remark, what, loop.share, measure, [*facts, *_measured(loop.measurements)], tried)


def _measured(rows: Sequence[Measurement]) -> list[tuple[str, str]]:
    return [
        ("Measured", f"{it.device}: {duration(it.seconds)} in {counted(it.calls, 'call')}") for it in rows
    ]


def _page(heading: Sequence[str], measure: str, entries: Sequence[_Entry], figures: Iterable[str]) -> str:
    """The ranking, and then each source file with its loops marked, hottest first."""
    numbered = sorted(enumerate(entries), key=lambda each: -each[1].weight)
    by_file: dict[str, list[tuple[int, _Entry]]] = defaultdict(list)
    for number, entry in numbered:
        by_file[entry.remark.location.file].append((number, entry))
    title = escape(f"pglc: {', '.join(Path(file).name for file in list(by_file)[:3]) or 'no loops'}")
    style = Path(__file__).with_suffix(".css").read_text()
    parts = [_HEAD, f"<title>{title}</title>", f"<style>{style}</style>", *heading]
    parts += _table(measure, numbered[:_OPEN_ROWS])
    if rest := numbered[_OPEN_ROWS:]:
        parts += [f"<details><summary>{counted(len(rest), 'more loop')}</summary>"]
        for start in range(0, len(rest), _CHUNK_LINES):
            parts += ["<div class=chunk>", *_table(measure, rest[start : start + _CHUNK_LINES]), "</div>"]
        parts += ["</details>"]
    coloured = 0
    for file, own in by_file.items():
        lines = lines_of(file)
        in_colour = coloured + len(lines) <= _MOST_COLOURED_LINES
        coloured += len(lines) * in_colour
        parts += [
            f"<h2>{escape(file)}</h2>",
            *_listing(_coloured(lines) if in_colour else map(escape, lines), own),
        ]
    return "\n".join([*parts, *figures, "</html>\n"])


def _figure(picture: Picture) -> str:
    width, height = struct.unpack(">II", picture.png[16:24])
    data = b64encode(picture.png).decode()
    return (
        f"<figure><figcaption>{escape(picture.caption)}</figcaption>"
        f'<svg role=img aria-label="{escape(picture.caption)}" viewBox="0 0 {width} {height}" width={width}>'
        f'<image width={width} height={height} href="data:image/png;base64,{data}"/></svg></figure>'
    )


def _table(measure: str, numbered: Sequence[tuple[int, _Entry]]) -> Iterator[str]:
    first = f"<th class=number>{measure}" if measure else ""
    yield f"<table><tr>{first}<th class=loop>Loop<th class=decision>Decision<th>Why"
    for number, entry in numbered:
        remark = entry.remark
        decision = ", ".join(remark.devices) or (remark.obstacle.value if remark.obstacle else "")
        yield (
            f"<tr>{f'<td class=number>{entry.measure}' if measure else ''}"
            f'<td><a href="#loop-{number}">{escape(place(remark.location))}</a> '
            f"<code>{escape(remark.location.function)}</code>"
            f'<td><span class="badge {_kind(remark)}">{escape(decision)}</span><td>{_prose(entry.what)}'
        )
    yield "</table>"


def _coloured(lines: Sequence[str]) -> list[str]:
    text = "".join(f"{each}\n" for each in lines)
    return list(
        highlight(text, CppLexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")[: len(lines)]
    )


def _listing(marked_up: Iterable[str], numbered: Sequence[tuple[int, _Entry]]) -> Iterator[str]:
    """A run of lines is two elements, however long it is. A loop's card follows its first line."""
    lines = list(marked_up)
    cards: dict[int, list[str]] = defaultdict(list)
    for number, entry in sorted(numbered, key=lambda each: each[1].remark.location):
        line = entry.remark.location.line
        cards[line if line <= len(lines) else 0].append(_card(number, entry))
    yield "<div class=listing><div>"
    yield from cards.get(0, ())
    for start, end in pairwise(sorted({*range(0, len(lines), _CHUNK_LINES), *cards, len(lines)})):
        if start and start % _CHUNK_LINES == 0:
            yield "</div><div class=chunk>"
        numbers, code = "\n".join(map(str, range(start + 1, end + 1))), "\n".join(lines[start:end])
        yield f"<div class=lines><pre class=numbers>{numbers}</pre><pre><code>{code}\n</code></pre></div>"
        yield from cards.get(end, ())
    yield "</div></div>"


def _card(number: int, entry: _Entry) -> str:
    remark = entry.remark
    facts = [*(("Guard", guard) for guard in remark.guards), *entry.facts]
    facts += [("To unlock", remark.hint)] if remark.hint else []
    details = "".join(f"<dt>{name}<dd>{_prose(fact)}" for name, fact in facts)
    notes = _block([line for note in remark.notes for line in note_lines(note)])
    return (
        f'<aside id="loop-{number}" class="{_kind(remark)}"><strong>{escape(verdict(remark))}</strong>'
        f"<p>{_prose(remark.reason)}</p>{notes}<dl>{details}</dl>{entry.extra}</aside>"
    )


def _block(lines: Sequence[str]) -> str:
    return f"<pre>{escape(chr(10).join(lines))}</pre>" if lines else ""


def _prose(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text))


def _kind(remark: Remark) -> str:
    return "done" if remark.devices else "missed"

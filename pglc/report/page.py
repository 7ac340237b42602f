"""The page that `pglc explain --html` writes: one file, with no script and nothing to fetch."""

import struct
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import CLexer

from pglc.ir.profile import Profile
from pglc.ir.remarks import Location, Remark
from pglc.report.remarks import place, verdict
from pglc.report.stats import Measurement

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


def render(
    remarks: Sequence[Remark],
    measurements: Sequence[Measurement] = (),
    illustrations: Illustrations | None = None,
) -> str:
    """A table of the loops, each source file with its loops marked, and then the pictures."""
    illustrations = illustrations or Illustrations()
    by_file: dict[str, list[tuple[int, Remark]]] = defaultdict(list)
    for number, remark in enumerate(remarks):
        by_file[remark.location.file].append((number, remark))
    loops = [remark for remark in remarks if remark.location.function]
    title = escape(f"pglc: {', '.join(Path(file).name for file in by_file) or 'no loops'}")
    parts = [
        _HEAD,
        f"<title>{title}</title>",
        f"<style>{Path(__file__).with_suffix('.css').read_text()}</style>",
        f"<h1>{sum(bool(loop.devices) for loop in loops)} of {len(loops)} loops optimised</h1>",
        *_summary(remarks, measurements),
    ]
    for file, numbered in by_file.items():
        parts += [f"<h2>{escape(file)}</h2>", *_listing(file, numbered, measurements, illustrations)]
    parts += map(_figure, illustrations.pictures)
    return "\n".join([*parts, "</html>\n"])


def _figure(picture: Picture) -> str:
    width, height = struct.unpack(">II", picture.png[16:24])
    data = b64encode(picture.png).decode()
    return (
        f"<figure><figcaption>{escape(picture.caption)}</figcaption>"
        f'<svg role=img aria-label="{escape(picture.caption)}" viewBox="0 0 {width} {height}" width={width}>'
        f'<image width={width} height={height} href="data:image/png;base64,{data}"/></svg></figure>'
    )


def _measured(remark: Remark, measurements: Sequence[Measurement]) -> list[Measurement]:
    here = (remark.location.function, remark.location.line)
    return [row for row in measurements if remark.devices and (row.function, row.line) == here]


def _summary(remarks: Sequence[Remark], measurements: Sequence[Measurement]) -> Iterator[str]:
    timed = "<th class=number>Measured</th>" if measurements else ""
    yield f"<table id=loops><tr><th>Loop</th><th>Function</th><th>Decision</th><th>Why</th>{timed}</tr>"
    for number, remark in enumerate(remarks):
        decision = ", ".join(remark.devices) or (remark.obstacle.value if remark.obstacle else "")
        rows = _measured(remark, measurements)
        time = _duration(sum(row.seconds for row in rows)) if rows else ""
        yield (
            f'<tr><td><a href="#loop-{number}">{escape(place(remark.location))}</a></td>'
            f"<td><code>{escape(remark.location.function)}</code></td>"
            f'<td><span class="badge {_kind(remark)}">{escape(decision)}</span></td>'
            f"<td>{escape(remark.reason)}</td>{f'<td class=number>{time}</td>' if timed else ''}</tr>"
        )
    yield "</table>"


def _listing(
    file: str,
    numbered: list[tuple[int, Remark]],
    measurements: Sequence[Measurement],
    illustrations: Illustrations,
) -> Iterator[str]:
    source = Path(file).read_text("utf-8", errors="replace") if Path(file).is_file() else ""
    lines = (
        highlight(source, CLexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")[:-1]
        if source
        else []
    )
    at_line: dict[int, list[tuple[int, Remark]]] = defaultdict(list)
    for number, remark in numbered:
        at_line[remark.location.line if remark.location.line <= len(lines) else 0].append((number, remark))
    yield "<div class=listing>"
    for line, code in enumerate(["", *lines]):
        here = at_line[line]
        if line:
            kind = min((_kind(remark) for _, remark in here), default="")
            yield f'<div class="line {kind}" data-line="{line}"><code>{code}</code></div>'
        for number, remark in here:
            yield _card(number, remark, _measured(remark, measurements), illustrations)
    yield "</div>"


def _card(
    number: int, remark: Remark, measurements: Sequence[Measurement], illustrations: Illustrations
) -> str:
    facts = [("Guard", guard) for guard in remark.guards]
    facts += [("To unlock", remark.hint)] if remark.hint else []
    if prediction := illustrations.predictions.get(remark.location):
        times = "; ".join(f"{device}: {_duration(seconds)}" for device, seconds in prediction.seconds.items())
        facts.append(("Predicted", times + (f" (guessing {prediction.sizes})" if prediction.sizes else "")))
    if (profile := illustrations.profile) and (counts := profile.loop(remark.location)):
        share = f"{profile.share(remark.location):.1%} of the instructions"
        facts.append(("Profiled", f"{share}, {counts.trips:,} trips in {counts.entries:,} entries"))
    for row in measurements:
        calls = "1 call" if row.calls == 1 else f"{row.calls:,} calls"
        facts.append(("Measured", f"{row.device}: {_duration(row.seconds)} in {calls}"))
    details = "".join(f"<dt>{name}</dt><dd>{escape(fact)}</dd>" for name, fact in facts)
    return (
        f'<aside id="loop-{number}" class="{_kind(remark)}"><strong>{escape(verdict(remark))}</strong>'
        f"<p>{escape(remark.reason)}</p>{f'<dl>{details}</dl>' if details else ''}</aside>"
    )


def _kind(remark: Remark) -> str:
    return "done" if remark.devices else "missed"


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:,.1f} {unit}"

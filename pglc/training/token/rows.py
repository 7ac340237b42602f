"""Labels as JSON Lines, and the prompts that they make. docs/token-model.md has the format."""

import json
import lzma
import math
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pglc.backends.cgra.planning.choices import MappingChoice
from pglc.costmodels.cgra.description import PRESETS, parse_architecture, read_architecture
from pglc.costmodels.token.cgra_prompt import hardware_of
from pglc.costmodels.token.tokens import Prompt
from pglc.driver.token_prompts import Prompter, Query
from pglc.errors import PglcError
from pglc.ir.cgra_architecture import Architecture
from pglc.support.files import cache_directory, replacing
from pglc.toolchain.cache import digest

VERSION = 1
STORED_LABELS = sorted(Path(__file__).with_name("labels").glob("*.jsonl.xz"))
SPLITS = ("train", "validation", "test")
COSTS = ("cycles", "energy_joules", "area_mm2")
_PROMPT_REVISION = "2"  # to be raised with any change to what a prompt holds
_MOST_COSTS = (1e13, 1e2, 1e8)
_MOST_FAULTS = 20
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("source", "file", "function", "cgra", "cgra_source", "group", "split"), str),
    **dict.fromkeys(("values", "hardware", "mapping"), dict),
    **dict.fromkeys(COSTS, (int, float)),
    **{"version": int, "stage": int, "flags": list},
}
_TYPE_NAMES = {str: "a string", dict: "an object", int: "a whole number", list: "a list"}


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    fields: dict[str, Any]

    @property
    def program(self) -> str:
        return str(self.fields.get("source") or self.path.parent / self.fields["file"])

    @property
    def split(self) -> str:
        """Unless it is given, a tenth of the groups are for validation and a tenth for the test."""
        tenth = (
            zlib.crc32(str(self.fields.get("group") or self.fields.get("file") or self.program).encode()) % 10
        )
        return str(self.fields.get("split") or SPLITS[max(0, tenth - 7)])

    def query(self, file: Path) -> Query:
        fields, name = self.fields, self.fields.get("cgra", "vector")
        return Query(
            file,
            fields["function"],
            fields.get("values", {}),
            cgra=parse_architecture(fields["cgra_source"], "cgra_source")
            if "cgra_source" in fields
            else read_architecture(name if name in PRESETS else self.path.parent / name),
            hardware=fields.get("hardware"),
            mapping=MappingChoice(**fields.get("mapping", {})),
            flags=list(map(str, fields.get("flags", ()))),
        )


@dataclass(frozen=True)
class Example:
    """A cost that is not known is zero. A CGRA's row also has the prompt that its text alone would give."""

    prompt: Prompt
    costs: tuple[float, ...]
    split: str = SPLITS[0]
    stage: int = 0
    unaided: Prompt | None = None


def _fault(fields: Any) -> str | None:
    if not isinstance(fields, dict):
        return "a row must be a JSON object"
    if isinstance(own := fields.get("version"), int) and own > VERSION:
        return f"the row has version {own}, and this pglc reads up to {VERSION}"
    for key, value in fields.items():
        if key not in _TYPES:
            return f"unknown key {key!r}; the keys are {', '.join(_TYPES)}"
        if not isinstance(value, kind := _TYPES[key]) or isinstance(value, bool):
            return f"{key} must be {_TYPE_NAMES[kind] if isinstance(kind, type) else 'a number'}"
    if missing := [key for key in ("function", "cycles") if key not in fields]:
        return f"it has no {missing[0]}"
    if bool(fields.get("source")) == bool(fields.get("file")):
        return "it needs either source or file"
    if len(fields.keys() & {"cgra", "cgra_source", "hardware"}) > 1:
        return "it may have only one of cgra, cgra_source and hardware"
    if fields.get("split", SPLITS[0]) not in SPLITS:
        return f"split must be one of {', '.join(SPLITS)}"
    if unknown := fields.get("mapping", {}).keys() - vars(MappingChoice()):
        return f"mapping has no {min(unknown)!r}; it has {', '.join(vars(MappingChoice()))}"
    for key, most in zip(COSTS, _MOST_COSTS, strict=True):
        if not 0 < fields.get(key, most) <= most:
            return f"{key} must be above 0 and at most {most:g}"
    return None


def _raise_any(faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _MOST_FAULTS} more"] * (len(faults) > _MOST_FAULTS)
        raise PglcError("\n".join([*faults[:_MOST_FAULTS], *more]))


def read_rows(path: Path) -> list[Row]:
    """A key whose value is null counts as absent."""
    try:
        content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    except (OSError, lzma.LZMAError) as error:
        raise PglcError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    rows, faults = [], []
    for line, text in enumerate(content.decode("utf-8-sig", errors="replace").split("\n"), start=1):
        if not text.strip():
            continue
        try:
            fields = json.loads(text, object_hook=lambda o: {k: v for k, v in o.items() if v is not None})
            fault = _fault(fields)
        except (ValueError, RecursionError) as error:
            fault = f"this is not JSON: {getattr(error, 'msg', error)}"
        if fault:
            faults.append(f"{path}:{line}: {fault}")
        else:
            rows.append(Row(path, line, fields))
    _raise_any(faults)
    return rows


def _prompts(row: Row, file: Path, prompter: Prompter) -> list[Prompt]:
    query = row.query(file)
    prompts = [prompter.read(query).prompt]
    if not prompts[0].baselines[0] or abs(math.log10(row.fields["cycles"] / prompts[0].baselines[0])) > 8:
        raise PglcError("its cycles are out of all proportion to its loops at these sizes")
    if "stage" in row.fields and isinstance(query.cgra, Architecture):
        prompts.append(prompter.read(replace(query, hardware=hardware_of(query.cgra))).prompt)
    return prompts


@cache
def _compiler_version() -> str:
    return version("pglc")


def prompts_of(rows: Sequence[Row], file: Path, prompter: Prompter) -> list[list[Prompt]]:
    """For rows of the program in `file`. They are cached if they name no other file."""
    key = digest([_compiler_version(), _PROMPT_REVISION, *(json.dumps(each.fields) for each in rows)])
    entry = cache_directory() / "prompts" / key[:2] / f"{key}.json"
    with suppress(OSError, ValueError):
        return [list(map(Prompt.from_record, each)) for each in json.loads(entry.read_bytes())]
    prompts = []
    for row in rows:
        try:
            prompts.append(_prompts(row, file, prompter))
        except PglcError as error:
            raise PglcError(f"{row.path}:{row.line}: {error}") from None
    if all("source" in each.fields and "cgra_source" in each.fields for each in rows):
        with suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            with replacing(entry) as draft:
                draft.write_text(json.dumps([[each.record() for each in own] for own in prompts]))
    return prompts


def _examples(rows: Sequence[Row], scratch: Path) -> Iterator[Example]:
    file = scratch / "source.c" if "source" in rows[0].fields else Path(rows[0].program)
    if "source" in rows[0].fields:
        file.write_text(rows[0].program, errors="replace")
    for row, (prompt, *unaided) in zip(rows, prompts_of(rows, file, Prompter()), strict=True):
        costs = tuple(row.fields.get(each, 0.0) for each in COSTS)
        yield Example(prompt, costs, row.split, row.fields.get("stage", 0), *unaided)


def examples_of(rows: Sequence[Row], progress: Callable[[int, int], None] | None = None) -> list[Example]:
    programs: dict[tuple[str, str | None], list[Row]] = {}
    for row in rows:
        programs.setdefault((row.program, row.fields.get("group")), []).append(row)
    examples, faults = list[Example](), []
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        for done, own in enumerate(programs.values(), start=1):
            try:
                examples += _examples(own, Path(scratch))
            except PglcError as error:
                faults.append(str(error))
            if progress:
                progress(done, len(programs))
    _raise_any(faults)
    return examples

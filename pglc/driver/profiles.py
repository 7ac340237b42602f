"""Profiles in a build: asking for one, saving it, reading it back, and noticing that it is stale."""

import json
import math
import shlex
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from pglc.errors import PglcError
from pglc.ir.llvm.scans import fingerprint
from pglc.ir.profile import CallProfile, Dependence, LoopProfile, Profile, SourceFile, Traffic
from pglc.ir.remarks import Location
from pglc.support.files import writing
from pglc.toolchain.cache import digest

FORMAT, VERSION = "pglc-profile", 1
LIMIT_SECONDS = 30.0
_LARGEST_FILE_BYTES = 256 << 20


@dataclass(frozen=True)
class Profiling:
    """The program runs once, with `arguments`, unless they are None."""

    arguments: tuple[str, ...] | None = None
    save: Path | None = None
    use: Path | None = None
    limit_seconds: float = LIMIT_SECONDS

    def given(self, flag: str, value: str) -> "Profiling":
        """With one more of the --profile flags."""
        try:
            if flag == "--profile":
                return replace(self, arguments=tuple(shlex.split(value)))
            if not value:
                raise ValueError(f"it needs a value, as in {flag}={'60' if 'limit' in flag else 'FILE'}")
            if flag == "--profile-save":
                return replace(self, arguments=self.arguments or (), save=Path(value))
            if flag == "--profile-use":
                return replace(self, use=Path(value))
            if not 0 < float(value) < math.inf:
                raise ValueError(f"{value} is not a number of seconds above zero")
            return replace(self, limit_seconds=float(value))
        except ValueError as error:
            raise PglcError(f"{flag}: {error}") from None


def warn(message: str) -> None:
    print(f"pglc: warning: {message}", file=sys.stderr, flush=True)


def source_file(name: str, llvm: str) -> SourceFile:
    return SourceFile(name, digest([fingerprint(llvm)]))


def covers(profile: Profile, name: str, llvm: str) -> bool:
    """Whether it was taken from this module as it is now. Warns if not."""
    if source_file(name, llvm).fingerprint in (each.fingerprint for each in profile.files):
        return True
    if PurePath(name).name in (PurePath(each.name).name for each in profile.files):
        warn(f"{name} has changed since it was profiled: its profile is stale, and is not used")
    else:
        warn(f"{name} is not in the profile")
    return False


def write_profile(profile: Profile, path: Path) -> None:
    if path.suffix in (".c", ".h", ".cl", ".ll"):
        raise PglcError(f"the profile would overwrite the source {path}")
    with writing(path) as draft:
        draft.write_text(
            json.dumps({"format": FORMAT, "version": VERSION, **asdict(profile)}, indent=1) + "\n"
        )


def read_profile(path: Path) -> Profile:
    if path.stat().st_size > _LARGEST_FILE_BYTES:
        raise PglcError(f"{path} is larger than a profile can be ({_LARGEST_FILE_BYTES >> 20} MB)")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] != FORMAT:
            raise ValueError
        if fields["version"] > VERSION:
            raise PglcError(
                f"{path} has version {fields['version']}, and this pglc reads up to {VERSION}: upgrade it"
            )
        return Profile(
            _count(fields["instructions"]),
            tuple(map(_loop, fields["loops"])),
            tuple(
                CallProfile(
                    _place(it["location"]), str(it["callee"]), _count(it["calls"]), _count(it["instructions"])
                )
                for it in fields["calls"]
            ),
            tuple(
                Traffic(_place(it["source"]), _place(it["target"]), _count(it["bytes"]))
                for it in fields["traffic"]
            ),
            tuple(SourceFile(str(it["name"]), str(it["fingerprint"])) for it in fields["files"]),
            tuple(map(str, fields["arguments"])),
            tuple(map(str, fields["notes"])),
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        raise PglcError(f"{path} is damaged, or is not a profile that --profile-save wrote") from None


def _count(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 1 << 63:
        raise ValueError
    return value


def _place(fields: dict[str, Any]) -> Location:
    return Location(
        str(fields["file"]), _count(fields["line"]), _count(fields["column"]), str(fields["function"])
    )


def _loop(fields: dict[str, Any]) -> LoopProfile:
    entries, trips, instructions, sampled = (
        _count(fields[name]) for name in ("entries", "trips", "instructions", "sampled_trips")
    )
    seen = (Dependence(it["kind"], _place(it["source"]), _place(it["sink"])) for it in fields["dependences"])
    return LoopProfile(_place(fields["location"]), entries, trips, instructions, sampled, tuple(seen))

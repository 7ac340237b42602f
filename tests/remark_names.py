"""Holds the remarks of a compile to the names that its source has."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from pglc.report.remarks import LOG_VARIABLE, read_log

_IDENTIFIER = r"[A-Za-z_]\w*"
_DECIDED = rf"(?:lanes across|rows of|reduction of|copies of|a histogram|bins of) ({_IDENTIFIER})"
_NOT_ENGLISH = r"[%@]\w+|\b(?=[A-Za-z_])\w*[\d_]\w*|\w+(?=->)"
_ARTICLES = {"a", "an", "its", "array", "iterations"}


def names_in(text):
    quoted = [
        name for each in re.findall(r"`([^`]*)`", text) for name in re.findall(rf"@|\b{_IDENTIFIER}", each)
    ]
    return {*quoted, *re.findall(_NOT_ENGLISH, text), *set(re.findall(_DECIDED, text)) - _ARTICLES}


@contextmanager
def names_checked(directory, subtests):
    """Around compiles, whose remarks then get a subtest."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(LOG_VARIABLE, str(directory / "remarks"))
        yield
    with subtests.test("names"):
        assert_names_are_the_sources(read_log(directory / "remarks"))


def assert_names_are_the_sources(remarks):
    places = [it.location for each in remarks for it in (each, *each.notes) if it.location.line]
    known = {
        name
        for file in {each.file for each in places}
        for name in re.findall(_IDENTIFIER, Path(file).read_text(errors="replace"))
    }
    for remark in remarks:
        for text in (remark.reason, remark.hint or "", *remark.guards, *(each.text for each in remark.notes)):
            assert not names_in(text) - known, f"{remark.location}: {text}"

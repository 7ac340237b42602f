"""The ways in which pglc says what it did."""

import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml

import pglc
from pglc.errors import PglcError
from pglc.ir.remarks import Location, Note, Obstacle, Remark
from pglc.report.page import render
from pglc.report.stats import Measurement, read_stats
from tests.driver.tools import KERNEL, PGLC, attempt, needs, refusal, run

HOSTILE = '</code><script>document.title = "ran"</script> &amp; <img src=x>'
SOURCE = f"""\
{KERNEL}void log_value(double);
/* {HOSTILE} */
void report(int n, const double *values) {{
    for (int i = 0; i < n; i++)
        log_value(values[i]);
}}
"""


@pytest.fixture(autouse=True)
def two_loops(project):
    Path("kernel.c").write_text(SOURCE)


class Page(HTMLParser):
    """The tags of a page, its source lines by their numbers, and the text of each loop's card."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.current = set(), {"numbers": "", "code": ""}, None
        self.feed(html)
        self.lines = dict(
            zip(map(int, self.text["numbers"].split()), self.text["code"].split("\n"), strict=False)
        )

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "aside":
            self.current = dict(attributes)["id"]
            self.text[self.current] = ""
        elif tag == "pre" and self.current in (None, "numbers"):
            self.current = "code" if self.current else dict(attributes).get("class")
            self.text["numbers"] += " "

    def handle_endtag(self, tag):
        if tag in ("div", "aside"):
            self.current = None

    def handle_data(self, data):
        if self.current:
            self.text[self.current] += data


def test_json_agrees_with_the_python_function():
    loops = json.loads(run(PGLC, "explain", "kernel.c", "main.c", "-O2", "-lm", "-MD", "--json").stdout)[
        "loops"
    ]
    assert [(loop["file"], loop["line"], loop["function"], loop["devices"]) for loop in loops] == [
        ("kernel.c", 2, "blend", ["cpu"]),
        ("kernel.c", 8, "report", []),
    ]
    assert "log_value" in loops[1]["reason"]
    remarks = pglc.explain(Path("kernel.c"), flags=["-O2"])
    assert [remark.reason for remark in remarks] == [loop["reason"] for loop in loops]
    assert sorted(path.name for path in Path().iterdir()) == ["kernel.c", "main.c"]


def test_a_loop_made_of_goto_is_seen():
    Path("goto.c").write_text("void g(int); void f(int n) { again: g(n); if (--n) goto again; }")
    assert [remark.location.function for remark in pglc.explain("goto.c")] == ["f"]


def test_text():
    text = run(PGLC, "explain", "kernel.c").stdout
    assert "kernel.c:2:5: in blend: loop optimised for cpu\n" in text
    assert text.endswith("1 of 2 loops optimised\n")


def test_invalid_c_is_an_error_with_clangs_diagnostic():
    Path("bad.c").write_text("int f(void) { return missing; }")
    assert "bad.c:1:22: error: use of undeclared" in refusal("explain", "bad.c")
    with pytest.raises(PglcError, match="no such file"):
        pglc.explain("absent.c")


@pytest.mark.parametrize(
    ("flags", "lines"),
    [([], []), (["-Rpass=pglc"], [2]), (["-Rpass-missed=pg.*"], [8]), (["-Rpass=inline"], [])],
)
def test_remarks_follow_clangs_flags(flags, lines):
    remarks = re.findall(
        r"^kernel.c:(\d+):5: remark: .*=pglc\]$", run(PGLC, "-c", "kernel.c", *flags).stderr, re.M
    )
    assert list(map(int, remarks)) == lines


def test_optimization_record_holds_clangs_remarks_and_ours():
    class Loader(yaml.SafeLoader):
        pass

    Loader.add_multi_constructor(
        "!", lambda loader, tag, node: (tag, loader.construct_mapping(node, deep=True))
    )
    for _ in range(2):
        run(PGLC, "-c", "kernel.c", "-fsave-optimization-record")
    records = list(yaml.load_all(Path("kernel.opt.yaml").read_text(), Loader))
    ours = [
        (tag, body["Function"], body["DebugLoc"]["Line"]) for tag, body in records if body["Pass"] == "pglc"
    ]
    assert ours == [("Passed", "blend", 2), ("Missed", "report", 8)]
    assert len(records) > len(ours)


@needs("chromium")
def test_the_page_in_a_browser_shows_source_decisions_and_times(project):
    Path("stats").write_text(
        '{"function": "blend", "line": 2, "device": "cpu", "calls": 3, "seconds": 0.25}\n'
    )
    run(PGLC, "explain", "kernel.c", "--html", "page.html", "--stats", "stats")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    profile = f"--user-data-dir={project / 'profile'}"
    page = Page(
        run("chromium", *flags.split(), profile, "--dump-dom", (project / "page.html").as_uri()).stdout
    )
    assert not page.tags & {"script", "img", "link"}
    assert page.lines == dict(enumerate(SOURCE.splitlines(), 1))
    assert "cpu: 250.0 ms in 3 calls" in page.text["loop-0"]
    assert "log_value" in page.text["loop-1"]


def test_every_text_on_the_page_stays_text_and_lines_count_as_in_clang():
    name = "<img src=x>.c"
    Path(name).write_bytes(b"\xef\xbb\xbf\r\n\x0c/* caf\xe9\r\n*/ one\rtwo")
    here, gone = Location(name, 4, 1, HOSTILE), Location("deleted.c", 9, 1, "f")
    page = Page(
        render(
            [
                Remark(here, ("cpu",), HOSTILE, guards=(HOSTILE,)),
                Remark(gone, (), HOSTILE, Obstacle.CALL, HOSTILE, notes=(Note(here, HOSTILE),)),
            ]
        )
    )
    assert not page.tags & {"script", "img"}
    assert page.lines[4] == "two"
    assert [page.text[each].count(HOSTILE) for each in ("loop-0", "loop-1")] == [2, 3]


def test_a_long_file_adds_few_elements_to_the_page_and_the_hottest_loop_leads():
    Path("long.c").write_text("".join(f"int f{at}(int x) {{ return x < {at}; }}\n" for at in range(100_000)))
    remarks = [
        Remark(Location("long.c", line, 1, "f"), ("cpu",), "threads") for line in range(1, 100_000, 500)
    ]
    html = render(remarks, [Measurement("f", 99_501, "cpu", 1, 2.0)])
    assert re.search(r"#loop-\d+", html)[0] == "#loop-199"
    assert len(re.findall(r"<\w", html)) < 10_000
    assert Page(html).lines[100_000] == "int f99999(int x) { return x < 99999; }"


def test_stats_files():
    row = '{"function": "f", "line": 2, "device": "cpu", "calls": 3, "seconds": 0.5, "later": 1}'
    Path("stats").write_text(f"\n{row}\n\n{row}", encoding="utf-8-sig", newline="\r\n")
    assert [row.seconds for row in read_stats(Path("stats"))] == [0.5, 0.5]
    Path("stats").write_text(f"{row}\n[1]\n")
    with pytest.raises(PglcError, match="stats:2: "):
        read_stats(Path("stats"))


def test_html_does_not_overwrite_a_source_that_took_the_place_of_its_argument():
    assert attempt(PGLC, "explain", "--html", "kernel.c", "main.c").returncode
    assert Path("kernel.c").read_text() == SOURCE

"""The script that compares the code which two commits emit."""

import shutil
import subprocess

import pytest
from click.testing import CliRunner

from benchmarks import compare
from benchmarks.emitted import without_names

HELPER = """\
define internal i32 @helper(i32 %x) #0 {
entry:
  br label %next
next:   ; preds = %entry
  %sum = add i32 %x, %x, !note !0
  ret i32 %sum
}
"""
REST = """\
@text = private constant [9 x i8] c"v1_a = 5;"
define i32 @exported(i32 %a, i32 %b) {
  %r = call i32 @helper(i32 %a, ptr @text)
  ret i32 %r
}
attributes #0 = { nounwind }
!0 = !{i32 7}
"""


def test_names_and_order_do_not_count():
    other = REST + HELPER
    for old, new in [
        ("helper", "h"),
        ("next", "b"),
        ("%sum", "%5"),
        ("#0", "#3"),
        ("!0", "!8"),
        ("_a", "_b"),
    ]:
        other = other.replace(old, new)
    assert without_names(other) == without_names(HELPER + REST)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("add", "sub"),
        ("%a, ptr", "%b, ptr"),
        ("nounwind", "cold"),
        ("7", "8"),
        ("5;", "6;"),
        ("exported", "e"),
    ],
)
def test_everything_else_counts(old, new):
    assert without_names((HELPER + REST).replace(old, new)) != without_names(HELPER + REST)


def test_each_side_is_compiled_by_its_own_compiler(tmp_path, monkeypatch):
    shutil.copytree(compare.ROOT / "pglc", tmp_path / "pglc", ignore=shutil.ignore_patterns("__pycache__"))
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test commit -qm first"
    subprocess.run(commit, shell=True, cwd=tmp_path, check=True)
    monkeypatch.setattr(compare, "ROOT", tmp_path)
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "pglc" / "__init__.py").open("a") as file:
        file.write(
            "import pglc.cli.cc as cc\nrun = cc.run\n"
            "cc.run = lambda words, mode: run([*words, '-DCHANGED'], mode)\n"
        )
    (tmp_path / "a.c").write_text("int f(void) { return 1; }\n")
    (tmp_path / "b.c").write_text("#ifdef CHANGED\nint added;\n#endif\n")

    result = CliRunner().invoke(compare.command, ["HEAD", "a.c", "b.c", "--diff", "--store=store"])
    assert result.exit_code == 1, result.output
    assert "same      a.c\nDIFFERENT b.c" in result.output
    assert "+@added = " in result.output

"""Profiles in builds."""

import json
import shutil
from pathlib import Path

import pytest

from pglc.driver.decisions import for_module
from pglc.driver.profiles import read_profile, source_file, write_profile
from pglc.driver.profiling.runs import with_profile
from pglc.driver.region_cache import entry_for
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.ir.remarks import Location
from pglc.pipeline.options import Options
from pglc.toolchain.clang import source_to_llvm
from tests.support import Pair, pglc, run_program, sampled
from tests.test_traps import TRAPS, directive

HERE = Path(__file__).parent
SAMPLED_TRAPS = ("dependence_from_argv", "fork_after_loop")


@pytest.mark.parametrize(
    "trap",
    sampled(TRAPS, lambda trap: trap.stem in SAMPLED_TRAPS),
    ids=lambda trap: trap.stem,
)
def test_a_trap_profiled_without_its_arguments_is_right_with_them(trap, tmp_path):
    text = trap.read_text()
    common = [trap, *directive(text, "flags"), "-lm", "-lpthread"]
    pair = Pair(tmp_path / "profiled", tmp_path / "reference", "")
    pglc("-fno-pglc", *common, "-o", pair.reference)
    assert "without a profile" not in pglc(
        "--profile", "--profile-limit=600", *common, "-o", pair.transformed
    )
    for program in (pair.transformed, pair.reference) if "#ifdef LIBRARY" in text else ():
        pglc("-fno-pglc", *common, "-DLIBRARY", "-shared", "-fPIC", "-o", f"{program}.so")
    pair.check(directive(text, "args"), threads=2, stats=None)
    pair.check(directive(text, "args"), threads=5, device="cpu")


def test_a_saved_profile_serves_each_file_of_a_later_build(phases_run, tmp_path, capsys):
    write_profile(phases_run.profile, saved := tmp_path / "run.json")
    options = with_profile(parse([f"--profile-use={saved}"])).options
    assert options.profile == phases_run.profile
    moved = Path(shutil.copy(HERE / "phases.c", tmp_path))
    for source, flags in ((HERE / "phases_library.c", []), (moved, ["-O2", "-g", "-march=native", "-fPIC"])):
        assert for_module(options, str(source), source_to_llvm(source, flags)).profile
    assert options.profile.loop(Location(str(moved), 10, 5, "main")).trips == 3000
    assert not capsys.readouterr().err
    assert entry_for("module", options) != entry_for("module", Options(strict=options.strict))


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("round < 5", "round < 50", True),
        ("    for (int round", "\n    for (int round", True),
        ("c[i - 1]", "c[i + 1]", True),
        ("b[i] / 2", "b[i] * 2", True),
        ("i % 7", "i / 7", True),
        ("c[i] = 0;", "c[i] = 0; /* a remark */", False),
    ],
)
def test_an_edit_makes_a_profile_stale(phases_run, tmp_path, capsys, old, new, is_stale):
    (source := tmp_path / "phases.c").write_text((HERE / "phases.c").read_text().replace(old, new))
    options = for_module(Options(profile=phases_run.profile), str(source), source_to_llvm(source))
    assert (options.profile is None) == is_stale == ("is stale" in capsys.readouterr().err)


def test_a_macro_changes_the_fingerprint(tmp_path):
    (source := tmp_path / "k.c").write_text("void f(int *a) { for (int i = 0; i < N; i++) a[i] = 0; }")
    assert len({source_file("k.c", source_to_llvm(source, [f"-DN={n}"])) for n in (10, 20)}) == 2


def test_a_program_that_crashes_when_profiled_is_still_built(tmp_path):
    (source := tmp_path / "p.c").write_text(
        "#include <stdlib.h>\nint main(int n, char **v) { return atoi(v[1]); }"
    )
    assert "the profile is partial: the program crashed" in pglc(source, "--profile", "-o", tmp_path / "p")
    assert run_program(tmp_path / "p", [7]).status == 7


def test_a_kernel_file_is_built_without_a_profile(capsys, tmp_path):
    command_line = [str(HERE / "phases_library.c"), "-c", "--profile=1 'two words'"]
    assert parse(command_line).profiling.arguments == ("1", "two words")
    assert with_profile(parse(command_line)).options.profile is None
    assert "going on without a profile: there is no `main`" in capsys.readouterr().err
    with pytest.raises(PglcError, match="no profile was saved"):
        with_profile(parse([*command_line, f"--profile-save={tmp_path / 'p.json'}"]))


def test_version_1_opens_whole_however_it_was_saved(tmp_path):
    text = (HERE / "profile-v1.json").read_text()
    profile = read_profile(HERE / "profile-v1.json")
    assert profile.loop(Location("phases.c", 17, 5, "main")).dependences[0].sink.line == 18
    write_profile(profile, again := tmp_path / "again.json")
    assert json.loads(again.read_text()) == json.loads(text)
    for encoding in ("utf-8-sig", "utf-16"):
        again.write_text(text, encoding, newline="\r\n")
        assert read_profile(again) == profile


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"trips": 5,', '"trips": -5,'), "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change((HERE / "profile-v1.json").read_text()))
    with pytest.raises(PglcError, match=message):
        read_profile(tmp_path / "bad.json")

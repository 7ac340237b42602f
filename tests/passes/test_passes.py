"""Each pass, on a file that shows the pass's input beside its output. `pytest --refresh` writes them anew.

A file is named after its pass, perhaps with `.CASE` added. It holds C, and then a comment with the listings.
"""

import re
from functools import partial
from pathlib import Path

import pytest

from pglc.driver.emit import passes_for
from pglc.driver.request import parse
from pglc.driver.targets import targets_for
from pglc.pipeline.analysis import analyse
from pglc.toolchain.clang import source_to_llvm
from tests.support import CompileError, pglc

FILES = sorted(Path(__file__).parent.glob("*.c"))
LISTINGS = "\n/* LISTINGS\n"
ALL_PASSES = passes_for(parse(["--cgra=vector"]).options)


def printed_after(name, llvm, flags, capsys):
    options = parse([*flags, f"--print-after={name}", "--mapper=none"]).options
    analyse(llvm, options, partial(targets_for, options))
    text = capsys.readouterr().err
    if name == "canonicalise":  # its functions, without what names this machine
        text = "; after canonicalise\n" + "".join(re.findall(r"^define .*?^}\n", text, re.S | re.M))
    text = re.sub(r"__pglc\.\w+", "loop", re.sub(r"\) nounwind .* \{", ") {", text))
    return re.sub(r",? ![\w.]+ !\d+| #\d+", "", text)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_pass(file, request, capsys, monkeypatch):
    name, (source, _, expected) = file.stem.partition(".")[0], file.read_text().partition(LISTINGS)
    stated = re.search(r"^// flags:(.*)$", source, re.MULTILINE)
    flags = ["--target=cpu", "-march=x86-64-v3", *(stated[1].split() if stated else [])]
    monkeypatch.chdir(file.parent)
    llvm = source_to_llvm(file.name, parse(flags).arguments)
    # Every target starts from the normalised region, and joining from the loops' own plans.
    earlier = ALL_PASSES[: ALL_PASSES.index(name)]
    earlier = [
        each for each in earlier if not each.startswith("plan-") or (each, name) == ("plan-cpu", "join")
    ]
    before = printed_after(earlier[-1], llvm, flags, capsys) if earlier else ""
    after = printed_after(name, llvm, flags, capsys)
    assert after and re.sub("; after .*", "", before) != re.sub("; after .*", "", after), (
        "the pass did nothing"
    )
    listings = f"{before}{after}*/\n"
    if request.config.getoption("refresh"):
        file.write_text(source + LISTINGS + listings)
    else:
        assert listings == expected, "if the change is meant, run: pytest tests/passes --refresh"


def test_every_pass_has_a_file():
    assert {each.stem.partition(".")[0] for each in FILES} == set(ALL_PASSES)


def test_the_command_line_lists_and_prints_passes(tmp_path):
    source = Path(__file__).with_name("delinearise.c")
    arguments = ["--target=cpu", "-march=x86-64-v3", "-c", source, "-o", tmp_path / "k.o"]
    for _ in range(2):  # the second compile would come from the cache
        assert "; after delinearise\nregion at " in pglc(*arguments, "--print-after=delinearise")
    with pytest.raises(
        CompileError,
        match=r"takes one of canonicalise, raise, .*plan-cpu, join, coarsen, divide, not 'plan-gpu'",
    ):
        pglc(*arguments, "--print-after=plan-gpu")

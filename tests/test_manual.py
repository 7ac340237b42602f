"""Runs the manual's commands as they are written, a page at a time, in a copy of the checkout.

A line whose comment starts with "takes" or "needs" is not run. If it is pglc's, its options must parse.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pglc.toolchain.clang import SYSTEM_LLVM
from tests.driver.tools import has_tool
from tests.gpu.tools import find_ptxas
from tests.support import TIMEOUT_SECONDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_NOT_RUN = re.compile(r"^(.*?) +# (?:takes|needs) .*$", re.MULTILINE)
_OTHER_TOOLS = ("cc", "gcc", "g++", "clang-22", "clang++-22", "cmake", "meson")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def scripts(page):
    """In a console block, a file that is shown with cat is first written."""
    for block in blocks(page, "sh"):
        yield _NOT_RUN.sub(lambda line: f"{line[1]} --help" if line[1].startswith("pglc ") else "", block)
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            yield f"cat > {command[4:]} <<'END'\n{shown}END" if command.startswith("cat ") else command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands(page, tmp_path):
    commands = [["bash", "-ec", each] for each in scripts(page)]
    commands += [[sys.executable, "-c", "\n".join(found)] for found in [blocks(page, "python")] if found]
    words = {word for each in commands for word in each[-1].split()}
    if missing := [each for each in _OTHER_TOOLS if each in words and not has_tool(each)]:
        pytest.skip(f"{missing[0]} is not installed")
    if "pglc++" in words and not has_tool("g++"):
        pytest.skip("the C++ library is not installed")
    if "plugin)" in words and not (SYSTEM_LLVM / "include" / "llvm").exists():
        pytest.skip("llvm-22-dev is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ("benchmarks", "pglc", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    folders = [Path(sys.executable).parent, *([Path(find_ptxas()).parent] if "ptxas" in words else [])]
    variables = os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
    for command in commands:
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere_and_every_page_is_listed():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page}: {file}#{anchor}"
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_source_files_that_are_named_exist():
    for page in PAGES:
        for path in re.findall(r"`([a-z_]+/[a-z_/]+\.(?:py|c|csv))`", page.read_text()):
            assert (ROOT / path).exists() or (ROOT / "pglc" / path).exists(), f"{page}: {path}"

"""What `pip install .` gives, with no extra, on a machine that has only what the README asks for."""

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pglc.toolchain.clang import bundled_library
from tests.driver.tools import attempt

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
MATMUL = ROOT / "examples" / "kernels" / "matmul.c"


def installed_by(requirements):
    for each in map(Requirement, requirements):
        if each.name == "pglc":
            yield from installed_by(it for extra in each.extras for it in EXTRAS[extra])
        elif not each.marker or each.marker.evaluate({"extra": ""}):
            yield canonicalize_name(each.name)
            yield from installed_by(metadata.requires(each.name) or ())


@pytest.fixture(scope="module")
def core():
    """Runs pglc with every package hidden that its core does not bring."""
    present = {"pglc", *installed_by(PROJECT["dependencies"])}
    assert not present & {"scipy", "matplotlib", "iced-x86", "pymetis"}
    owners = metadata.packages_distributions().items()
    hidden = [name for name, found in owners if present.isdisjoint(map(canonicalize_name, found))]
    hidden = [name for name in hidden if name.isidentifier() and name not in sys.stdlib_module_names]
    program = f"import sys; sys.modules.update(dict.fromkeys({hidden})); import pglc.__main__"
    return lambda *arguments: attempt(sys.executable, "-c", program, *arguments)


def test_the_core_compiles_and_explains(core, tmp_path):
    done = core(MATMUL, "-Rpass=pglc", "-fno-pglc-cache", "-march=native", "-o", tmp_path / "matmul")
    assert (done.returncode, "optimised for cpu, gpu" in done.stderr) == (0, True), done.stderr
    done = core("explain", MATMUL, "--target=cpu", "-march=native", "--html", tmp_path / "page.html")
    assert (done.returncode, "pglc[graph]" in done.stderr) == (0, True), done.stderr
    for group in ("cost", "train", "dse"):
        assert core(group, "--help").returncode == 0


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("cost block --cpu skylake --hex -", "block"),
        (f"-c {MATMUL.name} --tune=blocks", "block"),
        (f"partition {MATMUL.name} --method metis", "graph"),
        ("dse gpu --budget 2", "explore"),
    ],
)
def test_another_feature_names_its_extra(core, command, extra, monkeypatch):
    monkeypatch.chdir(MATMUL.parent)
    done = core(*command.split())
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"pip install 'pglc[{extra}]'" in done.stderr
    assert extra in EXTRAS


def test_no_test_program_includes_a_header_of_an_optional_package():
    """The bundled clang carries the C library's headers, and no others can be counted on."""
    folders = [bundled_library() / "include", *(bundled_library() / "libc" / "include").glob("*-*")]
    sources = [path for folder in ("tests", "examples") for path in (ROOT / folder).rglob("*.[ch]")]
    headers = {name for path in sources for name in re.findall(r"^#include <(.*)>", path.read_text(), re.M)}
    assert "stdio.h" in headers
    assert not [name for name in headers if not any((folder / name).exists() for folder in folders)]

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

from pglc.toolchain.runtime import runtime_archive
from tests.support import pglc

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "pglc" / "runtime"


@pytest.fixture(scope="session")
def harness(tmp_path_factory):
    """Links a C file of this directory with the runtime that pglc ships."""

    @functools.cache
    def build(name, *flags):
        output = tmp_path_factory.mktemp("harness") / name
        inputs = [HERE / f"{name}.c", runtime_archive(), "-lm", "-lpthread", "-ldl"]
        pglc("-fno-pglc", "-O1", "-frounding-math", f"-I{RUNTIME}", *flags, *inputs, "-o", output)
        return output

    return build


@pytest.fixture(scope="session")
def sanitized_harness(tmp_path_factory):
    """The same, with the runtime compiled by gcc, since the bundled clang has no sanitizer libraries."""

    @functools.cache
    def toolchain(sanitizer):
        directory = tmp_path_factory.mktemp("sanitized")
        gcc = ["gcc", "-O1", "-g", "-frounding-math", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
        (directory / "empty.c").write_text("int main(void) { return 0; }")
        if not shutil.which("gcc") or any(
            subprocess.run(command, cwd=directory, capture_output=True).returncode
            for command in ([*gcc, "empty.c"], ["./a.out"])
        ):
            pytest.skip(f"gcc -fsanitize={sanitizer} does not work here")
        warnings = ["-std=c11", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wno-format-truncation"]
        subprocess.run([*gcc, *warnings, "-c", *RUNTIME.glob("*.c")], cwd=directory, check=True)
        return directory, gcc

    @functools.cache
    def build(name, sanitizer):
        directory, gcc = toolchain(sanitizer)
        inputs = [HERE / f"{name}.c", *directory.glob("*.o"), "-lm", "-lpthread"]
        subprocess.run([*gcc, f"-I{RUNTIME}", *inputs, "-o", directory / name], check=True)
        return directory / name

    return build

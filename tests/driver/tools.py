"""What the driver's tests share: a small project with one region, and ways to run commands."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.forking import forked_pglc
from tests.support import run_program

PGLC = str(Path(sys.executable).with_name("pglc"))

KERNEL = """\
void blend(int n, double *restrict out, const double *restrict in) {
    for (int i = 0; i < n; i++)
        out[i] = in[i] / (i + 3) + 1;
}
"""

MAIN = """\
#include <stdio.h>
void blend(int n, double *restrict out, const double *restrict in);
enum { N = 1 << 20 };
static double in[N] = {0}, out[N];
int main(void) {
    in[5] = 4, in[N - 1] = N + 2;
    blend(N, out, in);
    printf("%g %g %g\\n", out[0], out[5], out[N - 1]);
}
"""
OUTPUT = "1 1.5 2\n"


@cache
def has_tool(program):
    """A compiler counts only if it can link, since its headers and libraries are other packages."""
    if not re.fullmatch(r"(g?cc|g\+\+|clang(\+\+)?)(-\d+)?", program) or not shutil.which(program):
        return bool(shutil.which(program))
    language, header = ("c++", "vector") if "++" in program else ("c", "stdio.h")
    command = [program, "-x", language, "-", "-o", os.devnull]
    source = f"#include <{header}>\nint main() {{}}".encode()
    return not subprocess.run(command, input=source, capture_output=True).returncode


def needs(*programs):
    absent = [program for program in programs if not has_tool(program)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def attempt(*command, stdin=None, **variables):
    """A command with an input or variables of its own gets a new process."""
    if command[0] == PGLC and stdin is None and not variables:
        return forked_pglc(command[1:], os.environ, 300)
    return subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | variables,
        timeout=300,
    )


def run(*command, **options):
    """Runs a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def refusal(*arguments, **options):
    """What pglc says when it fails, as it must, with status 1 and no traceback."""
    done = attempt(PGLC, *arguments, **options)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def assert_threaded(program, function="blend", output=OUTPUT):
    """The program gives the right output, and a loop of `function` ran as a region on two threads."""
    result = run_program(Path(program).absolute(), device="cpu", threads=2)
    assert (result.status, result.stdout) == (0, output)
    threads = [stat.threads for stat in result.stats if function in stat.function and stat.device == "cpu"]
    assert max(threads, default=0) == 2

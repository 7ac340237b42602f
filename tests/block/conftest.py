import subprocess
from functools import cache

import pytest

from pglc.costmodels import BlockModel
from pglc.toolchain import clang

KERNELS = """\
void scale(int n, float *restrict y, const float *restrict x) {
    for (int i = 0; i < n; i++)
        y[i] = 3 * x[i];
}
long product(int n, const long *x) {
    long p = 1;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
    for (int i = 0; i < n; i++)
        p *= x[i];
    return p;
}
void visit(int);
void each(int n) {
    for (int i = 0; i < n; i++)
        visit(i);
}
long square(long x) { return x * x; }
"""


@pytest.fixture(scope="session")
def load():
    return cache(BlockModel)


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Builds an x86-64 object file from C or assembly."""

    def build(name, text):
        source = tmp_path_factory.mktemp("compiled") / name
        source.write_text(text)
        built = source.with_suffix(".o")
        flags = ["--target=x86_64-unknown-linux-gnu", "-O2", "-c", str(source), "-o", str(built)]
        subprocess.run(clang.clang_command(flags), check=True)
        return built

    return build


@pytest.fixture(scope="session")
def kernels(compiled):
    """The object file. Its source is beside it."""
    return compiled("my kernels.c", KERNELS)

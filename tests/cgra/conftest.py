from functools import cache

import pytest

from benchmarks.cgra import KERNELS
from pglc.frontend.kernel_source import loops_of


@pytest.fixture(scope="session")
def loops():
    """The outermost loops of a function of kernels.c."""
    return cache(lambda name: loops_of(KERNELS, name, []))

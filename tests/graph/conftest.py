from pathlib import Path

import pytest

from pglc.driver.profiling.tracing import traced_run

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def phases_run(isolated_pglc):
    """A program of two files, whose loops are far longer than its windows."""
    return traced_run([str(HERE / "phases.c"), str(HERE / "phases_library.c")], ["3000"], most_nodes=20_000)

import gc
import os

import pytest

import pglc  # noqa: F401  (it turns off the telemetry of libraries that tests import)

# Each worker has one core, and threads of these libraries would spin while they wait for another.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

gc.set_threshold(100_000)  # as in the command, since many tests run the pipeline in this process

_SETTINGS = ("PGLC_THREADS", "PGLC_DEVICE", "PGLC_STATS", "PGLC_ISA")


@pytest.fixture(scope="session", autouse=True)
def isolated_pglc(tmp_path_factory):
    """Internal errors are fatal, and neither the user's cache nor their settings reach a test."""
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent  # so that the workers build the runtime once between them
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGLC_STRICT", "1")
        patch.setenv("PGLC_CACHE_DIR", str(run_directory / "pglc-cache"))
        patch.setenv("XDG_CONFIG_HOME", str(run_directory / "config"))
        for name in _SETTINGS:
            patch.delenv(name, raising=False)
        yield


def pytest_collection_finish():
    gc.freeze()  # torch and the other libraries are a million objects


def pytest_addoption(parser):
    parser.addoption(
        "--refresh", action="store_true", help="Write the expected listings in tests/passes anew."
    )

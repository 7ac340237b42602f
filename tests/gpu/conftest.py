import shlex
import subprocess
import sys

import pytest

from tests.driver.tools import has_tool
from tests.gpu.tools import HERE, build_for_gpu, pocl


@pytest.fixture(autouse=True)
def no_calibration(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def mocks(tmp_path_factory):
    if not has_tool("gcc"):
        pytest.skip("the mock drivers need gcc")
    directory = tmp_path_factory.mktemp("drivers")
    for name, library in (("cuda", "libcuda.so.1"), ("opencl", "libOpenCL.so.1")):
        (directory / name).mkdir()
        options = ["-O1", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", directory / name / library]
        subprocess.run(["gcc", HERE / f"mock_{name}.c", *options], check=True)
    translate = shlex.join([sys.executable, "-S", str(HERE / "ptx_to_c.py")])
    gcc = 'gcc -w -fwrapv -ffp-contract=off -shared -fPIC -x c - -x none "$1" -lm -o "$2"'
    (directory / "assemble").write_text(f'{translate} > "$2.c" && {gcc} < "$2.c"')
    return directory


@pytest.fixture
def cuda(mocks, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mocks / "cuda"))
    monkeypatch.setenv("MOCK_ASSEMBLER", shlex.join(["sh", str(mocks / "assemble")]))
    return "cuda"


@pytest.fixture
def opencl(tmp_path_factory):
    with pocl(tmp_path_factory) as device:
        yield device


@pytest.fixture
def faulty_opencl(opencl, mocks, monkeypatch):
    real = subprocess.check_output(["gcc", "-print-file-name=libOpenCL.so.1"], text=True).strip()
    monkeypatch.setenv("MOCK_OPENCL", real)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mocks / "opencl"))
    return opencl


@pytest.fixture(params=["cuda", "opencl"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def calls(monkeypatch, tmp_path):
    """The bytes or threads of each call that a mock driver has had of a function."""
    log = tmp_path / "calls"
    log.touch()
    monkeypatch.setenv("MOCK_LOG", str(log))
    return lambda name: [
        int(size) for each, size in map(str.split, log.read_text().splitlines()) if each == name
    ]


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    return build_for_gpu(tmp_path_factory.mktemp("faults"), HERE / "faults.c")

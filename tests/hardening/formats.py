"""Each kind of file that pglc reads, with valid samples and a use of what was read."""

import os
import random
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pglc
from pglc.costmodels import BlockModel
from pglc.costmodels.block.assembly import marked_blocks
from pglc.costmodels.block.objects import object_blocks
from pglc.costmodels.gpu.configuration import read_transformer
from pglc.costmodels.gpu.constants import read_constants
from pglc.costmodels.gpu.devices import find_device, read_devices
from pglc.costmodels.gpu.inference import estimate_inference
from pglc.costmodels.gpu.operators import Operator, estimate_operators, read_operators
from pglc.costmodels.gpu.workload import Workload
from pglc.costmodels.mesh.system import read_system
from pglc.costmodels.ranker.model import checked_file, ranker_for
from pglc.costmodels.token.text_prompt import read_text
from pglc.driver.kernel_cost import estimate_kernel
from pglc.driver.profiling.graphs import execution_graph
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.explore.gpu import GpuProblem
from pglc.explore.run import search
from pglc.explore.space import read_space
from pglc.passes.graph.partition import Partitioner
from pglc.report.stats import read_stats
from pglc.toolchain import clang
from pglc.training.block.host import read_measurements
from pglc.training.mapper import measurements
from pglc.training.ranker.labels import read_cases
from pglc.training.ranker.scoring import pick
from pglc.training.token.rows import examples_of, read_rows
from tests.hardening.mutations import mutated

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
_HANG_SECONDS = 120
_LOOP = b"void f(int n, float *a, float *b) { for (int i = 1; i < n; i++) a[i] = b[i - 1] * 3 + i / 2; }\n"
_ASSEMBLY = b"f:\n# LLVM-MCA-BEGIN a\n.L1:\n addq $8, %rax\n imulq 16(%rdi), %rbx\n jne .L1\n# LLVM-MCA-END\n"


@dataclass(frozen=True)
class Format:
    """`use` may raise PglcError, and nothing else. `cost` is about its milliseconds."""

    suffix: str
    samples: Callable[[], list[bytes]]
    use: Callable[[Path], object]
    cost: int = 1


def _files(*patterns):
    return cache(lambda: [path.read_bytes() for each in patterns for path in sorted(ROOT.glob(each))])


def _texts(*texts):
    return lambda: list(texts)


def _clang(language, content, *flags):
    return clang.run_tool(clang.clang_command([*flags, "-x", language, "-", "-o", "-"]), content)


def _assembled(text):
    return _clang("assembler", text.encode(), "--target=x86_64-linux-gnu", "-c")


@cache
def _blocks():
    return BlockModel("skylake")


@cache
def _graph():
    return execution_graph(TESTS / "cgra" / "kernels.c", function="saxpy", most_nodes=300)


@cache
def _opencl_kernels():
    head, *kernels = (TESTS / "gpu" / "suite.cl").read_bytes().split(b"\nKERNEL")
    return [head + b"\nKERNEL" + each for each in kernels]


def _text(path):
    return path.read_text(errors="replace")


def _product(device, constants=None):
    return estimate_operators([Operator(device, "matmul", "fp16", 2, 512, 512, 512)], constants)


def _command(*words):
    done = subprocess.run([sys.executable, "-m", "pglc", *words, "-o", os.devnull], capture_output=True)
    said = done.stderr.decode(errors="replace")
    assert (done.returncode in (0, 1) or "LLVM ERROR: " in said) and "Traceback" not in said, said
    if done.returncode:
        raise PglcError(said)


def _built(path):
    """Clang takes minutes to look for a spelling of a very long name."""
    _command("-w", "-fno-spell-checking", f"-I{TESTS}/traps", "-c", path)


FORMATS = {
    "architecture": Format(
        ".cgra",
        _files("pglc/costmodels/cgra/presets/*", "tests/cgra/*.cgra"),
        lambda path: estimate_kernel(
            TESTS / "cgra" / "kernels.c", "saxpy", {"n": 999}, device="cgra", cgra=path
        ),
        30,
    ),
    "mesh": Format(
        ".toml",
        _files("tests/graph/system-v1.toml"),
        lambda path: Partitioner(_graph()).partition("metis", read_system(path)),
        10,
    ),
    "profile": Format(
        ".json",
        _files("tests/graph/profile-v1.json"),
        lambda path: pglc.explain(TESTS / "graph" / "phases.c", flags=[f"--profile-use={path}"]),
        100,
    ),
    "stats": Format(
        ".jsonl",
        _texts(b'{"function": "f", "line": 14, "device": "cpu", "calls": 200, "seconds": 0.04}\n' * 2),
        read_stats,
    ),
    "operators": Format(
        ".csv",
        _texts(b"gpu,op,dtype,batch,m,n,k\nl4,linear,fp32,1,4096,512,64\nt4,softmax,fp16,8,100,100,\n"),
        lambda path: estimate_operators(read_operators(path)),
    ),
    "devices": Format(
        ".csv",
        _texts(
            b"gpu,sms,fp32_lanes_per_sm,clock_mhz,memory_gb_per_s,memory_gb,l2_mb\nnew,50,64,1500,900,24,8\n"
        ),
        lambda path: _product(list(read_devices(path).values())[-1]),
    ),
    "constants": Format(
        ".json",
        _files("tests/gpu_model/constants-v1.json"),
        lambda path: _product(find_device("a100"), read_constants(path)),
    ),
    "transformer": Format(
        ".json",
        _files("examples/llama/llama2-7b.json"),
        lambda path: estimate_inference(find_device("h100"), Workload(read_transformer(path), batch=1)),
    ),
    "space": Format(
        ".json",
        _texts(b'{"version": 1, "cores": [48, 64, 80, 96], "links": 12, "sram_kb": [64, 128]}'),
        lambda path: search(GpuProblem(), budget=2, space=read_space(path, GpuProblem().space)),
        20,
    ),
    "study": Format(
        ".jsonl",
        _files("tests/explore/search-v1.jsonl"),
        lambda path: search(GpuProblem(), budget=4, seed=1, study=path),
        20,
    ),
    "constraint": Format(
        ".txt",
        _texts(b"area<=600", b"cores = 96", b"ttft < 0.5"),
        lambda path: search(GpuProblem(), budget=2, constraints=[_text(path)]),
        20,
    ),
    "hex": Format(
        ".hex",
        _texts(b"480fafc3488d0440", b"62f17c48 58 4401 01 c5fc1107 4883c020", b"f3a4 d8c1 0f01d0"),
        lambda path: _blocks().predict(_text(path)),
    ),
    "assembly": Format(".s", _texts(_ASSEMBLY), lambda path: marked_blocks("f", _text(path), _assembled), 30),
    "object": Format(
        ".o",
        cache(lambda: [_assembled(_ASSEMBLY.decode())]),
        lambda path: object_blocks("f", path.read_bytes(), None),
    ),
    "block times": Format(".csv", _files("tests/block/fixtures/*.csv"), read_measurements),
    "kernel times": Format(
        ".csv",
        _texts(
            b"source,global_size,local_size,arguments,cpu_seconds,gpu_seconds\n"
            b'"kernel void f(int k, global int *a) { a[get_global_id(0)] *= k; }",64x4,16x1,k=3,0.5,0.25\n'
        ),
        lambda path: measurements.read_measurements(path, 2, str),
        30,
    ),
    "ranker": Format(
        ".json",
        _files("tests/tuning/ranker-v1.json"),
        lambda path: pick(
            ranker_for(checked_file(path)), next(read_cases(TESTS / "tuning" / "labels-v1.jsonl"))
        ),
    ),
    "ranker labels": Format(
        ".jsonl",
        _files("tests/tuning/labels-v1.jsonl"),
        lambda path: [(each.compared, each.slowdowns) for each in read_cases(path)],
    ),
    "token labels": Format(
        ".jsonl",
        lambda: [
            line for line in _files("tests/token/fixtures/*.jsonl")()[0].splitlines() if b'"source"' in line
        ],
        lambda path: examples_of(read_rows(path)),
        300,
    ),
    "token source": Format(
        ".c", _files("tests/cgra/kernels.c"), lambda path: read_text(_text(path), "matmul")
    ),
    "response file": Format(
        ".rsp",
        _texts(b"""--target cpu -c 'a b.c' -DX=\\"1\\" --profile="1 2" --profile-limit=3 --emit=llvm -O2"""),
        lambda path: parse([f"@{path}"]),
    ),
    "llvm": Format(
        ".ll",
        cache(lambda: [_clang("c", _LOOP, "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm")]),
        lambda path: _command("opt", path),
        300,
    ),
    "mlir": Format(".mlir", _files("tests/cgra/kernels.mlir"), _built, 500),
    "opencl": Format(".cl", _opencl_kernels, _built, 500),
    "c": Format(".c", _files("tests/traps/*.c", "examples/*/*.c"), _built, 500),
}


def _hang(*_):
    raise TimeoutError(f"still running after {_HANG_SECONDS} s")


def outcome(name, seed, directory):
    """The file for this seed, and "used", "refused" or a traceback. No seed means no damage."""
    format, rng = FORMATS[name], random.Random(f"{name} {seed}")
    content = rng.choice(format.samples())
    content = content if seed is None else mutated(rng, content)
    (path := directory / f"input{format.suffix}").write_bytes(content)
    previous = signal.signal(signal.SIGALRM, _hang)
    signal.alarm(_HANG_SECONDS)
    try:
        format.use(path)
        return content, "used"
    except PglcError as error:
        return content, "refused" if seed is not None else str(error)
    except Exception:
        return content, traceback.format_exc()
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)

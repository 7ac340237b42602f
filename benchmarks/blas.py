"""`python -m benchmarks.blas`: the naive matrix product under pglc, against OpenBLAS's dgemm."""

import os
import tempfile
import time
import timeit
from pathlib import Path
from statistics import median

import click

from benchmarks.command import cpu_name, main, threads_option
from benchmarks.compilers import available
from benchmarks.processes import execute
from benchmarks.programs import from_source
from benchmarks.results import SUBJECT
from pglc.errors import PglcError

_TIMEOUT_SECONDS = 600
_WARM_UP_CALLS = 1  # it touches the result's pages and starts the threads
_SETTLE_SECONDS = 0.5  # OpenBLAS's threads spin for a while after a call, on the cores that pglc needs


@click.command()
@click.option("--size", type=click.IntRange(1, 20000), default=1200, show_default=True, help="Matrix side.")
@click.option("--repeat", type=click.IntRange(1), default=5, show_default=True, help="Rounds for each side.")
@click.option("--calls", type=click.IntRange(1), default=5, show_default=True, help="Timed calls in a round.")
@threads_option
def command(size: int, repeat: int, calls: int, threads: int) -> None:
    """Time examples/kernels/matmul.c's product and numpy's OpenBLAS in turn, on the same matrices."""
    # OpenBLAS reads these as it loads, and they would keep it from its best kernel for this CPU.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    import numpy as np
    from threadpoolctl import threadpool_info

    blas = next((pool for pool in threadpool_info() if pool["internal_api"] == "openblas"), None)
    if not blas:
        raise PglcError("this numpy does not use OpenBLAS: install numpy's own wheel")
    operands = np.random.default_rng(0).random((2, size, size))
    product = np.empty((size, size))
    ours: list[float] = []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory(prefix="pglc-bench-") as scratch:
        binary, matrices = Path(scratch, "matmul"), Path(scratch, "matrices")
        _, pglc = available([SUBJECT], threads)
        pglc.build(from_source(Path(__file__).with_name("timed_matmul.c")), (), binary, _TIMEOUT_SECONDS)
        operands.tofile(matrices)
        dgemm = timeit.Timer(lambda: np.matmul(operands[0], operands[1], out=product))
        arguments = [str(word) for word in (binary, size, _WARM_UP_CALLS + calls, matrices)]
        for _round in range(repeat):
            time.sleep(_SETTLE_SECONDS)
            printed = execute(arguments, timeout_seconds=_TIMEOUT_SECONDS, threads=threads).stdout
            ours += map(float, printed.split()[_WARM_UP_CALLS:])
            time.sleep(_SETTLE_SECONDS)
            theirs += dgemm.repeat(_WARM_UP_CALLS + calls, number=1)[_WARM_UP_CALLS:]
            # The two add in different orders, so they agree only to rounding.
            if not np.allclose(np.fromfile(matrices).reshape(3, size, size)[2], product, rtol=1e-11, atol=0):
                raise PglcError("pglc's product differs from OpenBLAS's")

    click.echo(f"n = {size}, {threads} threads, {cpu_name()}; medians of {len(ours)} calls")
    rival = f"OpenBLAS {blas['version']} ({blas['architecture']} kernel, {blas['num_threads']} threads)"
    for name, times in (("pglc", ours), (rival, theirs)):
        rate = f"{2e-9 * size**3 / median(times):6.1f} GFLOP/s"
        click.echo(f"{median(times) * 1e3:9.1f} ms {rate} (best {min(times) * 1e3:.1f} ms)  {name}")
    # A busy machine hurts OpenBLAS's spinning threads most. The two shares then lie far apart.
    typical, best = median(theirs) / median(ours), min(theirs) / min(ours)
    click.echo(f"pglc reaches {typical:.0%} of OpenBLAS ({best:.0%} between the best calls)")


if __name__ == "__main__":
    main(command)

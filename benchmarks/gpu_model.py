"""The GPU model's errors: `python benchmarks/gpu_model.py DIR`, with the files in docs/gpu-model.md."""

import statistics
import sys
from pathlib import Path

from pglc.costmodels.gpu.constants import shipped_constants
from pglc.costmodels.gpu.design import Design
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.inference import estimate_inference
from pglc.costmodels.gpu.workload import Workload
from pglc.support.tables import read_rows
from pglc.training.gpu import fit_constants, mean_error, read_measurements, roofline_error

GA100_MM2 = 826


def main(folder):
    measurements, shipped = read_measurements(folder), shipped_constants()
    single = [each for each in measurements if each.operator.dtype == "fp32"]
    half = [each for each in measurements if each.operator.dtype != "fp32"]

    print("fp32: GPU, rows, left out of the fit, in the fit, roofline")
    table = []
    for name in sorted({each.operator.gpu.name for each in single}):
        rows = [each for each in single if each.operator.gpu.name == name]
        others = fit_constants([each for each in single if each.operator.gpu.name != name])
        table.append((mean_error(rows, others), mean_error(rows, shipped), roofline_error(rows)))
        print(name, len(rows), *(f"{error:.1%}" for error in table[-1]), flush=True)
    print("mean", *(f"{statistics.mean(column):.1%}" for column in zip(*table, strict=True)))

    without_half = fit_constants(single)
    folds = [
        mean_error(
            half[fold::5], fit_constants([h for i, h in enumerate(half) if i % 5 != fold], without_half)
        )
        for fold in range(5)
    ]
    print(
        f"fp16: five-fold {statistics.mean(folds):.1%}, in the fit {mean_error(half, shipped):.1%}, "
        f"roofline {roofline_error(half):.1%}"
    )

    layer = estimate_inference(PRESETS["a100"], Workload(tensor_parallel=4))
    steps = list(read_rows(folder / "gpt3-layer.csv", ("prefill_seconds", "decode_seconds")))
    for column, estimate in (("prefill_seconds", layer.ttft), ("decode_seconds", layer.tpot)):
        measured = sum(step.number(column) for step in steps)
        print(f"{column}: {estimate.value:.4g} against {measured:.4g}, {estimate.value / measured - 1:+.1%}")
    die = sum(Design(cores=128, global_buffer_mb=48, memory_channels=6).area_mm2().values())
    print(f"full die: {die:.1f} mm2 against {GA100_MM2}, {die / GA100_MM2 - 1:+.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

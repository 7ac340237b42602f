#!/usr/bin/env python3
"""Runs the programs beside this file on each device, compares their outputs and writes results.json.

It needs only Python 3.8. The exit status is 1 if an output differs, if a GPU fails and leaves its work to the
CPU, if no program ran on a GPU, or if the time runs out before each program has been checked.
"""

import argparse
import ctypes
import ctypes.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
GPUS = ("cuda", "opencl")
# What a program says of a call that it keeps from a GPU that works. Any other reason is a fault.
BY_DESIGN = (
    "differ between devices",
    "differs between devices",
    "set errno",
    "no double precision",
    "without PTX",
)
# And of a driver or a device that this machine lacks.
ABSENT = ("cannot open shared object", "cuInit failed", "clGetPlatformIDs failed", "no OpenCL device")
CLOSE_ENOUGH = 1.1
PEDANTIC_MATH = 2  # cuBLAS's mode without tensor cores
deadline = None  # by time.monotonic


def run(name, args, device=None, counts=True, threads=None):
    stats = HERE / "stats.jsonl"
    stats.unlink(missing_ok=True)
    environment = {
        key: value for key, value in os.environ.items() if key not in ("PGLC_DEVICE", "PGLC_STATS")
    }
    environment.update({"PGLC_DEVICE": device} if device else {})
    environment.update({"PGLC_STATS": str(stats)} if counts else {})
    environment.update({"PGLC_THREADS": str(threads)} if threads else {})
    command, limit = [str(HERE / name), *args], deadline and max(deadline - time.monotonic(), 0.001)
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, cwd=HERE, capture_output=True, timeout=limit)
    seconds = time.perf_counter() - start
    rows = map(json.loads, stats.read_text().splitlines() if stats.exists() else [])
    used = sorted({row["device"] for row in rows})
    return (done.returncode, done.stdout), seconds, used, done.stderr.decode(errors="replace").strip()


def is_fault(complaints):
    lines = (line for line in complaints.splitlines() if line.startswith("pglc: PGLC_DEVICE="))
    return any(not any(reason in line for reason in BY_DESIGN) for line in lines)


def thread_counts():
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(1 << power for power in range(cores.bit_length()))})


def check(name, args, devices, repeats):
    """The first run on a device fills its driver's cache and shows what ran there. The rest are timed."""
    expected, reference_seconds, _, _ = run(f"{name}.reference", args)
    runs = {}
    for device in (*devices, None):
        output, _, used, complaint = run(name, args, device)
        timed = [run(name, args, device, counts=False) for _ in range(repeats)]
        runs[device or "chosen"] = {
            "identical": all(each == expected for each in (output, *(each[0] for each in timed))),
            "faulted": any(map(is_fault, (complaint, *(each[3] for each in timed)))),
            "seconds": min(each[1] for each in timed),
            "ran_on": used,
            "stderr": complaint,
        }
    best = min(runs[device]["seconds"] for device in devices)
    scaled = {count: run(name, args, "cpu", counts=False, threads=count) for count in thread_counts()}
    runs["cpu"]["identical"] &= all(each[0] == expected for each in scaled.values())
    return {
        "name": name,
        "args": args,
        "runs": runs,
        "chose_well": runs["chosen"]["seconds"] <= CLOSE_ENOUGH * best,
        "reference_seconds": reference_seconds,
        "seconds_by_threads": {count: each[1] for count, each in scaled.items()},
    }


def is_sound(program):
    return all(each["identical"] and not each["faulted"] for each in program["runs"].values())


def show(program):
    cells = (
        f"{device} {each['seconds']:.3f} s{'' if each['identical'] else ' DIFFERS'}"
        f"{' FAULTED' if each['faulted'] else ''}"
        for device, each in program["runs"].items()
    )
    print(f"{program['name']:<24}{'   '.join(cells)}", flush=True)


def scaling(programs):
    """The geometric mean of the speed-ups over one thread, for each count of threads."""
    times = [each["seconds_by_threads"] for each in programs]
    return {n: geometric_mean(each[1] / each[n] for each in times) for n in thread_counts() if times}


def cublas_seconds(n):
    """One fp32 product, in kernel time. None without cuBLAS."""
    found = ctypes.util.find_library("cublas")
    if not found:
        return None
    driver, blas = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(found)

    def call(function, *arguments):
        if status := function(*arguments):
            raise OSError(f"{function.__name__} failed with error {status}")

    handle, one, zero = ctypes.c_void_p(), ctypes.c_float(1), ctypes.c_float(0)
    context, matrices = ctypes.c_void_p(), [ctypes.c_void_p() for _ in range(3)]
    call(driver.cuInit, 0)
    call(driver.cuDevicePrimaryCtxRetain, ctypes.byref(context), 0)
    call(driver.cuCtxSetCurrent, context)
    call(blas.cublasCreate_v2, ctypes.byref(handle))
    call(blas.cublasSetMathMode, handle, PEDANTIC_MATH)
    for each in matrices:
        call(driver.cuMemAlloc_v2, ctypes.byref(each), ctypes.c_size_t(4 * n * n))
        call(driver.cuMemsetD32_v2, each, 0x3DCCCCCD, ctypes.c_size_t(n * n))
    a, b, c = matrices
    times = []
    for _ in range(10):
        start = time.perf_counter()
        call(
            blas.cublasSgemm_v2,
            handle,
            0,
            0,
            n,
            n,
            n,
            ctypes.byref(one),
            a,
            n,
            b,
            n,
            ctypes.byref(zero),
            c,
            n,
        )
        call(driver.cuCtxSynchronize)
        times.append(time.perf_counter() - start)
    return min(times)


def product(n, device):
    (status, output), _, used, complaint = run("sgemm", [str(n)], device)
    if status or complaint or device not in used:
        return {"n": n, "error": complaint or f"exit status {status}"}
    with_copies, kernel = map(float, output.split())
    result = {"n": n, "seconds_with_copies": with_copies, "kernel_seconds": kernel}
    try:
        rival = cublas_seconds(n) if device == "cuda" else None
    except OSError as error:
        return {**result, "error": str(error)}
    return {**result, "cublas_seconds": rival, "share_of_cublas": rival and rival / kernel}


def main():
    global deadline
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, which check only the outputs")
    parser.add_argument("--device", choices=GPUS, action="append", help="the default is all that work")
    parser.add_argument("--seconds", type=float, help="check small sizes, and then time what fits in this")
    options = parser.parse_args()
    deadline = None if options.seconds is None else time.monotonic() + options.seconds
    sizes = json.loads((HERE / "programs.json").read_text())
    gpus, broken, products, checked, timed = [], [], {}, {}, []
    try:
        for device in options.device or GPUS:
            _, _, used, complaint = run("sgemm", ["16"], device)
            gpus += [device] * (device in used)
            if device not in used and (options.device or not any(reason in complaint for reason in ABSENT)):
                broken.append(device)
            print(f"{device}: {'found' if device in used else complaint}", file=sys.stderr)
        for name, small in sizes.items() if options.quick or deadline else ():
            checked[name] = check(name, small, ["cpu", *gpus], 1)
            show(checked[name])
        for gpu in gpus:
            products[gpu] = product(48 if options.quick else 4096, gpu)
        for name in () if options.quick else sizes:
            if name not in checked or is_sound(checked[name]):
                checked[name] = check(name, [], ["cpu", *gpus], 1 if deadline else 3)
                timed.append(checked[name])
                show(checked[name])
    except subprocess.TimeoutExpired as error:
        print(f"the time ran out during {error.cmd[0]}", file=sys.stderr)
    programs = list(checked.values())
    summary = {
        "programs": len(programs),
        "unchecked": [name for name in sizes if name not in checked],
        "timed_at_full_size": len(timed),
        "identical": sum(all(each["identical"] for each in one["runs"].values()) for one in programs),
        "faulted": sum(any(each["faulted"] for each in one["runs"].values()) for one in programs),
        "broken_devices": broken,
        "offloaded": {gpu: sum(gpu in one["runs"][gpu]["ran_on"] for one in programs) for gpu in gpus},
        "chose_within_10_percent": sum(one["chose_well"] for one in (programs if options.quick else timed)),
        "speed_up_by_threads": scaling(programs if options.quick else timed),
        "products": products,
    }
    (HERE / "results.json").write_text(
        json.dumps({"version": 1, "summary": summary, "programs": programs}, indent=1)
    )
    print(json.dumps(summary, indent=1))
    faults = (
        broken
        or summary["faulted"]
        or summary["unchecked"]
        or len(products) < len(gpus)
        or any("seconds_with_copies" not in each for each in summary["products"].values())
    )
    is_offloaded = gpus and all(summary["offloaded"].values())
    return int(bool(summary["identical"] < len(programs) or faults or not is_offloaded))


if __name__ == "__main__":
    sys.exit(main())

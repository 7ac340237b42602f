"""Published reports of HLS tools. docs/hls-model.md credits their authors."""

import json
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pglc.costmodels.hls.directives import Settings
from pglc.errors import PglcError
from pglc.frontend.hls.tree import read_loop_tree
from pglc.ir.hls import Loop

Progress = Callable[[int, int], None]

_HLSYN_TOOLS = {"v18": "merlin-sdx", "v20": "merlin-vitis"}
_HLSYN_RESOURCES = ("total-LUT", "total-FF", "total-DSP", "total-BRAM")
_HLSYN_FLOORS = (0, 11_822, 23_645, 68, 43)  # a hundredth of its FPGA, below which it records 0
_FORGE_COSTS = ("Worst-caseLatency", "LUT", "FF", "DSP", "BRAM_18K")
_VARIANT = re.compile(r"(-(medium|large|opt|red|p))+$")
_VENDOR_HEADER = re.compile(r'#\s*include\s*["<](ap|hls)_')


@dataclass(frozen=True)
class Report:
    """One design's `costs`, in the order of METRICS. A cost of 0 means only that it is under its floor.

    The kernels of a `family` differ in their sizes or in small rewrites, and are held out together.
    """

    family: str
    kernel: str
    tool: str
    body: Loop
    settings: Settings
    costs: tuple[float, ...]
    floors: tuple[float, ...] = (0,) * 5


@contextmanager
def _reading(path: Path, what: str) -> Iterator[Path]:
    """Yields a folder for scratch files."""
    try:
        with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
            yield Path(scratch)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, tarfile.TarError) as error:
        raise PglcError(f"{path} cannot be read as {what}: {error!r:.200}") from None


def read_hlsyn(path: Path, progress: Progress) -> list[Report]:
    """The valid designs in HLSyn_data.tar.gz, or in the folder that it unpacks to."""
    reports, bodies = list[Report](), dict[str, Loop]()
    with _reading(path, "HLSyn's data") as folder:
        if path.is_dir():
            folder = path
        else:
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        files = sorted(each for version in _HLSYN_TOOLS for each in folder.rglob(f"designs/{version}/*.json"))
        for done, file in enumerate(files, 1):
            if (kernel := file.stem) not in bodies:
                sources = file.parents[2] / "sources"
                (source,) = sources.glob(f"{kernel}_*.c")
                top = re.search(r"ACCEL kernel\s+[^(]*?(\w+)\s*\(", source.read_text(errors="replace"))
                bodies[kernel] = read_loop_tree(source, top[1] if top else kernel, {}, [])
            for each in json.loads(file.read_bytes()).values():
                costs = (each["perf"], *(each["res_util"][name] for name in _HLSYN_RESOURCES))
                if each["valid"] and costs[0] > 0:
                    names = _VARIANT.sub("", kernel), kernel, _HLSYN_TOOLS[file.parent.name]
                    reports.append(Report(*names, bodies[kernel], each["point"], costs, _HLSYN_FLOORS))
            progress(done, len(files))
    if not reports:
        raise PglcError(f"{path} has no valid design in designs/v18 or designs/v20")
    return reports


def read_forgehls(path: Path, progress: Progress) -> list[Report]:
    """The designs in data_of_designs_kernels.json that have a latency, and need no vendor's header."""
    reports = []
    with _reading(path, "ForgeHLS's designs") as scratch:
        designs = json.loads(path.read_bytes())
        for done, each in enumerate(designs, 1):
            progress(done, len(designs))
            files = {Path(it["file_name"]).name: it["file_content"] for it in each["source_code"]}
            if not each[_FORGE_COSTS[0]] or any(map(_VENDOR_HEADER.search, files.values())):
                continue
            (folder := scratch / str(done)).mkdir()
            for name, text in files.items():
                (folder / name).write_text(text, errors="replace")
            top, kernel = each["top_function_name"], each["algo_name"]
            definition = re.compile(rf"\b{re.escape(top)}\s*\([^;{{]*\)\s*\{{")
            sources = [
                name for name in files if name.endswith((".c", ".cpp")) and definition.search(files[name])
            ]
            with suppress(PglcError, IndexError):
                body = read_loop_tree(folder / sources[0], top, {}, [])
                costs = tuple(float(each[name]) for name in _FORGE_COSTS)
                reports.append(Report(kernel.replace("_", "-"), kernel, "vitis", body, {}, costs))
    return reports

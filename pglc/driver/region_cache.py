"""What the pipeline made of a module, kept so that the next compile of that module need not run it.

The key is the module's own text, so headers and flags need no tracking. Clang's part is never cached. Once
the module has changed, a `Shelf` still has the plans and the code of each region that has not.
"""

import importlib.util
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pglc.ir.remarks import Obstacle, Remark
from pglc.pipeline.options import Options
from pglc.report.remarks import dump_remarks, load_remarks
from pglc.support.files import cache_directory, replacing
from pglc.toolchain.cache import PACKAGE, digest

# Entries are spread over 256 directories, and each is pruned alone: 512 MB in all.
_DIRECTORY_BYTES = 2 << 20


@dataclass(frozen=True)
class Products:
    """`host_llvm` is empty when the module has no regions."""

    remarks: tuple[Remark, ...]
    host_llvm: str = ""
    objects: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Shelf:
    """The pipeline's `Store`. Without a `directory` of its own, it is in the user's cache."""

    directory: Path | None = None

    def get(self, key: str) -> bytes | None:
        products = load(_entry([key], self.directory))
        return products.objects[0] if products else None

    def put(self, key: str, content: bytes) -> None:
        store(_entry([key], self.directory), Products((), "", (content,)))


def entry_for(llvm: str, options: Options) -> Path:
    return _entry([llvm, repr(options)])


def _entry(parts: list[str], directory: Path | None = None) -> Path:
    key = digest([*parts, _compiler_identity()])
    return (directory or cache_directory()) / "regions" / key[:2] / f"{key}.zip"


@cache
def _compiler_identity() -> str:
    return digest(["\n".join(_compiler_parts())])


def _compiler_parts() -> Iterator[str]:
    """pglc's files and its dependencies, by size and time, as Python knows its own bytecode."""
    for directory, children, names in os.walk(PACKAGE):
        children[:] = sorted(set(children) - {"__pycache__"})
        for name in sorted(names):
            with suppress(FileNotFoundError):  # an editor's temporary file, in a checkout
                yield f"{name} {_stamp(f'{directory}/{name}')}"
    for name in ("llvmlite", "torch_mlir", "islpy"):
        package = importlib.util.find_spec(name)
        for place in (package and package.submodule_search_locations) or ():
            yield _stamp(place)


def _stamp(path: str) -> str:
    status = os.stat(path)  # noqa: PTH116 (a Path takes longer to make)
    return f"{status.st_size} {status.st_mtime_ns}"


def load(entry: Path) -> Products | None:
    """None if the entry is absent or damaged."""
    try:
        with zipfile.ZipFile(entry) as archive:
            count = int(archive.read("count"))
            products = Products(
                load_remarks(archive.read("remarks.json").decode()),
                archive.read("host.ll").decode(),
                tuple(archive.read(f"{number}.o") for number in range(count)),
            )
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None
    with suppress(OSError):
        os.utime(entry)
    return products


def store(entry: Path, products: Products) -> None:
    """A cache that is full or read-only costs time and nothing else."""
    if any(remark.obstacle is Obstacle.INTERNAL for remark in products.remarks):
        return  # its cause, such as a lack of memory, may pass
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with (
            replacing(entry) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr("count", str(len(products.objects)))
            archive.writestr("remarks.json", dump_remarks(products.remarks))
            archive.writestr("host.ll", products.host_llvm)
            for number, image in enumerate(products.objects):
                archive.writestr(f"{number}.o", image)
        _prune(entry)


def _prune(newest: Path) -> None:
    total = 0
    for entry in sorted(newest.parent.glob("*.zip"), key=lambda path: -path.stat().st_mtime_ns):
        total += entry.stat().st_size
        if total > _DIRECTORY_BYTES and entry != newest:
            entry.unlink()

"""pglc: a compiler that makes unmodified C faster, with bit-identical results."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pglc.driver.explanation import explain

__all__ = ["explain"]

# Dependencies that report their use to their vendors read these as they are imported, here or in a worker.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1")


def __getattr__(name: str) -> object:
    # Importing any module of the package runs this file, which must therefore import nothing itself.
    if name == "explain":
        from pglc.driver.explanation import explain

        return explain
    raise AttributeError(f"module 'pglc' has no attribute '{name}'")

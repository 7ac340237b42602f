"""Cost models. Each answers with an Estimate.

A model is imported when it is first named, so that using one does not load the others' libraries.
"""

from typing import TYPE_CHECKING

from pglc.costmodels.estimate import Estimate

if TYPE_CHECKING:
    from pglc.costmodels.block.model import BlockModel

__all__ = ["BlockModel", "Estimate"]


def __getattr__(name: str) -> object:
    if name == "BlockModel":
        from pglc.costmodels.block.model import BlockModel

        return BlockModel
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""The pipeline's mapper phase: gives each GPU version a table of the sizes at which to try it first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pglc.backends.abi import Compiled
from pglc.costmodels.mapper.regions import region_at_scales
from pglc.costmodels.mapper.tables import Tables
from pglc.ir.decisions import worded
from pglc.ir.remarks import Remark


def with_crossovers(
    regions: Sequence[Compiled], remarks: Sequence[Remark], mapper: bytes | str, strict: bool
) -> tuple[list[Compiled], list[Remark]]:
    result, notes, tables = list(regions), {}, Tables(mapper, strict)
    for at, each in enumerate(regions):
        if each.offload and (table := tables.of(partial(region_at_scales, each.offload, each.schedule))):
            result[at] = replace(each, offload=replace(each.offload, crossovers=table))
            notes[each.region.location] = worded(table.decisions)
    return result, [
        replace(each, reason=f"{each.reason}; {notes[each.location]}")
        if each.location in notes and "gpu" in each.devices
        else each
        for each in remarks
    ]

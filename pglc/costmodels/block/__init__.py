"""Basic-block throughput on x86-64. The public name is `pglc.costmodels.BlockModel`."""

from pglc.support.extras import check_extra

check_extra("block", "iced_x86")

"""Design-space search."""

from pglc.support.extras import check_extra

check_extra("explore", "moocore")

"""pglc, but with a region for every loop that may have one, however short. Use it as CC, with PGLC_DEVICE."""

import math
import sys

from pglc.cli.main import main
from pglc.ir import region

if __name__ == "__main__":
    region.MINIMUM_CYCLES = 0  # before the passes import it
    from pglc.backends.cpu.planning import phases

    phases._WORTH_A_REGION = math.inf
    phases.only_moves_data = lambda _: False
    sys.argv.append("-fno-pglc-cache")
    main()

"""The prices that benchmarks/cgra_synthesis.py fits to the array's RTL, and sums of terms at those prices."""

import json
from functools import cache
from pathlib import Path
from typing import Any

PRICES = Path(__file__).with_name("synthesis.json")
Terms = dict[str, dict[str, float]]  # how much of each term each part has


@cache
def prices() -> dict[str, Any]:
    return dict(json.loads(PRICES.read_text()))


def priced(terms: Terms, table: dict[str, float]) -> dict[str, float]:
    return {part: sum(table[name] * count for name, count in own.items()) for part, own in terms.items()}

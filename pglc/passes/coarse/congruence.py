"""Recognises a linear congruential generator, whose state after many iterations takes few steps to find."""

from functools import cache

from pglc.ir.llvm.instruction import integer_of
from pglc.passes.coarse.evolution import is_sum
from pglc.passes.coarse.steady import Steady

_WIDEST = 64


def modulus_bits(steady: Steady, state: str, following: str) -> int | None:
    """The k for which each iteration makes the state `(a * state + c) % 2**k`, with a and c fixed."""
    body = steady.body

    @cache
    def bits(value: str) -> int:
        """How many of its lowest bits are such a function of the state."""
        source = body.definitions.get(value)
        if value == state or steady.is_parameter_function(value):
            return _WIDEST
        if not source or not source.type[1:].isdigit():
            return 0
        first, *others = source.values
        known = [steady.is_parameter_function(each) for each in source.values]
        is_product = (source.opcode == "mul" and any(known)) or (source.opcode == "shl" and known[1])
        if is_sum(source) or is_product or source.opcode in ("trunc", "zext", "sext"):
            narrowest = min(int(type[1:]) for type in (source.type, source.operands[0].type))
            return min(narrowest, *map(bits, source.values))
        return min(bits(first), _mask_bits(others[0])) if source.opcode == "and" else 0

    last = body.definitions.get(following)
    if not last or not (found := bits(following)):
        return None
    kept = _mask_bits(last.values[1]) if last.opcode == "and" else int(last.type[1:])
    return found if found == kept else None


def _mask_bits(value: str) -> int:
    mask = integer_of(value) or 0
    return mask.bit_length() if mask > 0 and not mask & (mask + 1) else 0

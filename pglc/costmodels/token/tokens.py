"""What the model reads and writes. A number is four digits of its logarithm, so 5555 is 1 and 6055 is 10.

The leading digits give the magnitude, and a product is a sum. Stored models rely on all of this.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pglc.errors import PglcError

DIGITS, ONE, PER_DECADE = 4, 5555, 500
CODES = 10**DIGITS
METRICS = ("cycles", "energy", "area")
MOST_PROGRAM_TOKENS, MOST_NUMBERS = 1024, 64
# The first of a prompt's notes, unless its baselines rest on no guess.
ASSUMED, GUESSED, UNAIDED, FITTED = "assumed", "guessed", "unaided", "fitted"


class Token(NamedTuple):
    """A word, and the digits of the number that it names, if it names one that is not zero."""

    word: str
    digits: str = ""

    @property
    def logarithm(self) -> float:
        return (int(self.digits) - ONE) / PER_DECADE if self.digits else 0.0


def digits_of(value: float) -> str:
    """Of a positive value. Those beyond about 1e-11 and 7e8 get the nearest end."""
    return f"{min(max(round(PER_DECADE * log10(value)) + ONE, 0), CODES - 1):0{DIGITS}}"


def value_of(code: float) -> float:
    return float(10 ** ((code - ONE) / PER_DECADE))


def number(word: str, value: float) -> Token:
    return Token(word, digits_of(abs(value)) if value else "")


def input_numbers(name: str, value: ArrayLike) -> list[float]:
    """An array is read as its length, and the mean and the largest of its magnitudes."""
    try:
        array = np.abs(np.asarray(value, dtype=float))
    except (TypeError, ValueError, OverflowError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise PglcError(f"{name} must be a finite number, or an array of them")
    if not array.ndim:
        return [float(array)]
    return [array.size, float(array.mean()), float(array.max())] if array.size else [0, 0, 0]


def input_tokens(numbers: Iterable[float]) -> Iterator[Token]:
    return (number(f"input{at}", each) for at, each in enumerate(numbers))


@dataclass(frozen=True)
class Prompt:
    """`settings` are the hardware, the mapping and the inputs, and `notes` are worked out from them.

    The model writes each of METRICS as a multiple of its baseline. Nothing is written for one that is zero.
    """

    program: tuple[Token, ...]
    settings: tuple[Token, ...]
    notes: tuple[Token, ...]
    baselines: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.program) > MOST_PROGRAM_TOKENS:
            raise PglcError(
                f"the function's loop nest alone is {len(self.program)} tokens, "
                f"and the token model reads at most {MOST_PROGRAM_TOKENS}"
            )
        if len(self.settings) > MOST_NUMBERS:
            raise PglcError(
                f"the hardware, mapping and inputs are {len(self.settings)} numbers, "
                f"and the token model reads at most {MOST_NUMBERS}"
            )

    @property
    def question(self) -> tuple[Token, ...]:
        return self.settings + self.notes

    @property
    def basis(self) -> str | None:
        """What its baselines rest on, if that is a guess."""
        word = self.notes[0].word if self.notes else None
        return word if word in (ASSUMED, GUESSED, UNAIDED, FITTED) else None

    def record(self) -> list[Any]:
        parts = (self.program, self.settings, self.notes)
        return [*(" ".join(map("=".join, tokens)) for tokens in parts), self.baselines]

    @classmethod
    def from_record(cls, record: list[Any]) -> "Prompt":
        program, settings, notes = (
            tuple(Token(*each.rsplit("=", 1)) for each in text.split()) for text in record[:3]
        )
        return cls(program, settings, notes, tuple(record[3]))

"""Questions about a whole module that one pass over its text answers. A file with no loop needs no more."""

import re


def fingerprint(llvm: str) -> str:
    """The instructions, initial values and loops' places, which -g and -march keep."""
    instructions = re.findall(r"^  (?! )(.*?)(?:, align \d+| #\d+|, !.*)*$", llvm, re.MULTILINE)
    values = re.findall(r'^@[\w.]+ = .*?\b(?:global|constant) ([^"!\n]*), align', llvm, re.MULTILINE)
    places = dict(re.findall(r"^(!\d+) = .*DILocation\((line: \d+, column: \d+)", llvm, re.MULTILINE))
    starts = re.findall(r"^(!\d+) = distinct !\{\1, (!\d+)", llvm, re.MULTILINE)
    loops = [places[start] for _, start in starts if start in places]
    return re.sub(r"align \d+", "", "\n".join([*instructions, *values, *loops]))

"""The search of a graph that is given by a function."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node")


def reachable(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """The starts and all that they lead to, each once, breadth first."""
    seen = set(queue := list(dict.fromkeys(starts)))
    for node in queue:
        yield node
        queue += (new := [each for each in dict.fromkeys(following(node)) if each not in seen])
        seen.update(new)

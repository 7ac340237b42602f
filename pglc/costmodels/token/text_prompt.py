"""A prompt from preprocessed C or C++ alone, for hardware of which pglc has no model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pglc.costmodels.token.tokens import MOST_PROGRAM_TOKENS, UNAIDED, Prompt, Token, input_tokens, number
from pglc.errors import PglcError

_BASELINES = (1e5, 1e-6, 1.0)  # cycles, joules and mm2
_LEXEME = re.compile(
    r"""\#\s*pragma.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?\d(?:[eEpP][-+]|[\w.])*|\w+"""
    r"|\+\+|--|->|::|&&|\|\||<<=?|>>=?|[-+*/%&|^!<>=]=|\S"
)
_KEYWORDS = frozenset(
    """auto bool break case char class const continue default do double else enum float for goto if int long
    return short signed sizeof static struct switch template typedef union unsigned void volatile
    while""".split()
)
_LIBRARY = re.compile(
    r"u?int\d+_t|size_t|ap_u?(?:int|fixed)|(?:f?abs|sqrt|exp|log|pow|sin|cos|tanh|fmin|fmax)f?"
)
_LOOPS = ("for", "while")
_CLOSERS = {"(": ")", "{": "}", "[": "]"}


@dataclass(frozen=True)
class Text:
    """`names` has the word for each identifier, which goes by the order in which they appear."""

    tokens: tuple[Token, ...]
    names: Mapping[str, str]
    is_reduced: bool


def _is_name(lexeme: str) -> bool:
    return lexeme.isidentifier() and lexeme not in _KEYWORDS


def _after_group(lexemes: Sequence[str], start: int) -> int:
    depth = 0
    for at in range(start, len(lexemes)):
        depth += (lexemes[at] == lexemes[start]) - (lexemes[at] == _CLOSERS[lexemes[start]])
        if not depth:
            return at + 1
    return len(lexemes)


def _declarations(lexemes: Sequence[str]) -> Iterator[tuple[str | None, Sequence[str]]]:
    """Each one at the top level, with its name if it defines a function."""
    start = at = 0
    while at < len(lexemes):
        head, at = lexemes[start:at], at + 1
        if lexemes[at - 1] == "{" and head[:1] not in (["extern"], ["namespace"]):
            at = _after_group(lexemes, at - 1)
            if "(" in head[1:] and "=" not in head[: head.index("(")]:
                calls = (a for a, b in pairwise(head) if b == "(" and not a.startswith("__"))
                yield next(filter(_is_name, calls), None), lexemes[start:at]
                start = at
        elif lexemes[at - 1] in (";", "{", "}") or lexemes[at - 1].startswith("#"):
            if lexemes[at - 1] == ";" and "(" not in head:
                yield None, lexemes[start:at]
            start = at


def _reachable(lexemes: Sequence[str], function: str) -> list[str]:
    """The function, and then the functions and the declarations that it needs."""
    declarations = list(_declarations(lexemes))
    kept = [body for name, body in declarations if name == function]
    if not kept:
        names = ", ".join([name for name, _ in declarations if name][:40])
        raise PglcError(f"the source does not define {function}(); it has {names or 'no functions'}")
    owners: dict[str, list[Sequence[str]]] = {}
    for name, body in declarations:
        for each in [name] if name else filter(_is_name, body):
            owners.setdefault(each, []).append(body)
    seen = set(map(id, kept))
    for body in kept:  # which grows meanwhile
        for other in (other for each in body for other in owners.get(each, ()) if id(other) not in seen):
            seen.add(id(other))
            kept.append(other)
    return [each for body in kept for each in body]


def _loop_nest(lexemes: Sequence[str]) -> list[str]:
    """The loops' headers and the pragmas, with the braces that hold any."""
    kept, at = list[str](), 0
    while at < len(lexemes):
        end = (
            _after_group(lexemes, at + 1)
            if lexemes[at] in _LOOPS and lexemes[at + 1 : at + 2] == ["("]
            else 0
        )
        if lexemes[at] == "}" and kept[-1:] == ["{"]:
            kept.pop()
        elif end or lexemes[at][0] in "{}#":
            kept += lexemes[at : end or at + 1]
        at = end or at + 1
    return kept


def _literal(lexeme: str) -> float:
    if whole := re.fullmatch(r"(0[xX][\da-fA-F]+|0[bB][01]+)[uUlL]*", lexeme):
        return min(int(whole[1], 0), 1 << 64)
    decimal = re.match(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", lexeme)
    return min(float(decimal[0]), 1e30) if decimal else 0.0


def _tokens(lexemes: Sequence[str], names: dict[str, str], declared: frozenset[str]) -> Iterator[Token]:
    for each in lexemes:
        if each[0] == "#" and len(each) > 1:
            words = [word if word in declared else word.lower() for word in _LEXEME.findall(each[1:])]
            for word in words:
                is_plain = word.isidentifier() and word not in declared
                yield from [Token(word)] if is_plain else _tokens([word], names, declared)
        elif each[0] in "\"'":
            yield Token("literal")
        elif re.match(r"\.?\d", each):
            yield number("number", _literal(each))
        elif _is_name(each) and not _LIBRARY.fullmatch(each):
            yield Token(names.setdefault(each, f"name{len(names)}"))
        else:
            yield Token(each)


def read_text(preprocessed: str, function: str) -> Text:
    lexemes = _reachable(_LEXEME.findall(preprocessed), function)
    declared, names = frozenset(filter(_is_name, lexemes)), dict[str, str]()
    whole = tuple(_tokens(lexemes, names, declared))
    if len(whole) <= MOST_PROGRAM_TOKENS:
        return Text(whole, names, False)
    return Text((Token("reduced"), *_tokens(_loop_nest(lexemes), names, declared)), names, True)


def text_prompt(text: Text, settings: Mapping[str, float], inputs: Mapping[str, Sequence[float]]) -> Prompt:
    """`settings` are the hardware's and the mapping's."""
    named = [number(word, each) for name, word in text.names.items() for each in inputs.get(name, ())]
    others = input_tokens(each for name in sorted(inputs) if name not in text.names for each in inputs[name])
    own = (number("_".join(name.lower().split()), settings[name]) for name in sorted(settings))
    return Prompt(text.tokens, (*own, *named, *others), (Token(UNAIDED),), _BASELINES)

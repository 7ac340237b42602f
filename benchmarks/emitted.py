"""An LLVM module in a form that names, source positions and the order of definitions do not affect."""

import re
from collections import Counter, deque

_NAME = r'(?:[-\w.$]+|"[^"]*")'
_DEFINITION = re.compile(
    rf"^(?:define [^@\n]*(@{_NAME})(?s:.*?)\n\}}|declare [^@\n]*(@{_NAME}).*|([@!%]{_NAME}) = .*)",
    re.MULTILINE,
)
_TOKEN = re.compile(rf'^{_NAME}:|c?"[^"]*"| *;.*|[@%]{_NAME}|[!#]\d+', re.MULTILINE)
_POSITION = re.compile(
    r",? !dbg !\d+|^ +#dbg_.*\n|^!llvm\.dbg\.cu .*|(?<= = )(?:distinct )?!DI.*", re.MULTILINE
)
_IS_PRIVATE = re.compile(r"define (?:internal|private) |\S+ = (?:internal|private) ")
_OWN_PREFIX = re.compile(r"__pglc\.[0-9a-f]{16}")


def without_names(module: str) -> str:
    """Exported definitions come in the order of their names. Each is followed by what it is the first to use,
    which is named after it, so that a change in one function shows only there."""
    module = _OWN_PREFIX.sub("__pglc.", _POSITION.sub("", module))
    groups = dict(re.findall(r"^attributes (#\d+) = (.*)", module, re.MULTILINE))
    texts = {found[1] or found[2] or found[3]: found[0] for found in _DEFINITION.finditer(module)}
    is_exported = {
        name: not (_IS_PRIVATE.match(text) or re.match(r"!\d|%|@__pglc\.", name))
        for name, text in texts.items()
    }
    names = {name: name for name in texts if is_exported[name]}
    uses: Counter[str] = Counter()
    pending: deque[str] = deque()

    def renamed(name: str) -> str:
        values: dict[str, str] = {}

        def token(found: re.Match[str]) -> str:
            word = found[0]
            if word in texts and word not in names:
                owner = names[name][1:].partition("!")[0]
                uses[owner + word[0]] += 1
                names[word] = f"{word[0]}{owner}{'!' if word[0] == '!' else '/'}{uses[owner + word[0]]}"
                pending.append(word)
            if word in names:
                return names[word]
            if word.startswith('c"'):  # GPU kernels are strings, whose variables are numbered and then named
                return re.sub(r"\b(v\d+)_\w*", r"\1", word.replace(r"\0A", "\n"))
            if word[0] == "%" or word[-1] == ":":
                return values.setdefault(word.strip("%:"), f"%{len(values)}")
            return "" if word.lstrip()[0] == ";" else groups.get(word, word)

        return _TOKEN.sub(token, re.sub(r'\[\d+ x i8\] (?=c")', "", texts[name]))

    parts = re.findall(r"^(?:target|module asm) .*", module, re.MULTILINE)
    for name in sorted(texts, key=lambda name: (not is_exported[name], name)):
        if texts[name].startswith("declare ") and module.count(f"{name}(") == 1:
            continue  # nothing calls it
        if is_exported[name] or (name[0] == "@" and name not in names):
            names.setdefault(name, name)
            pending.append(name)
        while pending:
            parts.append(renamed(pending.popleft()))
    return "\n".join(parts) + "\n"

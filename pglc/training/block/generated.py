"""Random numerical loops, compiled for this machine. A system's own programs have few long vector loops."""

import random
import tempfile
from pathlib import Path

from pglc.costmodels.block.objects import read_object
from pglc.costmodels.block.splitting import split_blocks
from pglc.toolchain.clang import clang_command, run_tool
from pglc.training.block.screening import objection

LOOPS_PER_PROGRAM = 50
_MOST_INSTRUCTIONS = 400
_TYPES = {
    "float": 30,
    "double": 34,
    "int": 14,
    "unsigned": 6,
    "unsigned long": 7,
    "short": 3,
    "unsigned char": 6,
}
_REAL = ("float", "double")
_REAL_FORMS = {
    **{
        "({} + {})": 30,
        "({} * {})": 30,
        "({} - {})": 14,
        "({} / {})": 3,
        "__builtin_elementwise_sqrt((T){})": 2,
    },
    **{"__builtin_elementwise_abs((T){})": 2, "({} < {} ? {} : {})": 4, "LEAST({}, {})": 3, "(T)(int){}": 1},
}
_INTEGER_FORMS = {
    **{"({} + {})": 30, "({} * {})": 8, "({} - {})": 10, "({} ^ {})": 6, "({} & {})": 5, "({} | {})": 3},
    **{"({} >> 3)": 5, "({} << 5)": 3, "({} % 1009)": 2, "({} == {})": 3, "({} < {} ? {} : {})": 5},
    "LEAST({}, {})": 10,
}
_HEADER = "#define LEAST(x, y) ({ __auto_type p = x; __auto_type q = y; p < q ? p : q; })\n"


def _one_of(rng: random.Random, weights: dict[str, int]) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def _expression(rng: random.Random, type: str, leaves: list[str], size: int) -> str:
    if size <= 1:
        return rng.choice(leaves)
    form = _one_of(rng, _REAL_FORMS if type in _REAL else _INTEGER_FORMS)
    cuts = sorted(rng.randint(0, size - 1) for _ in range(form.count("{}") - 1))
    sizes = (end - start for start, end in zip([0, *cuts], [*cuts, size - 1], strict=True))
    return form.format(*(_expression(rng, type, leaves, each + (each < size - 1)) for each in sizes))


def _sweep(rng: random.Random, type: str) -> str:
    """A map, stencil, reduction or recurrence, of a random width."""
    odd = rng.choice(
        [[], [], [], [], ["a[2 * i]", "a[2 * i + 1]"], ["b[at[i]]"], ["(T)at[i]", "(T)i"], ["s0"]]
    )
    near = [f"{rng.choice('abcd')}[i + {rng.choice([0, 0, 0, 1, -1, 2, 64, 1000])}]" for _ in range(12)]
    leaves = [*near[: rng.randint(1, 12)], *odd, "k", "(T)3", "(T)m"]
    statements = []
    for at in range(rng.choice([1, 1, 1, 2, 3, 4])):
        targets = [
            f"x[i + {at * 4160}] =",
            f"x[i + {at * 4160}] +=",
            f"s{at} +=",
            f"if ({near[0]} > k) y[i] =",
        ]
        value = _expression(rng, type, leaves, round(2 ** rng.uniform(0, 4.3)))
        statements.append(f"{rng.choices(targets, [8, 4, 3, 1])[0]} {value};")
    lanes = "vectorize(disable)" if rng.random() < 0.25 else "vectorize(assume_safety)"
    copies = f"interleave_count({rng.choice([1, 1, 2, 4])}) unroll_count({rng.choice([1, 1, 1, 2, 4, 8])})"
    return (
        f"T s0 = k, s1 = k, s2 = k, s3 = k;\n#pragma clang loop {lanes} {copies}\n"
        f"for (long i = 0; i < n; i++) {{ {' '.join(statements)} }} *z = s0 + s1 + s2 + s3;"
    )


def _tile(rng: random.Random, type: str) -> str:
    """Rows of vectors that stay in registers, as in a matrix product or a convolution."""
    rows, columns = rng.choice([1, 1, 2, 3, 4, 4, 6, 8, 12]), rng.choice([1, 1, 2, 3, 4, 6, 8])
    rows = min(rows, 28 // columns)
    update = rng.choice(["s + u * v"] * 5 + ["s - u * v", "s + k * u * v", "s + (v - u) * (v - u)", "s + v"])
    scalar = rng.choice([f"a[i * {rows} + {{}}]", "a[i + {} * m]", "a[i + {} * 1040]"])
    vector = rng.choice([f"b + (i * {columns} + {{}}) * (sizeof(V) / sizeof(T))", "b + i + {} * 16"])
    cells = [(r, c) for r in range(rows) for c in range(columns)]
    steps = (
        f"{{ V s = s{r}_{c}, v = *(V *)({vector.format(c)}); T u = {scalar.format(r)};"
        f" s{r}_{c} = {update}; }}"
        for r, c in cells
    )
    return (
        f"typedef T V __attribute__((vector_size({rng.choice([16, 32, 64, 64, 64])}), aligned(1)));\n"
        + "".join(f"V s{r}_{c} = ((V *)x)[{at}];" for at, (r, c) in enumerate(cells))
        + f"\n#pragma clang loop unroll_count({rng.choice([1, 1, 2, 4])})\n"
        + f"for (long i = 0; i < n; i++) {{ {' '.join(steps)} }}"
        + "".join(f"((V *)x)[{at}] = s{r}_{c};" for at, (r, c) in enumerate(cells))
    )


def _function(rng: random.Random, number: int) -> str:
    is_tile = rng.random() < 0.15
    type = rng.choice(_REAL) if is_tile else _one_of(rng, _TYPES)
    arrays = ", ".join(f"T *restrict {each}" for each in "abcdxyz")
    fusing = f"#pragma clang fp contract({rng.choice(['on', 'on', 'off'])})"
    body = (_tile if is_tile else _sweep)(rng, type)
    return (
        f"#define T {type}\nvoid f{number}(long n, long m, T k, int *at, {arrays}) {{\n{fusing}\n{body}\n}}\n"
    )


def generated_loops(seed: int) -> list[bytes]:
    """The bodies of one program's loops that are single blocks, and safe to time."""
    rng = random.Random(seed)
    text = _HEADER + "#undef T\n".join(_function(rng, each) for each in range(LOOPS_PER_PROGRAM))
    flags = ["-O2", "-march=native", "-fno-math-errno", "-w", "-fPIC", "-c", "-x", "c", "-"]
    flags += [f"-mprefer-vector-width={rng.choice([256, 512, 512, 512])}", *["-mno-gather"] * (seed % 4 > 0)]
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        path = Path(scratch, "loops.o")
        run_tool(clang_command([*flags, "-o", str(path)]), text.encode())
        code = read_object(path.name, path.read_bytes())
    spans = (span for each in code.functions() for span in split_blocks(code.code_of(each)))
    loops = (each.code for each in spans if each.loops and len(each.instructions) <= _MOST_INSTRUCTIONS)
    return [each for each in dict.fromkeys(loops) if objection(each) is None]

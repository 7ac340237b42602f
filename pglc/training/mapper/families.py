"""The families of generated kernels. Each is one pattern of loops, and is held out whole in an evaluation."""

from collections.abc import Callable
from dataclasses import dataclass

from pglc.training.mapper.kernels import Draft, Draw, Generated

_Pattern = Callable[[Draw], Draft]


@dataclass(frozen=True)
class Family:
    """A family that `calls_library` is compiled with the flags that allow math functions on a GPU."""

    pattern: _Pattern
    opencl_share: float
    calls_library: bool

    def kernel(self, number: int, is_opencl: bool) -> Generated:
        name = f"{self.pattern.__name__}_{'cl' if is_opencl else 'c'}{number}"
        draw = Draw(name, is_opencl, self.calls_library)
        draft = self.pattern(draw)
        return Generated(name, draw.type, is_opencl, draft)


FAMILIES: dict[str, Family] = {}


def _family(opencl_share: float = 0.42, calls_library: bool = False) -> Callable[[_Pattern], None]:
    def register(pattern: _Pattern) -> None:
        FAMILIES[pattern.__name__] = Family(pattern, opencl_share, calls_library)

    return register


def _loop(index: str, limit: object, body: str) -> str:
    return f"for (int {index} = 0; {index} < {limit}; {index}++) {{ {body} }}"


def _matrix(draw: Draw, name: str, row: str, rows: str, column: str, columns: str) -> str:
    """An element of a matrix that is stored by rows or, less often, by columns."""
    by_rows = draw.random() < 0.7
    return f"{name}[{row} * {columns} + {column}]" if by_rows else f"{name}[{column} * {rows} + {row}]"


def _gathered(draw: Draw) -> str:
    """Takes `v` into `s`."""
    return draw.choice(("s += v;", "s += v;", "s += v * v;", "s = v > s ? v : s;"))


def _stored(draw: Draw, target: str) -> str:
    return draw.choice((f"{target} = s;", f"{target} += s;", f"{target} = s * {draw.number(draw.random())};"))


@_family()
def elementwise(draw: Draw) -> Draft:
    draw.maybe_integers()
    body = draw.chain(["a[i]", "b[i]"][: draw.randint(1, 2)], 1, 24) + " out[i] = v;"
    if draw.random() < 0.3:
        body += draw.chain(["v", "a[i]"], 1, 4, "w") + " spare[i] = w;"
    return Draft("n", body, {"n": draw.growing(1e4, 1e5)})


@_family(calls_library=True)
def special_functions(draw: Draw) -> Draft:
    body = draw.chain(["a[i]", "b[i]"][: draw.randint(1, 2)], 1, 12) + " out[i] = v;"
    return Draft("n", body, {"n": draw.growing(1e4, 1e5)})


@_family()
def iterated_map(draw: Draw) -> Draft:
    step = _loop("p", "k", draw.chain(["s", "y"], 1, 6) + " s = v;")
    sizes = {"n": draw.growing(100, 1e4), "k": draw.either(4, 400)}
    return Draft("n", f"T s = a[i], y = b[i]; {step} out[i] = s;", sizes)


@_family()
def polynomial(draw: Draw) -> Draft:
    draw.maybe_integers()
    step = draw.choice(("s = s * v + b[p];", "s = s * v + b[k - 1 - p];", "d = d * v + s; s = s * v + b[p];"))
    body = f"{draw.chain(['a[i]'], 1, 4)} T s = 0, d = 0; {_loop('p', 'k', step)} out[i] = s + d;"
    return Draft("n", body, {"n": draw.growing(300, 1e4), "k": draw.fixed(4, 2000)})


@_family()
def matrix_product(draw: Draw) -> Draft:
    draw.maybe_integers()
    x, y = _matrix(draw, "a", "i", "n", "p", "k"), _matrix(draw, "b", "p", "k", "j", "m")
    step = draw.choice((f"s += {x} * {y};", f"s += {x} * {y};", f"T w = {x} + {y}; s = w < s ? w : s;"))
    last = draw.chain(["s", "b[j]"], 1, 3) + " out[i * m + j] = v;"
    body = f"T s = 2; {_loop('p', 'k', step)} {draw.choice((last, last, _stored(draw, 'out[i * m + j]')))}"
    sizes = {"n": draw.growing(40, 300), "m": draw.growing(40, 300), "k": draw.either(16, 500)}
    return Draft("nm", body, sizes)


@_family()
def matrix_vector(draw: Draw) -> Draft:
    draw.maybe_integers()
    step = draw.chain([_matrix(draw, "a", "i", "n", "p", "k"), "b[p]"], 1, 8) + _gathered(draw)
    sizes = {"n": draw.growing(100, 2000), "k": draw.either(16, 1000)}
    return Draft("n", f"T s = 0; {_loop('p', 'k', step)} {_stored(draw, 'out[i]')}", sizes)


@_family()
def distances(draw: Draw) -> Draft:
    draw.maybe_integers(0.15)
    step = draw.chain(["a[i * k + p]", _matrix(draw, "b", "j", "m", "p", "k")], 1, 4) + _gathered(draw)
    body = f"T s = 0; {_loop('p', 'k', step)} {_stored(draw, 'out[i * m + j]')}"
    sizes = {"n": draw.growing(40, 400), "m": draw.growing(40, 400), "k": draw.fixed(3, 300)}
    return Draft("nm", body, sizes)


@_family()
def particles(draw: Draw) -> Draft:
    axes = range(draw.randint(1, 3))
    place = draw.choice((f"{len(axes)} * {{}} + {{}}", "{} + {} * n"))
    gaps = "".join(f"T d{at} = a[{place.format('p', at)}] - a[{place.format('i', at)}];" for at in axes)
    square = " + ".join([draw.number(0.01), *(f"d{at} * d{at}" for at in axes)])
    law = draw.choice((f"T v = b[p] / (r * {draw.function('sqrt')}(r));", draw.chain(["r", "b[p]"], 1, 5)))
    step = f"{gaps} T r = ({square}) * {draw.number(draw.uniform(0.1, 0.3))}; {law}"
    step += "".join(f"s{at} += v * d{at};" for at in axes)
    body = "".join(f"T s{at} = 0;" for at in axes) + _loop("p", "n", step)
    body += "".join(f"out[{len(axes)} * i + {at}] = s{at};" for at in axes)
    return Draft("n", body, {"n": draw.growing(100, 400)})


@_family()
def signal_filter(draw: Draw) -> Draft:
    draw.maybe_integers()
    sample = f"a[{draw.choice((1, 1, 2, 3))} * i + p]"
    step = draw.choice((f"s += {sample} * b[p];", draw.chain([sample, "b[p]"], 1, 4) + _gathered(draw)))
    sizes = {"n": draw.growing(300, 3e4), "k": draw.either(5, 800)}
    body = f"T s = 0; {_loop('p', 'k', step)} {_stored(draw, 'out[i]')}"
    return Draft("n", body, sizes)


@_family()
def image_filter(draw: Draw) -> Draft:
    draw.maybe_integers()
    pixel = "a[(i + p) * (m + k) + j + q]"
    other = draw.choice(("b[p * k + q]", "b[p * k + q]", "a[i * (m + k) + j]"))
    step = draw.choice((f"s += {pixel} * {other};", draw.chain([pixel, other], 1, 5) + _gathered(draw)))
    body = f"T s = 0; {_loop('p', 'k', _loop('q', 'k', step))} {_stored(draw, 'out[i * m + j]')}"
    sizes = {"n": draw.growing(40, 200), "m": draw.growing(40, 200), "k": draw.fixed(3, 31)}
    return Draft("nm", body, sizes)


def _taps(draw: Draw, name: str, dimensions: int, most: int) -> list[str]:
    """Neighbours in an array that has a margin of 2."""
    forms = ("i + {}", "(i + {}) * (m + 2) + j + {}", "((i + {}) * (m + 2) + j + {}) * (k + 2) + l + {}")
    shifts = [[number // 3**at % 3 for at in range(dimensions)] for number in range(3**dimensions)]
    chosen = draw.sample(shifts, draw.randint(2, min(most, len(shifts))))
    return [f"{name}[{forms[dimensions - 1].format(*each)}]" for each in chosen]


@_family()
def stencil(draw: Draw) -> Draft:
    draw.maybe_integers()
    dimensions = draw.choice((2, 2, 3))
    target = "out[i * m + j]" if dimensions == 2 else "out[(i * m + j) * k + l]"
    sizes = {name: draw.growing(30, 120) for name in "nmk"[:dimensions]}
    body = f"{draw.chain(_taps(draw, 'a', dimensions, 9), 2, 12)} {target} = v;"
    return Draft("nmk"[:dimensions], body, sizes)


@_family(opencl_share=0)
def time_steps(draw: Draw) -> Draft:
    dimensions = draw.randint(1, 2)
    centre = "i + 1" if dimensions == 1 else "(i + 1) * (m + 2) + j + 1"
    sweeps = []
    for source, target in (("out", "spare"), ("spare", "out")):
        step = f"{draw.chain(_taps(draw, source, dimensions, 5), 1, 5)} {target}[{centre}] = v;"
        sweeps.append(_loop("i", "n", step if dimensions == 1 else _loop("j", "m", step)))
    sides = {"n": draw.growing(3e3, 1e5)}
    if dimensions == 2:
        sides = {"n": draw.growing(50, 300), "m": draw.growing(50, 300)}
    sizes = {**sides, "k": draw.fixed(2, 100)}
    return Draft("", _loop("t", "k", "".join(sweeps)), sizes)


@_family()
def convergence(draw: Draw) -> Draft:
    """About as many iterations as the models assume of a loop that they cannot count."""
    shrink = f"e *= {draw.number(draw.uniform(0.5, 0.75))} + v * {draw.number(0.1)};"
    step = f"{draw.chain(['s', 'y'], 1, 8)} s = v; {shrink}"
    body = f"T s = a[i], y = b[i], e = s; while (e > {draw.number(0.001)}) {{ {step} }} out[i] = s;"
    return Draft("n", body, {"n": draw.growing(1e3, 1e4)})


@_family()
def sparse_rows(draw: Draw) -> Draft:
    draw.maybe_integers()
    entry = draw.choice(("i * k + p", "p * n + i"))
    inputs = [f"b[index[{entry}]]", draw.choice((f"a[{entry}]", "a[i]"))]
    step = draw.chain(inputs, 1, 8) + _gathered(draw)
    sizes = {"n": draw.growing(500, 1e4), "k": draw.fixed(2, 60)}
    return Draft("n", f"T s = 0; {_loop('p', 'k', step)} {_stored(draw, 'out[i]')}", sizes)


@_family(opencl_share=0)
def reduction(draw: Draw) -> Draft:
    draw.maybe_integers(0.6)
    count = f"c += v > {draw.number(0.4)};"
    ending = count if draw.is_real else draw.choice((count, _gathered(draw)))
    result = "c" if ending == count else "s"
    if draw.random() < 0.5:
        loops = _loop("i", "n", draw.chain(["a[i]", "b[i]"], 1, 16) + ending)
        sizes = {"n": draw.growing(1e4, 1e5)}
    else:
        loops = _loop("i", "n", _loop("j", "m", draw.chain(["a[i]", "b[j]"], 1, 6) + ending))
        sizes = {"n": draw.growing(200, 3000), "m": draw.either(30, 1000)}
    return Draft("", f"T s = 0; long c = 0; {loops} out[0] = {result};", sizes)


@_family(opencl_share=0)
def histogram(draw: Draw) -> Draft:
    draw.maybe_integers(1)
    count = f"out[v & {(1 << draw.randint(4, 12)) - 1}] += {draw.choice(('1', 'a[i]'))};"
    if draw.random() < 0.5:
        body, sizes = draw.chain(["a[i]", "b[i]"], 1, 12) + count, {"n": draw.growing(1e4, 1e5)}
    else:
        body = _loop("j", "m", draw.chain(["a[i]", "b[j]"], 1, 6) + count)
        sizes = {"n": draw.growing(200, 3000), "m": draw.either(30, 1000)}
    return Draft("n", body, sizes)


@_family()
def rearrangement(draw: Draw) -> Draft:
    draw.maybe_integers()
    places = ("j * n + i", "(n - 1 - i) * m + m - 1 - j", "(i * m + j) * 2", "i * m + j", "i", "j")
    inputs = [f"a[{draw.choice(places[:3])}]", f"b[{draw.choice(places)}]"][: draw.randint(1, 2)]
    sizes = {"n": draw.growing(60, 600), "m": draw.growing(60, 600)}
    return Draft("nm", draw.chain(inputs, 1, 6) + " out[i * m + j] = v;", sizes)


@_family()
def hash_rounds(draw: Draw) -> Draft:
    draw.maybe_integers(1)
    step = draw.chain(["s", "y", draw.choice(("p", "b[p]"))], 2, 8) + " y ^= s; s = v;"
    sizes = {"n": draw.growing(300, 1e4), "k": draw.fixed(4, 300)}
    body = f"T s = a[i], y = i; {_loop('p', 'k', step)} out[i] = s;"
    return Draft("n", body, sizes)


@_family(calls_library=True)
def monte_carlo(draw: Draw) -> Draft:
    draw.may_call_library = draw.random() < 0.5
    advance = draw.choice(("r = r * 1664525u + 1013904223u;", "r ^= r << 13; r ^= r >> 17; r ^= r << 5;"))
    step = f"{advance} T u = (T)(int)(r >> 8) / 16777216; {draw.chain(['u', 'a[i]'], 1, 5)} {_gathered(draw)}"
    body = f"unsigned r = 2 * i + 1; T s = 0; {_loop('p', 'k', step)} {_stored(draw, 'out[i]')}"
    return Draft("n", body, {"n": draw.growing(50, 5000), "k": draw.either(4, 300)})


@_family()
def nearest_centre(draw: Draw) -> Draft:
    step = draw.chain(["a[i * k + p]", "b[q * k + p]"], 1, 3) + " s += v * v;"
    search = _loop("q", "m", f"T s = 0; {_loop('p', 'k', step)} if (s < least) least = s, best = q;")
    body = f"T least = 1e9f; int best = 0; {search} out[i] = best;{draw.choice(('', ' spare[i] = least;'))}"
    sizes = {"n": draw.growing(200, 5000), "m": draw.either(4, 200), "k": draw.fixed(2, 48)}
    return Draft("n", body, sizes)


@_family()
def triangle(draw: Draw) -> Draft:
    draw.maybe_integers()
    is_matrix = draw.random() < 0.4
    step = draw.chain(["a[i * n + p]" if is_matrix else "a[i - p]", "b[p]"], 1, 6) + _gathered(draw)
    body = f"T s = 0; {_loop('p', 'i', step)} {_stored(draw, 'out[i]')}"
    return Draft("n", body, {"n": draw.growing(200, 800)})


@_family()
def small_matrices(draw: Draw) -> Draft:
    side = draw.randint(5, 12)
    right = draw.choice((f"b[p * {side} + q]", f"b[(i * {side} + p) * {side} + q]"))
    step = draw.chain([f"a[(i * {side} + r) * {side} + p]", right], 1, 3) + " s += v;"
    entry = f"T s = 0; {_loop('p', 'k', step)} {_stored(draw, f'out[(i * {side} + r) * {side} + q]')}"
    sizes = {"n": draw.growing(100, 1000), "m": draw.fixed(side, side), "k": draw.fixed(side, side)}
    return Draft("n", _loop("r", "m", _loop("q", "m", entry)), sizes)


@_family(calls_library=True)
def spectrum(draw: Draw) -> Draft:
    wave = draw.function(draw.choice(("sin", "cos", "exp")))
    draw.may_call_library = draw.random() < 0.3
    step = draw.chain(["a[i]", "b[p]"], 1, 3) + f" s += b[p] * {wave}(v);"
    if draw.random() < 0.4:
        step += f" d += b[p] * {draw.function('cos')}(v * {draw.number(3)});"
    sizes = {"n": draw.growing(20, 2000), "k": draw.either(4, 300)}
    return Draft("n", f"T s = 0, d = 0; {_loop('p', 'k', step)} out[i] = s * s + d;", sizes)


@_family(calls_library=True)
def row_normalisation(draw: Draw) -> Draft:
    draw.may_call_library = draw.random() < 0.5
    first = _loop("p", "k", draw.chain(["a[i * k + p]"], 1, 4) + _gathered(draw))
    second = _loop("p", "k", draw.chain(["a[i * k + p]", "b[p]"], 1, 4) + " out[i * k + p] = v / s;")
    sizes = {"n": draw.growing(50, 2000), "k": draw.either(16, 500)}
    return Draft("n", f"T s = 1; {first} {second}", sizes)


@_family()
def row_recurrence(draw: Draw) -> Draft:
    draw.maybe_integers()
    sample = _matrix(draw, "a", "i", "n", "p", "k")
    step = f"{draw.chain(['s', sample], 1, 10)} s = v; out{sample[1:]} = s;"
    sizes = {"n": draw.growing(50, 2000), "k": draw.either(16, 1000)}
    return Draft("n", f"T s = b[i]; {_loop('p', 'k', step)}", sizes)


@_family()
def branching(draw: Draw) -> Draft:
    """Each point does one of two unlike pieces of work, as its data decide."""
    draw.maybe_integers()
    test = f"a[i] > {draw.number(draw.uniform(0.55, 0.85))}" if draw.is_real else "a[i] & 4"
    long = _loop("p", "k", draw.chain(["s", "b[p]"], 1, 5) + " s = v;")
    body = f"T s = a[i]; if ({test}) {{ {long} }} else {{ {draw.chain(['s'], 1, 6)} s = v; }} out[i] = s;"
    return Draft("n", body, {"n": draw.growing(500, 1e4), "k": draw.fixed(3, 200)})


@_family(opencl_share=0)
def repeated_product(draw: Draw) -> Draft:
    sweeps = []
    for source, target in (("out", "spare"), ("spare", "out")):
        step = draw.chain([_matrix(draw, "a", "i", "n", "p", "n"), f"{source}[p]"], 1, 3) + " s += v;"
        sweeps.append(_loop("i", "n", f"T s = 0; {_loop('p', 'n', step)} {target}[i] = s / n;"))
    sizes = {"n": draw.growing(100, 400), "k": draw.fixed(2, 60)}
    return Draft("", _loop("t", "k", "".join(sweeps)), sizes)


@_family()
def outer_table(draw: Draw) -> Draft:
    draw.maybe_integers()
    sizes = {"n": draw.growing(60, 600), "m": draw.growing(60, 600)}
    return Draft("nm", draw.chain(["a[i]", "b[j]"], 2, 30) + " out[i * m + j] = v;", sizes)


@_family(opencl_share=1)
def local_tiles(draw: Draw) -> Draft:
    draw.maybe_integers()
    barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
    fetch = "left[y][x] = a[(i * k + p) * 16 + x]; right[y][x] = b[(p * 16 + y) * m + j];"
    step = draw.chain(["left[y][q]", "right[q][x]"], 1, 4) + _gathered(draw)
    body = "local T left[16][16], right[16][16]; int x = get_local_id(0), y = get_local_id(1); T s = 0;"
    body += _loop("p", "k", f"{fetch} {barrier} {_loop('q', 16, step)} {barrier}") + _stored(
        draw, "out[i * m + j]"
    )
    sizes = {"n": draw.growing(40, 300), "m": draw.growing(40, 300), "k": draw.either(2, 12)}
    return Draft("nm", body, sizes, uses_groups=True)


@_family(opencl_share=1)
def short_vectors(draw: Draw) -> Draft:
    lanes, vector = range(width := draw.choice((2, 4, 4, 8))), f"{draw.type}{width}"
    own, other = (
        f"({vector})({', '.join(f'{name}[{width} * {at} + {lane}]' for lane in lanes)})"
        for name, at in ("ai", "bp")
    )
    step = f"T y = {other}; {draw.chain([draw.choice('xs'), 'y'], 1, 5)} s = (s + v) / 2;"
    body = f"T x = {own}, s = x; {_loop('p', 'k', step)}".replace("T ", f"{vector} ")
    body += "".join(f"out[{width} * i + {lane}] = s.s{lane};" for lane in lanes)
    return Draft("n", body, {"n": draw.growing(100, 5000), "k": draw.fixed(2, 300)})

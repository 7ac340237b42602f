"""Loops that SIMD lanes take in special ways: libm calls, searches, butterflies, trellises and knapsacks."""

from tests.generator.loops import loop
from tests.generator.model import NARROW, REALS, UNSIGNED, WHOLES, Index, Limit


def _buffer(k, name, element, count):
    """It ends or starts at an unreadable page, as the harness sees fit."""
    contents = "REALS, 1" if element.kind == "real" else "SMALL, 31"
    k.line(f"{element.name} *{name} = array(sizeof({element.name}), {count}, {contents});")


def math_calls(k):
    """Arguments from tiny to huge, some outside the domain, and some in lanes that skip the call."""
    real = k.pick(REALS)
    source, target = k.array(1, real), k.output(1, real)
    k.being_written.remove(target)
    with loop(k, k.size()) as i:
        for _ in range(k.pick([1, 2])):
            x = f"{source.at(i)} * {real.literal(k.pick([1e-30, 0.01, 1, 1, 9, 100, 800, 1e7]))}"
            name = k.pick(["exp", "log", "sin", "cos", "pow", "tanh"])
            arguments = k.pick([f"{x}, {source.at(i)} * 40", f"3, {x}", f"{x}, 7"]) if name == "pow" else x
            k.line(k.pick(["", "", f"if ({source.at(i)} > 0)", f"if ({i} % 5 == 1)"]))
            k.line(f"{target.at(i)} += {real.function(name)}({arguments});")


def scans(k):
    """Each search has a sentinel or a bound at the very end of its array."""
    element, size = k.pick([*NARROW, *WHOLES, *REALS]), k.size()
    step, counter = k.pick([1, 1, 1, 2, 3]), k.pick(["int", "long", "unsigned", "size_t", "short"])
    k.line(f"int n = MIN(MAX({size.signed}, 1), 3000);")
    _buffer(k, "v", element, f"(n - 1) * {step} + 1")
    here, total = f"v[j * {step}]", k.result(UNSIGNED, "0")
    k.line(f"{element.name} *last = &v[(n - 1) * {step}]; v[0] = *last = 100;")
    going = k.pick([f"{here} < 100", f"{here} != 100 && {here} != 17", f"({here} < 30 || {here} == 31)"])
    with k.block("for (int from = 0; from < n; from += 1 + from / 3)", trips=Limit((), 20)):
        k.line(f"{counter} j = from;")
        forms = [
            f"while ({going}) j{k.pick(['++', '--'])};",
            f"for (; j {k.pick(['<', '!='])} n; j++) if ({here} == 29) break;",
            f"for (; j > 0; j--) if ({here} * 2 > 60) break;",
            f"while (j <= n - 1 && {here} + 40 >= v[(j - from) * {step}]) j++;",
            f"{{ {element.name} *p = &{here}; while (p < last && *p != 30) p++; j = p - v; }}",
        ]
        k.line(k.pick(forms))
        k.line(f"{total} = {total} * 31 + j;")


def sieves(k):
    """Few items pass a test. In a near miss, those that do change what later ones are tested on."""
    element, fields = k.pick([*NARROW, *WHOLES, *REALS]), k.pick([1, 1, 2, 3, 5])
    k.line(f"int n = MIN(MAX({k.size().signed}, 1), 700), count = 0;")
    _buffer(k, "v", element, f"n * {fields}")
    _buffer(k, "kept", element, "n + 1")
    total, real = k.result(UNSIGNED, "0"), k.result(REALS[0], "0")
    here, last = f"v[j * {fields}]", f"v[j * {fields} + {fields - 1}]"
    k.line(f"{element.name} bar = v[0];")
    tests = [
        f"{here} > bar",
        f"{here} > kept[0] && {last} < v[i * {fields}]",
        f"j != i && ({here} - v[i * {fields}]) * ({last} - v[i * {fields}]) * 50 < bar * bar",
        f"j > i && sqrt({here} - 0.25 * bar) < 0.6 * bar",
    ]
    acts = [f"kept[1 + count++ % n] = {last};", f"{real} = {real} / 2 + j;", f"{total} = {total} * 31 + j;"]
    misses = [
        f"bar = {here};",
        f"kept[0] = {here};",
        f"v[(j + 5) % n * {fields}] = bar;",
        f"v[i * {fields}] = {last};",
    ]
    acts = [
        acts[0],
        k.pick(acts[1:]),
        k.pick(misses) if k.near_miss() else "",
        k.pick(["", "", "if (j % 61 == 60) break;"]),
    ]
    counter = k.pick(["int", "long", "unsigned", "short"])
    with k.block("for (int i = 0; i < n; i += 1 + i / 2)", trips=Limit((), 16)):
        k.line(f"for ({counter} j = {k.pick(['0', 'i'])}; j < n; j++)")
        k.line(f"if ({k.pick(tests)}) {{ {' '.join(acts)} }}")
    k.line(f"{total} += count;")


def butterflies(k):
    """The stages of a transform. A near miss has blocks that overlap, or that do not divide the whole."""
    real, fields = k.pick(REALS), k.pick([1, 2, 2, 3])
    k.line(f"int n = 1 << MAX({k.size().signed}, 0) % 10;")
    _buffer(k, "v", real, f"2 * n * {fields}")
    _buffer(k, "w", real, "n")
    step = k.pick(["half", "2 * half + 1"]) if k.near_miss() else "2 * half"
    cosine = real.function("cos")
    first, twiddle, after = k.pick(
        [
            ("", "w[j * (n / 2 / half)]", ""),
            ("", f"{cosine}(({real.name})j / half)", ""),
            (
                f"{real.name} c = 1, s = 0;",
                "c",
                f"{real.name} u = c * w[0] - s / 2; s = s * w[0] + c / 2; c = u;",
            ),
        ]
    )
    parts = list(range(fields - k.odd() * (fields > 1)))
    work = [f"{real.name} t{f} = v[(i + half) * {fields} + {parts[-1 - f]}] * {twiddle};" for f in parts]
    k.rng.shuffle(parts)
    work += [f"v[(i + half) * {fields} + {f}] = v[i * {fields} + {f}] / 2 - t{f};" for f in parts]
    work += [f"v[i * {fields} + {f}] += t{f};" for f in parts]
    work, blocks = " ".join(work), f"for (int b = 0; b < n; b += {step})"
    twiddles = "for (int j = 0; j < half; j++)"
    nests = [
        f"{blocks} {{ {first} {twiddles} {{ int i = b + j; {work} {after} }} }}",
        f"{blocks} {{ {first} for (int i = b; i < b + half; i++) {{ int j = i - b; {work} {after} }} }}",
        f"{first} {twiddles} {{ for (int i = j; i < n; i += {step}) {{ {work} }} {after} }}",
    ]
    with k.block("for (int half = 1; half < n; half *= 2)"):
        k.line(k.pick(nests))


def trellis(k):
    """Each state takes the better of two before it."""
    element, states = k.pick([*WHOLES, *NARROW[2:]]), k.pick([16, 64, 128])
    soft, first = k.array(1, NARROW[0]), k.pick([0, 0, 0, 1, 4])
    _buffer(k, "old", element, states)
    _buffer(k, "new", element, states)
    _buffer(k, "choice", NARROW[0], states)
    a, b = k.pick(
        [
            ("s / 2", f"s / 2 + {states // 2}"),
            (f"2 * s % {states}", f"(2 * s + 1) % {states}"),
            ("s >> 2", "s"),
        ]
    )
    with loop(k, k.size(300)) as step:
        with k.block(f"for (int s = {first}; s < {states}; s++)", counter=Index("s", Limit((), states))):
            k.line(f"int x = (old[{a}] & 1023) + ({soft.at(step)} ^ s), y = (old[{b}] & 1023) + s;")
            sets = k.pick(["=", "=", "=", "^="])
            k.line(f"if (x < y) new[s] = x, choice[s] {sets} 1; else new[s] = y, choice[s] = 2;")
        k.line(f"for (int s = 0; s < {states}; s++) old[s] = new[s];")


def knapsack(k):
    """One row, updated in place from either end. Small weights make neighbours depend on each other."""
    element = k.pick([*WHOLES, *REALS, NARROW[0]])
    k.line(f"int most = MAX({k.size().signed}, 0);")
    _buffer(k, "best", element, "most + 1")
    with k.block("for (int weight = 0; weight < 90; weight += 1 + weight / 4)"):
        k.line(k.pick(["for (int c = most; c >= weight; c--)", "for (int c = weight; c <= most; c++)"]))
        updates = [
            "if (best[c - weight] / 2 + weight > best[c]) best[c] = best[c - weight] / 2 + weight;",
            "best[c] = best[c] / 2 + best[c - weight] / 3 + 9;",
            "if (best[c - weight] > 9) best[c] = weight;",
        ]
        k.line(k.pick(updates))


def checkerboard(k):
    """One colour of a periodic grid, whose sides may be odd."""
    real = k.pick(REALS)
    k.line(f"int h = MIN(MAX({k.size().signed}, 1), 130), w = MIN(MAX({k.size().signed}, 1), 130);")
    _buffer(k, "u", real, "h * w")
    up = k.pick(["(i + h - 1) % h", "(i ? i - 1 : h - 1)", "((i - 1) & (h - 1))"])
    right = k.pick(["(j + 1) % w", "(j == w - 1 ? 0 : j + 1)", "((j + 1) & (w - 1))"])
    inner = k.pick(
        ["for (int j = (i + c) & 1; j < w; j += 2)", "for (int j = 0; j < w; j++) if ((i + j) % 2 == c)"]
    )
    k.line(f"for (int c = 0; c < 2; c++) for (int i = 0; i < h; i++) {inner}")
    k.line(f"u[i * w + j] = u[{up} * w + j] / 3 + u[i * w + {right}] / 2 + 1;")


def indexed_rows(k):
    """Each row takes terms at columns from an index array. In a near miss some lie in the row before."""
    real = k.pick(REALS)
    k.line(f"int rows = MIN(MAX({k.size().signed}, 0), 200), w = 32 + rows % 7;")
    _buffer(k, "sums", real, "(rows + 1) * w")
    _buffer(k, "column", WHOLES[0], 50)
    k.line("" if k.near_miss() else "for (int j = 0; j < 50; j++) column[j] = abs(column[j]);")
    k.line("for (int i = 1; i <= rows; i++) for (int j = 0; j < 50; j++)")
    k.line(f"sums[i * w + column[j]{k.pick(['', ' % w'])}] += {real.function('sqrt')}(i + j);")


def steady_branch(k):
    """One side of a test on a size is parallel. In a near miss, the loop changes what is tested."""
    real, size = k.pick(REALS), k.size()
    k.line(f"int n = MAX({size.signed}, 0), mode = n % 3;")
    _buffer(k, "v", real, "n + 2")
    sides = [f"v[i] = {real.function('sin')}(v[i{at}]) + 1;" for at in ("", k.pick([" - 1", " + 1", " / 2"]))]
    k.rng.shuffle(sides)
    with k.block("for (int i = 1; i <= n; i++)"):
        k.line(f"if ({k.pick(['mode', 'mode == 1', 'n > 40'])}) {sides[0]} else {sides[1]}")
        k.line("mode ^= v[i] > 1.9;" if k.near_miss() else "")


LANE_NESTS = [
    math_calls,
    scans,
    sieves,
    butterflies,
    trellis,
    knapsack,
    checkerboard,
    indexed_rows,
    steady_branch,
]

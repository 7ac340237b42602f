"""Loops whose results depend on more than their values: errno, types, stacks, folding and the FPU's state."""

from tests.generator.loops import loop
from tests.generator.model import DOUBLE, FLOAT, INT, REALS, UNSIGNED, Limit
from tests.generator.statements import store

_APART = "static __attribute__((noinline)) "
_SCALARS = {"int8_t": 1, "short": 2, "int": 4, "float": 4, "long": 8, "double": 8}
_TO_WHOLE_REAL = ["round", "rint", "nearbyint", "trunc", "floor", "ceil"]


def _data(k, element, index):
    return k.array(1, element).at(index)


def _output(k, element, index):
    """No later statement reads it, since its values have no bound."""
    array = k.output(1, element)
    k.being_written.remove(array)
    return array.at(index)


def errno_in_loop(k):
    """Reads or clears errno between calls that set it."""
    bad, name = k.result(INT, 0), k.fresh("error", file_scope=True)
    error = k.pick(["errno", "errno", f"*{name}", f"{name}()"])
    if error[0] == "*":
        k.line(f"int *{name} = &errno;")
    elif error != "errno":
        k.definitions.append(f"{k.pick(['static ', _APART])}int {name}(void) {{ return errno; }}")
    with loop(k, k.size()) as i:
        x, y = _data(k, DOUBLE, i), _output(k, DOUBLE, i)
        before = k.chance(0.5)
        k.line("errno = 0;" * before)
        k.line(f"{y} = {k.pick(['log({})', 'acos({} * 2)', 'exp({} * 900)', 'pow({}, 1.5)']).format(x)};")
        k.line(
            f"if ({error}{k.pick(['', ' == EDOM'])}) {{ {bad}++; {y} = 0; {'errno = 0;' * (not before)} }}"
        )


def in_place_conversion(k):
    """Allocated memory changes its type, in the direction that reads each element before overwriting it."""
    source, target = k.rng.sample(sorted(_SCALARS), 2)
    count, name = f"({k.size().signed} * 8)", k.fresh("convert", file_scope=True)
    widens = _SCALARS[target] > _SCALARS[source]
    header = "long i = n - 1; i >= 0; i--" if widens else "long i = 0; i < n; i++"
    value = k.pick(["sqrt(s[i]) * 9", "lrint(s[i] * 0.7)", "exp(s[i] / 32.0)"])
    k.definitions.append(
        f"{k.pick(['', _APART])}void {name}({target} *d, const {source} *s, long n) "
        f"{{ for ({header}) d[i] = {value}; }}"
    )
    k.line(f"void *memory = array(8, {count}, BITS, 0);")
    k.line(f"for (volatile int i = 0; i < {count}; i++) (({source} *)memory)[i] = i % 101;")
    k.line(f"keep_whole(0); {name}(memory, memory, {count}); keep_whole(0);")


def small_temporaries(k):
    """Each iteration has a few short arrays, and the thread has little stack to spare."""
    k.stack_bytes = max(k.stack_bytes, 1)
    real, names = k.pick(REALS), [k.fresh("t") for _ in range(k.pick([1, 2, 3]))]
    k.line(f"int d = {k.size(12).signed} + 1;")
    with loop(k, k.size()) as i:
        previous, on_heap = f"sin({_data(k, real, i)} + e)", k.chance(0.4)
        for name in names:
            k.line(f"{real.name} " + (f"*{name} = malloc(d * sizeof *{name});" if on_heap else f"{name}[d];"))
            k.line(f"for (int e = 0; e < d; e++) {name}[e] = {previous} / 2;")
            previous = f"{name}[d - 1 - e]"
        k.line(f"{_output(k, real, i)} = {names[-1]}[{i} % d];")
        k.line(" ".join(f"free({name});" for name in names if on_heap))


def large_frame(k):
    """A callee needs more stack than a new thread has by default, and the caller has it."""
    size_bytes, name = k.pick([1 << 20, 9 << 20, 17 << 20]), k.fresh("deep", file_scope=True)
    k.stack_bytes = max(k.stack_bytes, size_bytes)
    k.definitions.append(
        f"{_APART}double {name}(double x, unsigned at) {{ double path[{size_bytes // 8}]; at %= 7; "
        "for (unsigned t = 0; t < 7; t++) path[t * at] = x = sin(x + t); return path[at] + path[0]; }"
    )
    with loop(k, k.size()) as i:
        k.line(f"{_output(k, DOUBLE, i)} = {name}({_data(k, DOUBLE, i)}, {i});")


def folded_constants(k):
    """Operands that clang finds to be constant only after inlining, unrolling or forwarding stores."""
    name, count = k.fresh("w", file_scope=True), k.pick([1, 2, 3])
    form, choices = k.pick(
        [
            ("pow({w}, {x})", [2, 8, 10, 0.5, 0.25, 3]),
            ("pow(fabs({x}) + 1, {w})", [2, -1, 0.5, 3, 1]),
            ("{w} * 0.37", [0.1, 0.7, 0.3]),
            ("cos({w}) * {x}", [0.3, 1.1, 2.9]),
        ]
    )
    values = [str(k.pick(choices)) for _ in range(count)]
    home = k.pick(["global", "local", "table", "argument"])
    if home == "table":
        k.definitions.append(f"static const double {name}[] = {{ {', '.join(values)} }};")
    elif home != "argument":
        (k.definitions.append if home == "global" else k.line)(f"double {name}[{count}];")
        k.line(" ".join(f"{name}[{at}] = {value};" for at, value in enumerate(values)))
    else:
        k.definitions.append(
            f"static void {name}(double *y, const double *x, int n, double w) "
            f"{{ for (int i = 0; i < n; i++) y[i] += {form.format(w='w', x='x[i]')}; }}"
        )
        size = k.size()
        x, y = k.array(1, DOUBLE, "flat"), k.array(1, DOUBLE, "flat")
        x.extents[:] = y.extents[:] = [Limit((size,))]
        y.written = True
        k.line(" ".join(f"{name}({y.name}, {x.name}, {size}, {value});" for value in values))
        return
    with loop(k, k.size()) as i:
        x = _data(k, DOUBLE, i)
        k.line(f"double s = {x};")
        k.line(f"for (int e = 0; e < {count}; e++) s += {form.format(w=f'{name}[e]', x=x)};")
        k.line(f"{_output(k, DOUBLE, i)} = {k.pick(['s', 'sin(s)'])};")


def rounding(k):
    """Rounding functions and conversions, on ties among other values, in any rounding mode."""
    k.rounding_mode = k.pick(["FE_TONEAREST", "FE_DOWNWARD", "FE_DOWNWARD", "FE_UPWARD", "FE_TOWARDZERO"])
    real = k.pick(REALS)
    with loop(k, k.size()) as i:
        x = f"({k.array(1, real, contents='TIED_REALS').at(i)} * 2 + {i.signed} % 9)"
        forms = [f"{real.function(name)}({x})" for name in ["round", "lrint", "lround", *_TO_WHOLE_REAL]]
        forms += [
            f"(float)({x} / 3)",
            f"(uint64_t)fabs({x})",
            f"({real.name})((uint64_t){i} << 40 | {i} % 3)",
        ]
        k.line(f"{_output(k, real, i)} = {k.pick(forms)};")


def avoided_exception(k):
    """The loop steps around each operation that would raise a floating-point flag."""
    real, size = k.pick(REALS), k.size()
    points = k.array(1, real)
    with loop(k, size) as i:
        k.line(f"{real.name} s = 0;")
        with loop(k, size, **k.pick([{}, {}, {"start": i + 1}, {"stop": i}])) as j:
            gap = f"({points.at(i)} - {points.at(j)})"
            forms = [
                f"if ({gap} != 0) s += 1 / {gap};",
                f"if ({i.signed} != {j.signed}) s += ({real.name})1 / ({i.signed} - {j.signed});",
                f"if ({gap} > 0) s += {real.function('sqrt')}({gap});",
                f"s += 1 / ({real.function('fabs')}({points.at(i)}) + ({i.signed} < {size.signed}));",
            ]
            k.line(k.pick(forms))
        k.line(f"{_output(k, real, i)} = s;")


def conversion_out_of_range(k):
    """C leaves the result open, so it goes through a function that the sanitizers do not check."""
    real, name = k.pick(REALS), k.fresh("whole", file_scope=True)
    k.definitions.append(f"UNCHECKED static int {name}({real.name} x) {{ return x; }}")
    with loop(k, k.size()) as i:
        k.line(f"{_output(k, INT, i)} = {name}({_data(k, real, i)} * {real.literal(k.pick([4e9, 1e30]))});")


def special_values(k):
    """NaNs of both signs and infinities meet. The checksum tells a NaN from a number, and no more."""
    real = k.pick([DOUBLE, FLOAT])
    left, right = (k.array(2, real, contents="SPECIAL_REALS") for _ in range(2))
    with loop(k, k.size()) as i:
        k.line(f"{real.name} s = 0;")
        with loop(k, k.size(12)) as j:
            a, b = left.at(j, i), right.at(j, i)
            k.line(k.pick([f"s += {a} * {b};", f"s -= {a} / {b};", f"s = {a} < {b} ? s + {a} : {b} - s;"]))
        k.line(f"{_output(k, real, i)} = s;")


def interrupted(k):
    """A handler leaves the loop by siglongjmp. Nothing may be written afterwards."""
    name = k.fresh("endless", file_scope=True)
    k.definitions.append(
        f"{_APART}void {name}(double *y, int n, int m) {{ for (int i = 0; i < n; i++) {{ double s = 1; "
        f"for (int j = 0; j < m; j++) s += {k.pick(['sin(i + j)', 'log(i + j + 1)'])}; y[i] = s; }} }}"
    )
    k.line(f"keep_whole(written_after_time_out({name}));")


def alone_afterwards(k):
    """Some system calls need a process with one thread."""
    with loop(k, k.size()):
        store(k)
    k.line("keep_whole(is_alone());")


def needless_work(k):
    """Inner loops that are far apart or very unequal from one lane to the next, or that are a formula."""
    element, width = k.pick([UNSIGNED, UNSIGNED, *REALS]), k.parameter(INT, k.pick([1, 3, 9]))
    with loop(k, k.size(90)) as counter:
        i = counter.signed
        first = k.pick(["0", i, f"{i} * 5000", f"{i} % 3 * 90000", f"{i} * {k.parameter(INT, 7000)}"])
        length = k.pick([width, f"({i} % 37 == 2 ? 60 * {width} : {i} % 2)", f"{i} % 7 * {width}"])
        forms = ["j - {}", "j * 7u % 13 + {}", "j ^ {}"] if element == UNSIGNED else ["1 / (j + {} + 0.5f)"]
        term, table = k.pick(forms).format(i), k.array(1, element, "flat")
        table.extents[:] = [Limit((), 16)]
        k.line(f"{element.name} s = 1; int last = -1, j = {first}, end = j + {length};")
        forms = [
            f"for (; j < end; j++) s += {term};",
            f"for (; j < end; j++) s += {term}, last = j;",
            f"if ({i} % 11 == 3) for (j = 0; j < 9 * {width}; j++) s += {term}; else last = 7;",
            f"while (j < end && s != 77) s = s / 2 + {table.name}[(j + 5 * {i}) % 16u], last = j++;",
        ]
        k.line(k.pick(forms))
        k.line(f"{_output(k, element, counter)} = s + last;")


HAZARDS = [errno_in_loop, in_place_conversion, small_temporaries, folded_constants, rounding] * 3
HAZARDS += [large_frame, avoided_exception, conversion_out_of_range, special_values]
HAZARDS += [interrupted, alone_afterwards, needless_work, needless_work]

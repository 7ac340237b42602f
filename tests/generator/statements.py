"""Statements for the body of any loop. Each writes itself into the kernel's current scope."""

from tests.generator.expressions import combine, condition, constant, convert, expression, storable, within
from tests.generator.loops import inner_loop, loop, short_loop
from tests.generator.model import (
    DOUBLE,
    INT,
    LONG,
    MOST_TERM,
    REALS,
    SMALL,
    TOTAL,
    UNSIGNED,
    WHOLES,
    Index,
    Limit,
    Value,
)
from tests.generator.subscripts import bucket, indirect, read, some_counters, varied

_MOST_ROW_ENTRIES = 9


def total_bound(element):
    """The bound on something that is added to again and again."""
    return TOTAL if element.kind == "signed" and not element.is_narrow else element.bound


def term(k, value, element):
    """`value`, made fit to be added to a total at every step."""
    return within(k, convert(k, value, element.promoted), 1 if element.kind == "real" else MOST_TERM)


def add_to(k, total, addend):
    k.line(
        k.pick([f"{total} += {addend};"] * 3 + [f"{total} = {total} + {addend};", f"{total} -= {addend};"])
    )


def declare(k, value):
    name = k.fresh("v")
    k.line(f"{value.type.name} {name} = {value};")
    k.temporaries.append(Value(name, value.type, value.bound))
    return k.temporaries[-1]


def assign(k, array, indices, value):
    k.line(
        f"{array.at(*indices, member=k.rng.randrange(4))} = {storable(k, value, array.type, array.bound)};"
    )


def own_indices(k):
    """Subscripts that usually give each iteration an element of its own."""
    indices = list(k.counters[-3:])
    if k.near_miss():
        return [varied(k, counter) for counter in some_counters(k)]
    if k.odd():
        k.rng.shuffle(indices)
        position = k.rng.randrange(len(indices))
        index = indices[position]
        scatter = k.chance(0.3) and k.uses("scatter")
        indices[position] = (
            indirect(k, index, unique=True) if scatter else k.pick([index + 1, index * 2, index])
        )
    return indices


def store(k, value=None):
    indices = own_indices(k)
    array = k.output(len(indices))
    array.fit(indices)
    result = expression(k, array.type, k.pick([1, 2, 2, 3] if value is None else [0, 1]))
    if value:
        value = convert(k, value, result.type)
        result = value if k.chance(0.4) else combine(k, value, k.pick("+*"), result)
    if k.chance(0.25):
        result = combine(k, array.at(*indices), k.pick("+-*"), result)
    assign(k, array, indices, result)
    if k.chance(0.1):
        with k.block(f"if ({condition(k)})"):
            assign(k, array, indices, expression(k, array.type, 1))


def temporary(k):
    value = declare(k, expression(k, k.element_type()))
    if k.chance(0.3):
        k.line(f"if ({condition(k)}) {value} = {within(k, expression(k, value.type, 1), value.bound)};")
    store(k, value)


def branch(k):
    if k.odd():
        k.uses("switch")
        with k.block(f"switch ({expression(k, UNSIGNED, 0)} % 4)"):
            for label in ("case 0:", "case 2:", "default:"):
                with k.block(label, k.pick(["} break;", "} break;", "}"])):
                    store(k)
        return
    with k.block(f"if ({condition(k)})"):
        statement(k)
    if k.chance(0.5):
        with k.block("else"):
            store(k)


def nested_loop(k):
    k.uses("imperfect nest")
    with inner_loop(k):
        body(k)


def _fold(k, total):
    """Updates a scalar as a reduction does."""
    element = total.type
    value = expression(k, element, k.pick([0, 1, 1, 2]))
    form = k.pick(["sum", "sum", "sum", "extreme", "extreme", "other"])
    k.uses(f"{form} reduction")
    if form == "sum":
        guard = f"if ({condition(k)}) " if k.chance(0.2) else ""
        k.line(f"{guard}{total} += {term(k, value, element)};")
        return
    value, order = declare(k, within(k, value, 10**6)), k.pick(["<", ">", "<=", ">="])
    if form == "extreme":
        forms = [f"if ({value} {order} {total}) {total} = {value};"]
        forms.append(f"{total} = {total} {order} {value} ? {total} : {value};")
        if element.kind == "real":
            forms.append(
                f"{total} = {element.function('fmax')}({total}, {element.function('fabs')}({value}));"
            )
    elif element.kind == "real":
        forms = [f"{total} = {total} / 2 + {value};", f"{total} *= 1 + {value} / 4096;"]
    else:
        forms = [f"{total} {operator}= {value};" for operator in "^|&"]
        forms += [f"{total} *= {value} | 1;", f"{total} = {total} * 31 + {value};"] * (
            element.kind == "modular"
        )
    k.line(k.pick(forms))


def _readable_total(k, total):
    return Value(total.text, total.type, 8 if total.type.kind == "real" else total_bound(total.type))


def inner_reduction(k):
    element = k.element_type().promoted
    totals = [Value(k.fresh("s"), element) for _ in range(k.pick([1, 1, 1, 2, 3]))]
    k.line(f"{element.name} {', '.join(f'{t} = {k.pick([0, 0, constant(k, element)])}' for t in totals)};")
    with inner_loop(k):
        if k.chance(0.3):
            declare(k, expression(k, element))
        for total in totals:
            _fold(k, total)
    for total in totals:
        store(k, _readable_total(k, total))


def reduction(k):
    element = k.pick([*WHOLES, k.type.promoted, k.type.promoted])
    total = k.result(element, constant(k, element))
    _fold(k, total)
    if k.near_miss():
        store(k, _readable_total(k, total))


def _track_best(k, best, where):
    value, order = declare(k, expression(k, best.type, k.pick([0, 0, 1]))), k.pick(["<", ">", "<=", ">="])
    k.line(f"if ({value} {order} {best}) {{ {best} = {value}; {where} = {k.counters[-1]}; }}")


def argmin(k):
    element = k.element_type().promoted
    if len(k.counters) > 2 or k.chance(0.5):
        _track_best(k, k.result(element, 0), k.result(k.pick([INT, LONG]), -1))
        return
    best, where = Value(k.fresh("best"), element), Value(k.fresh("where"), INT, 2**20)
    k.line(f"{element.name} {best} = {constant(k, element)}; int {where} = -1;")
    with inner_loop(k):
        _track_best(k, best, where)
    store(k, where)


def argmin_by_position(k):
    values, where, size = k.array(2), Value(k.fresh("where"), INT, 2**20), k.size()
    k.line(f"int {where} = 0;")
    with loop(k, size, k.pick([0, 1])) as position:
        row = k.counters[0]
        pair = [values.at(row, position), values.at(row, Index(where.text, position.limit))]
        k.rng.shuffle(pair)
        k.line(f"if ({pair[0]} {k.pick(['<', '>', '<=', '>='])} {pair[1]}) {where} = {position};")
    store(k, where)


def last_value(k):
    value = expression(k, k.element_type())
    last = k.result(value.type, 0, value.bound)
    if k.near_miss():
        store(k, last)
    k.line(f"{f'if ({condition(k)}) ' if k.chance(0.5) else ''}{last} = {value};")


def array_total(k):
    indices = some_counters(k)
    element = k.element_type()
    array = k.output(len(indices), element, bound=total_bound(element))
    k.being_written.remove(array)
    add_to(k, array.at(*indices), term(k, expression(k, element), element))


def histogram(k):
    element = k.pick([*WHOLES, k.type])
    indices = [bucket(k, k.counters[-1])]
    if len(k.counters) > 1 and k.chance(0.3):
        indices.insert(0, k.counters[0])
    array = k.output(len(indices), element, bound=total_bound(element))
    k.being_written.remove(array)
    cell = array.at(*indices)
    if k.near_miss():
        k.line(f"if ({cell} < 20) {cell}++;")
    elif k.chance(0.5):
        k.line(f"{cell}++;")
    else:
        add_to(k, cell, term(k, expression(k, element, 1), element))
    if k.near_miss():
        store(k, cell)


def while_loop(k):
    count, most = Value(k.fresh("count"), INT, 40), k.pick([5, 20, 40])
    state = declare(k, within(k, expression(k, k.pick([UNSIGNED, *REALS]), 1), 1))
    if state.type.kind == "real":
        start = declare(k, state)
        test, step = f"{state} * {state} < 4", f"{state} = {state} * {state} + {start};"
    else:
        test, step = f"{state} % 16 != 1", f"{state} = {state} & 1 ? 3 * {state} + 1 : {state} / 2;"
    k.line(f"int {count} = 0;")
    header, inside, footer = k.pick(
        [
            (f"while ({test} && {count} < {most})", f"{step} {count}++;", "}"),
            (f"for (; {count} < {most}; {count}++)", f"if (!({test})) break; {step}", "}"),
            (f"for (; {count} < {most} && {test}; {count}++)", f"if ({count} == 2) continue; {step}", "}"),
            ("do", step, f"}} while (++{count} < {most} && {test});"),
        ]
    )
    with k.block(header, footer, trips=Limit((), most)):
        k.line(inside)
    store(k, k.pick([count, count, Value(state.text, state.type, 5)]))


def sparse_row(k):
    row = k.counters[-1]
    offsets = k.array(1, k.pick([INT, INT, LONG]), "flat", contents="OFFSETS", fill_bound=_MOST_ROW_ENTRIES)
    entry = Index(k.fresh("e"), ((row + 1) * _MOST_ROW_ENTRIES).limit + -1)
    element = k.type.promoted
    total, column = Value(k.fresh("s"), element), indirect(k, entry)
    k.line(f"{element.name} {total} = 0;")
    header = f"for (int {entry} = {offsets.at(row)}; {entry} < {offsets.at(row + 1)}; {entry}++)"
    with k.block(header, trips=Limit((), _MOST_ROW_ENTRIES)):
        vector = k.array(1, k.type)
        product = combine(k, k.array(1, k.type).at(entry), "*", vector.at(column))
        k.line(f"{total} += {term(k, product, element)};")
    if k.near_miss():
        vector.written = True
        assign(k, vector, [row], _readable_total(k, total))
    store(k, _readable_total(k, total))


def scratch(k):
    """An array that each iteration fills and then reads. A near miss leaves stale entries in it."""
    stale = k.near_miss()
    array = k.output(1, layout=None if stale or k.chance(0.5) else "local")
    k.being_written.remove(array)
    size, count = k.size() if k.chance(0.6) else None, k.pick([3, 4, 9])
    if array.layout == "local":
        declaration = f"{array.type.name} {array.name}[{array.mark(0)}];"
        (k.line if k.chance(0.6) else k.prologue.append)(declaration)
    with loop(k, size, complete=True) if size else short_loop(k, count) as index:
        if stale:
            k.line(f"if ({condition(k)})")
        assign(k, array, [index], expression(k, array.type))
    total = Value(k.fresh("s"), array.type.promoted)
    k.line(f"{total.type.name} {total} = 0;")
    with loop(k, size) if size else short_loop(k, count) as index:
        mirrored = Index(f"({size.signed if size else count} - 1 - {index.signed})", index.limit)
        product = combine(k, array.at(k.pick([index, mirrored])), "*", expression(k, array.type, 0))
        k.line(f"{total} += {term(k, product, total.type)};")
    store(k, _readable_total(k, total))


def cursor(k):
    """`*out++` or `out[count++]`, always or only at times, into an array with room for every step."""
    trips = k.trips or [Limit((), 1)]
    array, name, width = k.output(len(trips) + 1, layout="flat"), k.fresh("out"), k.pick([1, 1, 2, 3])
    k.being_written.remove(array)
    array.extents[:] = [*trips, Limit((), width)]
    by_pointer = k.chance(0.5)
    k.prologue.append(f"{array.type.name} *{name} = {array.name};" if by_pointer else f"int {name} = 0;")
    k.keep(f"{name} - {array.name}" if by_pointer else name)
    with k.block(f"if ({condition(k)})" if k.chance(0.3) else ""):
        for _ in range(width):
            value = storable(k, expression(k, array.type, 1), array.type, array.bound)
            k.line(f"*{name}++ = {value};" if by_pointer else f"{array.name}[{name}++] = {value};")


def math_error(k):
    """Calls that set errno to different codes, on a few iterations."""
    for _ in range(k.pick([1, 2])):
        x, edge = convert(k, read(k), DOUBLE), k.pick([0.5, 0.9, 0.99])
        call = k.pick(
            [
                f"sqrt({x} + {edge})",
                f"log({x} + {edge})",
                f"exp({x} * {710 / edge:.0f})",
                f"acos({x} / {edge})",
            ]
        )
        result = declare(k, Value(call, DOUBLE))
        k.line(f"if (!({result} < 2 && {result} > -2)) {result} = 0;")
        store(k, result)


def row_helper(k):
    """A helper with a loop of its own, which is given a row and answers through a pointer."""
    row, size, element = k.counters[-1], k.size(), k.type.promoted
    matrix, name = (
        k.array(2, k.type, k.pick(["flat", "static", "padded"])),
        k.fresh("helper", file_scope=True),
    )
    first = matrix.at(row, Index("0", Limit((size,))))
    x = Value("row[i]", element, matrix.bound)
    counts_calls = k.near_miss()
    k.definitions.append(
        f"static void {name}(const {k.type.name} *row, int n, {element.name} *out) {{ "
        f"{'static unsigned calls; *out = calls++ % 5;' if counts_calls else '*out = 0;'} "
        f"for (int i = 0; i < n; i++) *out += {term(k, combine(k, x, '*', x), element)}; }}"
    )
    total = Value(k.fresh("s"), element)
    k.line(f"{element.name} {total};")
    with k.block("", trips=Limit((size,))):
        k.line(f"{name}(&{first}, {size}, &{total});")
    store(k, _readable_total(k, total))


def guarded_read(k):
    """A neighbour that exists only where the condition holds."""
    index = k.counters[-1]
    if not index.size:
        store(k)
        return
    array, reach = k.array(1), k.pick([1, 1, 5])
    test, sign = k.pick([(f"{index} >= {reach}", "-"), (f"{index} + {reach} < {index.size}", "+")])
    value = array.at(Index(f"({index} {sign} {reach})", Limit((index.size,))))
    store(k, Value(f"({test} ? {value} : 0)", value.type, value.bound))


def early_exit(k):
    k.line(f"if ({convert(k, read(k), INT)} % {SMALL} == 13 && {condition(k)}) goto done;")
    store(k)


_WITH_LOOPS = (
    [nested_loop] * 4 + [inner_reduction] * 5 + [scratch, scratch, sparse_row, sparse_row, row_helper]
)
_WITH_LOOPS += [argmin_by_position]
_STRAIGHT = [store] * 8 + [temporary, branch, reduction, while_loop, histogram, argmin, array_total] * 2
_STRAIGHT += [last_value, cursor, math_error, guarded_read]


def statement(k):
    options = _STRAIGHT + (_WITH_LOOPS if len(k.counters) < 3 - k.is_light else [])
    chosen = early_exit if k.chance(0.1) and k.near_miss() else k.pick(options)
    if len(k.nests[-1]) > (5 if k.is_light else 30):
        chosen = store
    k.uses(chosen.__name__.replace("_", " "))
    chosen(k)


def body(k):
    for _ in range(1 if k.is_light else k.pick([1, 1, 1, 2, 2, 3])):
        statement(k)

"""Whole loop nests: random ones, and random members of the families that the compiler treats specially."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import reduce

from tests.generator.expressions import combine, condition, constant, convert, expression, storable, within
from tests.generator.hazards import HAZARDS, needless_work
from tests.generator.lanes import LANE_NESTS
from tests.generator.loops import inner_loop, loop, loops, short_loop
from tests.generator.model import INT, LONG, REALS, UNSIGNED, Index, Limit, Value
from tests.generator.ordered import compaction, pairs, residuals
from tests.generator.searches import matches, searches
from tests.generator.statements import add_to, assign, body, declare, statement, store, term, total_bound
from tests.generator.subscripts import bordered, varied

_MOST_TIME_STEPS = 40
_MOST_TAPS = 7


def _sum(k, values):
    return reduce(lambda left, right: combine(k, left, k.pick("+++-"), right), values)


def random_nest(k):
    with ExitStack() as stack:
        for _ in range(k.pick([1, 1, 1, 2] if k.is_light else [1, 1, 2, 2, 2, 3])):
            stack.enter_context(inner_loop(k))
        body(k)


def loop_sequence(k):
    """Loops over the same range that pass arrays along, and so may or may not be fused."""
    sizes = [k.size() for _ in range(k.pick([1, 2]))]
    with loop(k, k.size(_MOST_TIME_STEPS), repeats=True) if k.chance(0.3) else nullcontext():
        for _ in range(k.pick([2, 2, 3])):
            with loops(k, sizes, k.pick([0, 0, 1])):
                k.pick([store, store, statement])(k)
            k.finish_loop()


def _product(k, element, free, summed):
    """Operands that share the summed counters and split the free ones between them."""
    factors = []
    for own in (free[:-1], free[-1:], *[[]] * k.chance(0.1)):
        indices = [*own, *summed]
        if len(free) > 2 and own == free[-1:] and k.chance(0.5):
            indices.insert(0, free[0])
        if k.chance(0.5):
            k.rng.shuffle(indices)
        indices = [varied(k, index) for index in indices]
        twins = [a for a, shape in factors if shape == [index.limit for index in indices]]
        array = twins[0] if twins and k.chance(0.5) else k.array(len(indices), element)
        factors.append((array, [index.limit for index in indices]))
        yield array.at(*indices)


def _contraction_term(k, element, free, summed):
    left, *others = _product(k, element, free, summed)
    if k.chance(0.15):
        difference = declare(k, combine(k, left, "-", others[0]))
        left, others = difference, [difference]
    elif k.chance(0.25):
        scale = constant(k, left.type)
        left = combine(k, k.parameter(left.type, scale.text, scale.bound), "*", left)
    return reduce(lambda a, b: combine(k, a, "*", b), others, left)


def _scalar_contraction(k, element, free_sizes, summed_sizes):
    with ExitStack() as stack:
        free = []
        for size in free_sizes:
            triangular = free and free[-1].size == size and k.chance(0.4)
            ends = {k.pick(["start", "stop"]): free[-1] + k.pick([0, 1])} if triangular else {}
            free.append(stack.enter_context(loop(k, size, **ends)))
        wide = k.pick(REALS) if element.kind == "real" and k.odd() else element.promoted
        total = Value(k.fresh("s"), wide, 8 if wide.kind == "real" else total_bound(wide))
        k.line(f"{wide.name} {total} = {0 if k.chance(0.7) else term(k, expression(k, wide, 0), wide)};")
        with loops(k, summed_sizes) as summed:
            add_to(k, total, term(k, _contraction_term(k, element, free, summed), wide))
        store(k, total)
        if k.odd():
            statement(k)


def contraction(k):
    element = k.element_type()
    free_sizes = [k.size() for _ in range(k.pick([1, 2, 2, 2, 2, 3]))]
    summed_sizes = [k.size() for _ in range(k.pick([1, 1, 1, 1, 2]))]
    if k.chance(0.45):
        _scalar_contraction(k, element, free_sizes, summed_sizes)
        return
    result = k.output(len(free_sizes), element.promoted, bound=total_bound(element.promoted))
    sizes = free_sizes + summed_sizes
    order = k.rng.sample(range(len(sizes)), len(sizes)) if k.chance(0.7) else list(range(len(sizes)))
    shared = order[: k.rng.randint(0, min(order.index(p) for p in range(len(free_sizes), len(sizes))))]

    def sweep(outer, positions, write):
        positions = [position for position in positions if position not in outer]
        with loops(k, [sizes[position] for position in positions]) as inner:
            counters = outer | dict(zip(positions, inner, strict=True))
            ordered = [counters[position] for position in sorted(counters)]
            write(ordered[: len(free_sizes)], ordered[len(free_sizes) :])

    def initialise(free, _):
        scales = element.kind == "real" and k.chance(0.4)
        k.line(f"{result.at(*free)} {f'*= {constant(k, element)}' if scales else '= 0'};")

    def accumulate(free, summed):
        addend = _contraction_term(k, element, free, summed)
        if k.near_miss():
            addend = combine(k, addend, "*", result.at(*free[:-1], summed[0]))
        with k.block(f"if ({condition(k)})") if k.chance(0.08) else nullcontext():
            add_to(k, result.at(*free), term(k, addend, result.type))

    def finish(free, _):
        k.temporaries.append(result.at(*free))
        value = combine(k, k.temporaries[-1], "+", expression(k, result.type, 1))
        k.temporaries.pop()
        k.line(f"{result.at(*free)} = {within(k, value, 1000)};")

    with loops(k, [sizes[position] for position in shared]) as counters:
        outer = dict(zip(shared, counters, strict=True))
        if k.chance(0.6):
            sweep(outer, range(len(free_sizes)), initialise)
        sweep(outer, order, accumulate)
        if k.chance(0.3):
            sweep(outer, range(len(free_sizes)), finish)


def convolution(k):
    element, rank, taps = k.element_type(), k.pick([1, 2, 2]), k.pick([2, 3, 3, 5])
    border, stride = k.pick(["valid", "valid", "clamped", "skipped"]), k.pick([1, 1, 1, 2])
    has_channels = k.chance(0.35)
    tap_size = k.size(_MOST_TAPS) if k.chance(0.4) else None
    total = Value(
        k.fresh("s"), element.promoted, 4 if element.kind == "real" else total_bound(element.promoted)
    )
    with loops(k, [k.size() for _ in range(rank + has_channels)]) as outer:
        k.line(f"{total.type.name} {total} = 0;")
        with ExitStack() as stack:
            channel = [stack.enter_context(loop(k, k.size()))] if has_channels else []
            window = [
                stack.enter_context(loop(k, tap_size) if tap_size else short_loop(k, taps))
                for _ in range(rank)
            ]
            places = []
            for centre, tap in zip(outer[has_channels:], window, strict=True):
                offset = f"({tap.signed} - {taps // 2})"
                if border == "valid":
                    places.append((centre * stride if stride > 1 else centre) + tap)
                elif border == "clamped":
                    places.append(bordered(k, centre, offset))
                else:
                    name = k.fresh("x")
                    k.line(f"int {name} = {centre.signed} + {offset};")
                    size = centre.size.signed
                    tests = [f"{name} >= 0 && {name} < {size}", f"(unsigned){name} < (unsigned){size}"]
                    stack.enter_context(k.block(f"if ({k.pick(tests)})"))
                    places.append(Index(name, centre.limit))
            weight_indices = [*outer[:has_channels], *channel, *window]
            weight = k.array(len(weight_indices), element).at(*weight_indices)
            pixel = k.array(len(channel) + rank, element).at(*channel, *places)
            add_to(k, total, term(k, combine(k, weight, "*", pixel), total.type))
        store(k, total)


def _relax(k, source, target, sizes, reach):
    """One sweep that sets each point from its neighbours."""
    clamps = k.chance(0.2)
    with loops(k, sizes, 0 if clamps else reach) as point:
        neighbours = []
        for _ in range(k.rng.randint(2, 3 + 2 * len(sizes))):
            axis, diagonal = k.rng.randrange(len(sizes)), k.chance(0.25)
            offsets = [
                k.rng.randint(-reach, reach) if diagonal or d == axis else 0 for d in range(len(sizes))
            ]
            moves = zip(point, offsets, strict=True)
            value = source.at(*[bordered(k, c, d) if clamps and d else c + d for c, d in moves])
            neighbours.append(combine(k, constant(k, value.type), "*", value) if k.chance(0.2) else value)
        if k.chance(0.25):
            neighbours.append(expression(k, source.type, 1))
        red_black = source is target and k.chance(0.3) and k.uses("parity")
        parity = f"if (({' + '.join(map(str, point))}) % 2 == {k.pick([0, 1])})"
        with k.block(parity) if red_black else nullcontext():
            assign(k, target, point, _sum(k, neighbours))
        if k.odd():
            statement(k)


def stencil(k):
    element, reach = k.element_type(), k.pick([1, 1, 1, 2])
    sizes = [k.size() for _ in range(k.pick([1, 2, 2, 2, 3]))]
    form = k.uses(
        k.pick(["two sweeps", "copy back", "swapped buffers", "swapped buffers", "in place", "in place"])
    )
    layout = "flat" if form == "swapped buffers" else None
    first, second = (k.output(len(sizes), element, layout=layout) for _ in range(2))
    first.extents[:] = [Limit((size,)) for size in sizes]
    second.extents = first.extents
    if form == "swapped buffers":
        k.being_written.clear()  # reading them by their own names would break `restrict`
        k.line(f"{element.name} *now = {first.name}, *next = {second.name};")
        first, second = _alias(first, "now"), _alias(second, "next")
    once = form == "in place" and k.chance(0.4)
    with nullcontext() if once else loop(k, k.size(_MOST_TIME_STEPS), repeats=True):
        _relax(k, first, first if form == "in place" else second, sizes, reach)
        if form == "two sweeps":
            _relax(k, second, first, sizes, reach)
        elif form == "copy back":
            with loops(k, sizes, k.pick([0, reach])) as point:
                assign(k, first, point, second.at(*point))
        elif form == "swapped buffers":
            guard = "if (now[0] > next[0]) " if k.near_miss() else ""
            if guard:
                first.fit([Index("0", Limit((), 1))] * len(sizes))
            k.line(f"{guard}{{ {element.name} *old = now; now = next; next = old; }}")
    if form == "swapped buffers":
        with loops(k, sizes) as point:
            store(k, first.at(*point))


def _alias(array, pointer):
    """The same array, reached through a local pointer."""
    return replace(array, name=pointer, owner=array.name)


def dynamic_programme(k):
    element = k.pick([INT, INT, LONG, k.type.promoted])
    table, form = (
        k.output(2, element, bound=total_bound(element)),
        k.pick(["grid", "grid", "row", "interval"]),
    )
    k.being_written.remove(table)
    extreme = k.pick(["MIN", "MAX"])

    def best_of(cells):
        costs = [term(k, expression(k, element, 1), element) for _ in cells]
        options = [k.fresh("v") for _ in cells]
        for option, cell, cost in zip(options, cells, costs, strict=True):
            k.line(f"{element.name} {option} = {cell} + {cost};")
        return reduce(lambda a, b: f"{extreme}({a}, {b})", options)

    if form == "interval":
        size = k.size()
        row = Index(k.fresh("i"), Limit((size,)))
        header = f"for (int {row} = {size.signed} - 1; {row} >= 0; {row}--)"
        with (
            k.block(header, counter=row, trips=row.limit),
            loop(k, size, start=row + 1) as column,
            loop(k, size, start=row, stop=column) as split,
        ):
            cell = table.at(row, column)
            parts = f"{table.at(row, split)} / 2 + {table.at(split + 1, column)} / 2"
            k.line(f"{cell} = {extreme}({cell}, {parts} + 1);")
        return
    with loop(k, k.size(), 1) as row, loop(k, k.size(), 1, k.pick([0, 1])) as column:
        cells = [table.at(row + -1, column), table.at(row + -1, column + -1)]
        if form == "grid":
            cells.append(table.at(row, column + -1))
        if form == "row" or k.near_miss():
            cells.append(table.at(row + -1, k.pick([column + 1, varied(k, column)])))
        k.rng.shuffle(cells)
        k.line(f"{table.at(row, column)} = {best_of(cells[: k.pick([2, 3, 3, 4])])};")


def factorisation(k):
    """LU, Cholesky, triangular solves and shortest paths, with their subscripts sometimes disturbed."""
    element, size = k.pick(REALS), k.size()
    matrix, form = k.output(2, element), k.pick(["right-looking", "left-looking", "solve", "paths"])
    fabs, small = element.function("fabs"), element.literal(1 / 64)

    def at(row, column):
        return matrix.at(column, row) if k.near_miss() else matrix.at(row, column)

    def divide(cell, pivot):
        k.line(f"{cell} /= 1 + {fabs}({at(pivot, pivot)});")

    with loop(k, size) as p:
        if k.chance(0.3):  # the loops inside become regions, and share the pivot's address with this line
            k.line(f"keep_whole({at(p, p)} > 0);")
        if form == "right-looking":
            with loop(k, size, start=p + 1) as i:
                divide(at(i, p), p)
                with loop(k, size, start=p + 1, **({"stop": i + 1} if k.chance(0.3) else {})) as j:
                    k.line(f"{at(i, j)} -= {small} * {at(i, p)} * {at(p, j)};")
        elif form == "left-looking":
            symmetric = k.chance(0.4)
            for is_lower in [True] if symmetric else [True, False]:
                with loop(k, size, **{"stop" if is_lower else "start": p}) as j:
                    with loop(k, size, stop=j if is_lower else p) as i:
                        k.line(f"{at(p, j)} -= {at(p, i)} * {at(j, i) if symmetric else at(i, j)} * {small};")
                    if is_lower:
                        divide(at(p, j), j)
        elif form == "solve":
            solution = k.output(2, element)
            with loop(k, k.size()) as column:
                with loop(k, size, stop=p) as j:
                    k.line(f"{solution.at(p, column)} -= {small} * {at(p, j)} * {solution.at(j, column)};")
                divide(solution.at(p, column), p)
        else:
            with loops(k, [size, size]) as (i, j):
                through = declare(k, Value(f"{fabs}({at(i, p)}) + {fabs}({at(p, j)})", element))
                cell = matrix.at(i, j)
                k.line(
                    k.pick(
                        [f"if ({through} < {cell}) {cell} = {through};", f"{cell} = MIN({cell}, {through});"]
                    )
                )


def pointer_walk(k):
    size, width = k.size(), k.pick([1, 1, 1, 2, 3])
    source, target = k.array(2, layout="flat"), k.output(2, layout="flat")
    k.being_written.remove(target)
    with loop(k, k.size()) if k.chance(0.4) else nullcontext(Index("0", Limit((), 1))) as row:
        start = Index("0", Limit((size,) * width))
        k.line(f"const {source.type.name} *in = &{source.at(row, start)}, *end = in + {width} * {size};")
        k.line(f"{target.type.name} *out = &{target.at(row, Index('0', Limit((size,))))};")
        form = k.pick(["<", "!=", "count", "backwards"])
        if form == "count":
            header = f"for (size_t left = {size}; left--; in += {width})"
        elif form == "backwards":
            header = f"while (end != in && (end -= {width}))"
        else:
            header = f"for (; in {form} end; in += {width})"
        with k.block(header, trips=Limit((size,))):
            for offset in range(width):
                declare(
                    k,
                    Value(
                        f"{'end' if form == 'backwards' else 'in'}[{offset}]",
                        source.type.promoted,
                        source.bound,
                    ),
                )
            k.line(f"*out++ = {storable(k, expression(k, target.type), target.type, target.bound)};")
        if not k.counters:
            k.line(f"keep_whole(out - {target.name});")


def recurrences(k):
    """Neighbouring loops that must each run in order, and that may or may not depend on one another."""
    size, states = k.size(), []
    for _ in range(k.pick([2, 2, 3, 4])):
        element = k.pick([*REALS, UNSIGNED])
        state = k.result(element, "1")
        with loop(k, size if k.chance(0.7) else k.size()):
            step = expression(k, element, 1)
            if states and k.near_miss():
                step = combine(k, step, "+", convert(k, k.pick(states), element))
            if element is UNSIGNED:
                k.line(f"{state} = {state} * 31 + ({state} >> 5) + {step};")
            else:
                k.line(f"{state} = {state} / 3 + {within(k, step, 0.5)};")
            if k.chance(0.6):
                store(k, state)
        if k.chance(0.4):
            k.finish_loop()
        states.append(state)


def long_calls(k):
    """Neighbouring calls that each sweep an array in order. Two of them may be given the same one."""
    size, name = k.size(), k.fresh("sweep", file_scope=True)
    arrays = [k.output(1, UNSIGNED, layout=k.pick(["flat", "static", "global"])) for _ in range(2)]
    k.definitions.append(
        f"static __attribute__((noinline)) unsigned {name}(unsigned *v, int n) {{ unsigned s = 1; "
        "for (int r = 0; r < 500; r++) for (int i = 0; i < n; i++) for (int b = 0; b < 12; b++) "
        "v[i] += s = s * 33 + (s >> 7) + v[i]; return s; }"
    )
    k.line(f"int count = MIN({size.signed}, 200);")
    for array in [*arrays, *(k.pick(arrays) for _ in range(k.pick([0, 1, 2])))]:
        array.fit([Index("0", Limit((size,)))])
        k.line(f"{k.result(UNSIGNED, '0')} = {name}({array.name}, count);")


_NESTS = [random_nest] * 8 + [contraction] * 4 + [stencil] * 3 + [loop_sequence, convolution] * 2
_NESTS += [dynamic_programme, factorisation] * 2 + [pointer_walk, recurrences, recurrences, long_calls]
_NESTS += [searches] * 3 + [matches, pairs, compaction, residuals, *LANE_NESTS]
COUNTABLE_NESTS = [needless_work, random_nest, random_nest, contraction, stencil, convolution]
# The families take the compiler five to forty times as long as a random nest does.
_LIGHT_NESTS = [random_nest] * 170 + [pointer_walk, matches, loop_sequence] * 3 + _NESTS


def add_nest(k, chosen=None):
    """Each nest is a block that stands alone, so any of them can be left out."""
    chosen = chosen or k.pick(
        HAZARDS if k.is_light and k.chance(0.25) else _LIGHT_NESTS if k.is_light else _NESTS
    )
    k.uses(chosen.__name__.replace("_", " "))
    k.nests.append([])
    with k.block(f"/* {chosen.__name__} */"):
        chosen(k)
    k.finish_loop()

"""One kernel while it is being written: its sizes, its arrays, its text and what is in scope."""

import random
from contextlib import contextmanager

from tests.generator.arrays import LAYOUTS, Array
from tests.generator.model import ELEMENTS, MOST_SIZE, Limit, Size, Value


class Kernel:
    def __init__(self, seed, number, is_light=False):
        self.rng = random.Random(f"{seed}/{number}")
        self.number = number
        self.name = f"kernel{number}"
        self.features = set()
        self.is_light = is_light  # one short nest, which is quick to compile
        # Each kernel has habits of its own, so that plain ones and strange ones both occur.
        self.oddness = self.pick([0, 0.1, 0.1, 0.25, 0.5])
        self.hazard = self.pick([0, 0, 0, 0.1, 0.3])
        self.type = self.pick(ELEMENTS)
        self._layout_habit = self.pick(LAYOUTS[2])
        self._size_habit = self._size_style()
        self._names = 0

        self.sizes, self.arrays, self.parameters = [], [], []
        self.definitions, self.prologue, self.epilogue, self.nests = [], [], [], []
        self.steps = []  # for each line, the limits of the loops around it
        self.allows_zero_sizes = True
        self.readable, self.being_written = [], []
        self.counters, self.temporaries, self.trips = [], [], []
        self._depth = 1
        self.calls = []  # the value of each size, for each call
        apart = ["static __attribute__((noinline)) ", *["__attribute__((noinline)) "] * 6 * is_light]
        self.linkage = self.pick(["", "static ", *apart])
        self.stack_bytes = 0  # beyond a small thread's, or 0 to run on the main thread
        self.rounding_mode = "FE_TONEAREST"

    def pick(self, options):
        return self.rng.choice(options)

    def chance(self, probability):
        return self.rng.random() < probability

    def odd(self):
        return self.chance(self.oddness)

    def near_miss(self):
        """Whether to put in a real dependence, or something else that makes a transform illegal."""
        return self.chance(self.hazard) and self.uses("near miss")

    def uses(self, feature):
        self.features.add(feature)
        return feature

    def fresh(self, stem, file_scope=False):
        self._names += 1
        return f"{stem}{self._names}" + (f"_{self.number}" if file_scope else "")

    def element_type(self):
        return self.pick(ELEMENTS) if self.odd() else self.type

    def _size_style(self):
        home = self.pick(["parameter"] * 4 + ["constant", "constant", "global", "field"])
        return "int" if home == "constant" else self.pick(["int"] * 5 + ["long", "size_t", "unsigned"]), home

    def size(self, most=MOST_SIZE, fresh=False):
        known = [size for size in self.sizes if size.most == most]
        if known and not fresh and self.chance(0.3 * len(known)):
            return self.pick(known)
        ctype, home = self._size_style() if self.odd() else self._size_habit
        self.uses(f"{home} size")
        name = self.fresh("N" if home == "constant" else "n", home in ("constant", "global"))
        self.sizes.append(Size(name, ctype, home, most))
        return self.sizes[-1]

    def array(self, rank, element=None, layout=None, bound=None, contents=None, fill_bound=None):
        """A new array. It is for the caller's use alone until it is added to `readable`."""
        element = element or self.element_type()
        layouts = LAYOUTS[min(rank, 4)]
        habit = self._layout_habit if self._layout_habit in layouts else "flat"
        layout = layout or (self.pick(layouts) if self.odd() else habit)
        self.uses(f"{layout} array")
        self.allows_zero_sizes &= layout not in ("vla", "local")
        if element.kind == "real":
            contents = contents or self.pick(["REALS"] * 5 + ["TIED_REALS"])
        array = Array(
            name=self.fresh("a", layout in ("static", "global", "records", "descriptor")),
            type=element,
            layout=layout,
            extents=[Limit()] * rank,
            bound=bound or element.bound,
            contents=contents or ("BITS" if element.is_narrow or element.kind == "modular" else "SMALL"),
            style=self.rng.randrange(42),
            fill_bound=fill_bound,
            restrict=self.chance(0.15),
            fields=list("xyzw"[: self.pick([2, 3, 4])]) if layout == "records" else [],
        )
        self.arrays.append(array)
        return array

    def output(self, rank, element=None, **options):
        array = self.array(rank, element, **options)
        array.written = True
        self.being_written.append(array)
        return array

    def parameter(self, element, argument, bound=1):
        name = self.fresh("p")
        self.parameters.append((f"{element.name} {name}", argument))
        return Value(name, element, bound)

    def result(self, element, initial, bound=1):
        """A scalar that is read after the loops: a local, a global, or one behind a pointer."""
        home = self.pick(["global", "pointer"]) if self.odd() else "local"
        name = self.fresh("r", home == "global")
        if home == "local":
            self.prologue.append(f"{element.name} {name} = {initial};")
        else:
            if home == "global":
                self.definitions.append(f"{element.name} {name};")
            else:
                self.parameters.append((f"{element.name} *{name}", f"&({element.name}){{ 0 }}"))
                name = f"(*{name})"
            self.prologue.append(f"{name} = {initial};")
        self.keep(name, element.kind == "real")
        return Value(name, element, bound)

    def keep(self, text, is_real=False):
        self.uses("live-out")
        self.epilogue.append(f"keep_{'real' if is_real else 'whole'}({text});")

    def line(self, text):
        self.nests[-1].append("    " * self._depth + text)
        self.steps.append(tuple(self.trips))

    @contextmanager
    def block(self, header, footer="}", counter=None, trips=None):
        self.line(f"{header} {{".lstrip())
        saved = self.counters, self.temporaries, self.trips
        self.counters = self.counters + ([counter] if counter else [])
        self.temporaries = list(self.temporaries)
        self.trips = self.trips + ([trips] if trips else [])
        self._depth += 1
        yield
        self._depth -= 1
        self.counters, self.temporaries, self.trips = saved
        self.line(footer)

    def finish_loop(self):
        """Lets later loops read what has been written so far."""
        self.readable += [array for array in self.being_written if array.layout != "local"]
        self.being_written = []

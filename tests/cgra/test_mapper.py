import random
from dataclasses import replace

import pytest

from benchmarks.cgra import random_architecture
from pglc.backends.cgra.checker import InvalidMapping, check_mapping
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.exact import improved, solved
from pglc.backends.cgra.mapper import mapped
from pglc.costmodels.cgra.description import PRESETS, parse_architecture, read_architecture
from pglc.frontend.kernel_source import loops_of
from pglc.ir.remarks import Refusal


def mapping_of(loops, architecture):
    return MappedFunction(loops, architecture).mappings[0]


@pytest.mark.parametrize("preset", PRESETS)
def test_an_elementwise_product_starts_an_iteration_each_cycle(loops, preset):
    assert mapping_of(loops("multiply"), read_architecture(preset)).ii == 1


def test_each_bound_is_what_the_loop_implies(loops):
    array = parse_architecture("cgra 1 grid { [lsu fpu] } fpu { latency = 5 registers = 8 }")
    bounds = mapping_of(loops("dot"), array).bounds
    assert (bounds.compute, bounds.memory_ports, bounds.recurrence) == (2, 2, 5)
    # A load, a product, a sum and a store, over three iterations.
    assert mapping_of(loops("echo"), array).bounds.recurrence == -(-(2 + 5 + 5 + 1) // 3)


def test_an_array_maps_no_worse_than_a_corner_of_it(loops):
    def ii(kernel, array):
        try:
            return mapped(kernel, array).ii
        except Refusal:
            return array.contexts + 1

    rng = random.Random(0)
    for name in ("horner", "complex_product", "smallest_at", "divide"):
        kernel = mapping_of(loops(name), read_architecture("vector")).kernel
        found = [ii(kernel, read_architecture(preset)) for preset in PRESETS]
        assert found == sorted(found, reverse=True)
        for array in (random_architecture(rng) for _ in range(4)):
            assert ii(kernel, array) <= ii(kernel, array.corner(2, 4))


def test_the_checker_rejects_each_kind_of_fault(loops):
    good = mapping_of(loops("horner"), read_architecture("scalar"))
    first, *others = good.spots
    faults = {
        "does not arrive|starts where": replace(good, hops=good.hops[1:]),
        "too many values": replace(good, hops=good.hops * 20),
        "misplaced": replace(good, spots=(first._replace(tile=good.architecture.tiles.index("rf")), *others)),
        "issues twice": replace(good, ii=1),
        "has no link": replace(
            good, hops=(*good.hops, good.hops[0]._replace(to=(good.hops[0].tile + 8) % 16))
        ),
    }
    for message, bad in faults.items():
        with pytest.raises(InvalidMapping, match=message):
            check_mapping(bad)
    echo = mapping_of(loops("echo"), read_architecture("scalar"))
    same_iteration = tuple(each._replace(distance=0) for each in echo.kernel.orders)
    with pytest.raises(InvalidMapping, match="out of order"):
        check_mapping(replace(echo, kernel=replace(echo.kernel, orders=same_iteration)))


def test_cp_sat_finds_a_lower_ii_or_proves_that_there_is_none(loops):
    pytest.importorskip("ortools")
    known = mapping_of(loops("saxpy"), read_architecture("scalar"))
    better = improved(replace(known, ii=known.ii + 2))
    check_mapping(better)
    assert better.ii == known.ii == 1
    assert solved(mapping_of(loops("dot"), read_architecture("scalar")), 1) == (None, True)
    # The two units of the recurrence are two hops further apart than its bound assumes.
    far = mapping_of(loops("checksum"), parse_architecture("cgra 1 grid { [alu lsu rf mul] }"))
    assert far.ii > far.bounds.ii and "recurrence" in far.excess
    exact = mapped(far.kernel, far.architecture, exact=True)
    assert exact.ii == 7 and "proved II 6 impossible" in exact.excess


def test_too_little_memory_is_named(tmp_path):
    window = " + ".join(f"a[i + {y}][j + {x}]" for y in (0, 16) for x in (0, 16))
    (tmp_path / "k.c").write_text(
        "void k(int n, int a[][99], int c[restrict][99]) "
        f"{{ for (int i = 0; i < n; i++) for (int j = 0; j < 80; j++) c[i][j] = {window}; }}"
    )
    array = parse_architecture("cgra 1 grid { [lsu alu] } scratchpad { kib = 1 }")
    assert "the scratchpad has 1 KiB" in MappedFunction(loops_of(tmp_path / "k.c", "k", []), array).notes[0]

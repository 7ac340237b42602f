"""The one walk that counts operations, and the sizes that follow from a prologue."""

from pglc.costmodels.cpu.profile import profile_of
from pglc.costmodels.cpu.sizes import Guess, completed
from pglc.costmodels.gpu.kernel import BlockCounts, evaluated, rates_of
from pglc.ir.build import index, op, real
from pglc.ir.expr import load, new_index, var
from pglc.ir.region import Region
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, For, If
from pglc.ir.types import F64, I64, PTR


def test_a_shared_value_is_counted_once_where_it_is_at_hand():
    x, y, n, i = var("x", F64), var("y", F64), var("n", I64), new_index("i")
    square = op("fmul", x, x)
    inner = Assign(y, op("fadd", square, y)), Assign(y, op("fdiv", square, real(3)))
    block = Assign(y, op("fadd", square, square)), For(i, index(0), n, inner)
    guess = Guess(None, {n: 100})

    # The CPU keeps the square from before the loop. A GPU thread, which runs one iteration, does not.
    on_cpu = [(len(each.loops), each.cost.port) for each in profile_of(block, guess).work.elements()]
    assert sorted(on_cpu) == [(0, "float"), (0, "float"), (1, "divider"), (1, "float")]
    _, doubles = BlockCounts(block, (), frozenset([n])).operations()
    assert evaluated(doubles, guess, rates_of()) == 2 + 100 * (2 + 12)


def test_a_prologue_completes_the_sizes_that_it_does_not_load():
    n, twice, loaded, less = (var(name, I64) for name in ("n", "twice", "loaded", "less"))
    pointer = var("pointer", PTR)
    prologue = (
        Assign(twice, op("mul", n, index(2))),
        Assign(loaded, index(0)),
        If(op("slt", n, index(0)), (Assign(loaded, load(I64, pointer, 8)),)),
        Assign(less, op("sub", loaded, index(1))),
    )
    region = Region(Location("a.c", 1, 1, "f"), (n, pointer), (), (), prologue)
    likely = {n: 7, twice: 500, loaded: 300, less: 500}
    assert completed(region, likely) == {n: 7, twice: 14, loaded: 300, less: 500}
    assert completed(region, likely, through_loads=True) == {n: 7, twice: 14, loaded: 300, less: 299}

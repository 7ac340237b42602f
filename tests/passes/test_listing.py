"""The listing loses nothing, and the verifier finds each kind of damage."""

from dataclasses import fields, replace

import pytest

from pglc.ir.build import TRUE, index, op, real
from pglc.ir.expr import Array, Op, Promise, Tag, const, element, intern, load, new_index, var
from pglc.ir.listing import listing
from pglc.ir.region import Provenance, Region, Require
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Call, For, If, Local, Scratch, Store, While
from pglc.ir.types import F32, F64, I32, I64, PTR
from pglc.ir.verifier import InvalidRegion, verify

HERE = Location("f.c", 1, 1, "f")
A, N, X, I = var("a", PTR), var("n", I64), var("x", F64), new_index("i")  # noqa: E741
SAME_NAME = var("n", I64)


def region(*body, **more):
    return Region(HERE, (A, N), **{"results": (), "body": body} | more)


def test_expressions_that_differ_print_differently():
    array = Array(A, (index(8),))
    values = [
        *(N, SAME_NAME, const(1, I64), const(1, I32), real(1, F32), real(1), real(0.0), real(-0.0)),
        *(const(0x7FF8 << 48, F64), const(0x7FF9 << 48, F64)),
        *(op(cast, var("m", I32), type=I64) for cast in ("sext", "zext")),
        *(op("mul", N, N, promise=each) for each in (Promise.NONE, Promise.NO_SIGNED_WRAP)),
        *(op(each, N, SAME_NAME) for each in ("sdiv", "udiv")),
        *(load(F64, A, 8), load(I64, A, 8), load(F64, A, 4), load(F64, A, 8, invariant=True)),
        *(load(F64, A, 8, Tag(("double",))), load(F64, A, 8, Tag(("double",), ("s", 0)))),
        *(element(array, [N]), element(replace(array), [N]), element(array, [N], var("copy", PTR))),
    ]
    lines = listing(region(*(Assign(X, each) for each in values))).partition("body:\n")[2].splitlines()
    assert len(set(lines)) == len(values)


@pytest.mark.parametrize(
    "stmt",
    [
        Store(A, N, 8),
        Call(X, "sin", (X,), sets_errno=False),
        Scratch(A, N),
        Local(A, 8),
        For(I, index(0), N, ()),
        While((), TRUE, ()),
        Require(TRUE, "it holds"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_field_of_a_statement_is_printed(stmt):
    def other(name, value):
        if name in stmt.BLOCKS:
            return (Assign(X, real(2)),)
        if name in (*stmt.VALUES, *stmt.TARGETS):
            return (var("v", I64),) if isinstance(value, tuple) else var("v", I64)
        return HERE if value is None else not value if isinstance(value, bool) else value * 2

    for field in fields(stmt):
        changed = replace(stmt, **{field.name: other(field.name, getattr(stmt, field.name))})
        assert listing(region(changed)) != listing(region(stmt)), field.name


def test_what_is_known_of_a_region_is_printed():
    variants = [{}, {"reassociates": True}, {"provenance": {A: Provenance(restrict=True)}}, {"results": (N,)}]
    assert len({listing(region(**each)) for each in variants}) == len(variants)


def test_a_deep_shared_expression_prints_in_linear_space():
    value = N
    for _ in range(200):
        value = op("mul", value, value)
    assert len(listing(region(Assign(SAME_NAME, value)))) < 10_000


@pytest.mark.parametrize(
    ("damaged", "fault"),
    [
        (region(Store(A, X, 8)), "never set before: x"),
        (region(For(I, index(0), N, ()), Store(A, I, 8)), "never set before: i"),
        (region(results=(X,)), "a result is never set"),
        (region(Assign(N, index(1))), "a constant of the call is assigned"),
        (region(Assign(X, N)), "not its variable's type"),
        (region(Store(N, N, 8)), "not a pointer"),
        (region(If(N, ())), "not one bit"),
        (region(For(I, index(0), N, (Assign(I, N),))), "assigns its index"),
        (region(For(I, index(0), const(1, I32), ())), "not i64"),
        (region(Store(A, intern(Op, I64, (N, real(1)), "add", Promise.NONE), 8)), "operands of add"),
        (region(Require(TRUE, "too late")), "gives the call up"),
        (region(prologue=(Store(A, N, 8),)), "the prologue writes"),
    ],
)
def test_the_verifier_finds(damaged, fault):
    with pytest.raises(InvalidRegion, match=fault):
        verify(damaged)

"""The spellings that pglc/ir/llvm relies on, held against what the bundled clang and llvmlite write.

A failure here after an upgrade means that a spelling has changed, and the test's name says which.
"""

import pytest

from pglc.ir.llvm import writer
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.layout import Layout, number_types
from pglc.ir.llvm.metadata import access_tag, first_line, loop_location, machine_of
from pglc.ir.llvm.module import Module
from pglc.toolchain.clang import source_to_llvm
from pglc.toolchain.llvm_passes import optimised_by_clang, run_passes
from tests.support import pglc

SOURCE = r"""#include <string.h>
struct big { char tag; double x[4]; };
static const short table[2][2] = {{1, -2}, {3, 4}};
static struct big *kept;
int grid[8][8];
extern int elsewhere;
__attribute__((weak)) int spare = 5;
__attribute__((const)) int pure(int);
void take(struct big), act(int), release(int *);
static int callback(int a) { return a; }
int (*hook)(int) = callback;
int arithmetic(int a, unsigned b, float *f) { *f = *f * 0.1f - 2.5f; return (a + 1 < 7) + (short)(b >> a); }
double member(struct big *restrict p, long i) { return p[1].x[i]; }
int globals(int i) { kept++; return table[i][i] + grid[1][2] + elsewhere; }
int ordered(volatile int *v, int *p) {
  __atomic_store_n(p, 3, __ATOMIC_RELEASE);
  return *v + __atomic_fetch_add(p, 2, __ATOMIC_SEQ_CST);
}
int calls(struct big *p) { struct big own; memcpy(&own, p, sizeof own); take(own); return pure(1); }
void choice(int n) { switch (n) { case 4: act(1); break; case -9: release(0); break; case 70: take(*kept); } }
int loop(int n) { int s = 0;
  for (int i = 0; i < n; i++) s += pure(i);
  return s; }
void unwinds(void) { __attribute__((cleanup(release))) int held; act(6); }
int segment(__attribute__((address_space(256))) int *p) { return *p; }
"""


@pytest.fixture(scope="module")
def unoptimised(tmp_path_factory):
    source = tmp_path_factory.mktemp("llvm") / "a b.c"
    source.write_text(SOURCE)
    return source_to_llvm(source, ["-fexceptions"])


@pytest.fixture(scope="module", params=["llvmlite", "clang"])
def module(request, unoptimised):
    text = run_passes("sroa simplify_cfg instruction_namer", unoptimised)
    return Module(
        optimised_by_clang(text, "-Xclang", "-disable-llvm-passes") if request.param == "clang" else text
    )


def found(module, function, opcode):
    return [each for each in module.functions[f"@{function}"].instructions if each.opcode == opcode]


def test_arithmetic_has_its_flags_predicate_types_and_constants(module):
    add, compare = found(module, "arithmetic", "add")[0], found(module, "arithmetic", "icmp")[0]
    assert (add.flags, add.operands) == ({"nsw"}, [("i32", "%a"), ("i32", "1")])
    assert (compare.predicate, compare.type, compare.values) == ("slt", "i1", [add.name, "7"])
    (narrowing,) = found(module, "arithmetic", "trunc")
    assert (narrowing.operands[0].type, narrowing.type) == ("i32", "i16")
    (fused,) = found(module, "arithmetic", "call")
    assert (fused.callee, fused.type) == ("@llvm.fmuladd.f32", "float")
    assert [each.real for each in fused.operands[1:]] == [pytest.approx(0.1, rel=1e-7), -2.5]
    assert set(map(str, number_types(fused.text))) == {"float"}


def test_addresses_are_indices_and_strides(module):
    steps = [
        each for step in found(module, "member", "getelementptr") for each in Layout(module).strides(step)
    ]
    assert sum(int(index.value) * stride for index, stride in steps if index.value != "%i") == 48
    assert (("i64", "%i"), 8) in steps
    (constant,) = filter(
        None, (Instruction.of_constant(e.address.value) for e in found(module, "globals", "load"))
    )
    offset = 0
    while constant:
        offset += sum(int(index.value) * stride for index, stride in Layout(module).strides(constant))
        base, constant = constant.values[0], Instruction.of_constant(constant.values[0])
    assert (base, offset) == ("@grid", 40)


def test_accesses_have_an_address_an_alignment_a_c_type_and_flags(module):
    (load,) = found(module, "member", "load")
    assert (load.type, load.align, load.flags) == ("double", 8, set())
    assert access_tag(module, load)
    (store,), (update,) = found(module, "ordered", "store"), found(module, "ordered", "atomicrmw")
    assert (store.flags, store.operands) == ({"atomic"}, [("i32", "3"), ("ptr", "%p")])
    assert (update.predicate, update.address.value, update.type) == ("add", "%p", "i32")
    assert found(module, "ordered", "load")[0].flags == {"volatile"}
    assert found(module, "segment", "load")[0].address == ("ptr addrspace(256)", "%p")


def test_globals_have_a_linkage_a_type_and_a_value(module):
    table, kept, spare, elsewhere = (
        module.variables[f"@{e}"] for e in ("table", "kept", "spare", "elsewhere")
    )
    assert table.is_internal and table.is_constant and not kept.is_constant
    cells = [(at, each.value) for at, each in Layout(module).cells(table.initial())]
    assert cells == [(0, "1"), (2, "-2"), (4, "3"), (6, "4")]
    assert kept.initial() == ("ptr", "null")
    assert (spare.flags[0], spare.is_defined, spare.is_internal) == ("weak", True, False)
    assert (elsewhere.type, elsewhere.is_defined) == ("i32", False)


def test_uses_of_a_function_are_told_from_calls(module):
    assert module.functions["@callback"].is_internal
    assert "@callback" in module.outer_symbols and "@table" not in module.outer_symbols
    assert module.is_address_taken(module.functions["@callback"])
    assert not module.is_address_taken(module.functions["@loop"])
    assert module.functions["@loop"].callees == {"@pure"}


def test_calls_and_parameters_have_attributes(module):
    start, copy, take, pure, _ = found(module, "calls", "call")
    assert start.callee.startswith("@llvm.lifetime.start")
    assert (copy.align, module.declared(copy.callee).attribute(0, "captures")) == (8, "none")
    assert Layout(module).size(take.call.attribute(0, "byval")) == 40
    assert "memory(none)" in module.attributes_of(pure.call) - module.attributes_of(take.call)
    signature = module.functions["@member"].signature
    assert [signature.attribute(at, "noalias") for at in range(2)] == ["noalias", None]
    assert machine_of(module, module.functions["@member"]).features
    (local,) = found(module, "calls", "alloca")
    assert (local.element_type, local.operands, local.align) == ("%struct.big", [], 8)


def test_a_switch_has_cases(module):
    (switch,) = found(module, "choice", "switch")
    assert switch.values == ["%n"]
    assert [case.value for case, _ in switch.cases] == ["4", "-9", "70"]
    assert [label for _, label in switch.cases] == switch.block.successors[1:]


def test_a_loop_has_phis_and_a_place(module):
    function = module.functions["@loop"]
    (loop,) = (flow := Flow(function)).all_loops
    phis = function.blocks[loop.header].phis
    assert [(function.is_carried(each), each.incoming["entry"]) for each in phis] == [
        (True, ("i32", "0"))
    ] * 2
    location = loop_location(module, flow, loop)
    assert (first_line(module, function), location.line, location.column) == (21, 22, 3)
    assert location.file.endswith("a b.c")


def test_an_invoke_is_read_as_a_call_with_two_ways_on(module):
    invoke = found(module, "unwinds", "invoke")[0]
    assert (invoke.call.callee, invoke.values, len(invoke.block.successors)) == ("@act", ["6"], 2)


def test_vector_constants_have_elements():
    assert Operand.parse("<2 x i8> splat (i8 3)").elements == Operand.parse("<2 x i8> <i8 3, i8 3>").elements


@pytest.mark.parametrize(("type", "expected"), [("i24", (4, 4)), ("i33", (8, 8)), ("i130", (32, 16))])
def test_odd_integers_are_padded(type, expected):
    assert Layout(Module("")).size_and_alignment(type) == expected


def test_an_invoke_in_one_function_costs_no_other_its_region(tmp_path):
    (source := tmp_path / "unwinds.c").write_text("""void act(int), release(int *);
        void scale(double *y, int n) { for (int i = 0; i < n; i++) y[i] /= 3; }
        static void note(int i) { __attribute__((cleanup(release))) int held; act(i); }
        void report(int n) { for (int i = 0; i < n; i++) note(i); }""")
    flags = ["-fexceptions", "--target=cpu", "--emit=mlir", "-Rpass=pglc"]
    assert "unwinds.c:2:40: remark: loop optimised" in pglc(source, *flags, "-o", tmp_path / "out")


@pytest.mark.parametrize("reader", ["llvmlite", "clang"])
def test_what_the_writer_spells_is_read_as_it_was_meant(reader):
    code = writer.Writer("v")
    code.start("entry")
    slot = code.alloca(writer.array_type(2), 16)
    word = code.load("i64", writer.address_of("table", 1).value, name="%word", how=writer.SHARED)
    code.store("i64", word, slot, 8, how=writer.VOLATILE)
    code.branch(code.compare("ult", word, code.integer("%p", 4)), "small", "large", (1, 64))
    code.start("small")
    called = code.call("i32", "@other", writer.ptr(code.element("i64", slot, writer.i64(1))), name="%called")
    code.switch(writer.i32(called), "large", [(7, "never")])
    code.start("never")
    code.unreachable()
    code.start("large")
    merged = code.phi("i32", (-1, "entry"), (called, "small"), name="%merged")
    code.ret(writer.i64(code.extreme("sgt", code.cast("sext", writer.i32(merged), "i64"), word)))
    members = writer.double(0.1), writer.array([writer.i32(3), writer.i32(4)]), writer.address_of(None)
    text = "\n".join([
        writer.global_variable("table", "global", writer.struct(*members)),
        writer.declaration("hidden i32", "other", "ptr", attributes="nounwind"),
        writer.definition(writer.function_header("i64", "@f", [writer.ptr("%p")]), code.blocks),
    ])  # fmt: skip
    is_clang = reader == "clang"
    module = Module(
        optimised_by_clang(text, "-Xclang", "-disable-llvm-passes")
        if is_clang
        else run_passes("instruction_namer", text)
    )
    values, blocks = module.functions["@f"].definitions, module.functions["@f"].blocks
    real, integers, null = module.variables["@table"].initial().elements
    assert (real.real, [each.value for each in integers.elements], null.value) == (0.1, ["3", "4"], "null")
    assert (values["%word"].flags, values["%word"].align) == ({"atomic"}, 8)
    assert values["%called"].callee == "@other"
    assert values["%merged"].incoming == {"entry": writer.i32(-1), "small": writer.i32("%called")}
    assert blocks["entry"].instructions[-1].metadata("prof")
    assert blocks["small"].instructions[-1].cases == [(writer.i32(7), "never")]

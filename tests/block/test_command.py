import json
import math

import iced_x86 as iced
import pytest
from click.testing import CliRunner

from pglc.cli.cost.block import command
from pglc.errors import PglcError
from tests.support import pglc


def cost(*arguments, stdin=None):
    return CliRunner().invoke(command, ["--cpu=skylake", *map(str, arguments)], stdin, catch_exceptions=False)


def blocks(*arguments, stdin=None):
    return json.loads(cost("--json", *arguments, stdin=stdin).stdout)["blocks"]


def test_hex_gives_a_line_for_each_line(tmp_path):
    path = tmp_path / "my blocks.txt"
    path.write_bytes(b"\xef\xbb\xbf480FAFC3\r\nc3\r\n\r\n\xff\r\n48 01 d8")
    result = cost("--hex", path)
    values = list(map(float, result.stdout.splitlines()))
    assert values == pytest.approx([3, math.nan, math.nan, math.nan, 1], rel=0.1, nan_ok=True)
    assert [line.split(": error: ")[0] for line in result.stderr.splitlines()] == [
        f"{path}:{n}" for n in (2, 3, 4)
    ]
    assert result.exit_code == 0


@pytest.mark.parametrize("ending", ["", "\n", "\n\n", "\r\n \t\r\n\r\n", "\n\xa0"])
def test_blank_lines_at_the_end_are_no_blocks(ending):
    result = cost("--hex", "-", stdin=f"4801d8{ending}")
    assert (list(map(float, result.stdout.split())), result.stderr) == ([pytest.approx(1, rel=0.1)], "")


def test_a_long_file_keeps_its_order_across_processes():
    rows = "4801d8\nc3\n480fafc3\n"
    once = list(map(float, cost("--hex", "-", stdin=rows).stdout.split()))
    many = list(map(float, cost("--hex", "-", stdin=rows * 1501).stdout.split()))
    assert many == pytest.approx(once * 1501, abs=1e-3, nan_ok=True)


def test_no_answer_at_all_is_a_failure():
    result = cost("--hex", "-", stdin="c3\n")
    assert (result.stdout, result.exit_code) == ("nan\n", 1)


def test_text_and_json_give_the_value_interval_and_bottleneck():
    (block,) = blocks("480fafc3")
    low, high = block["interval"]
    text = cost("480fafc3").stdout
    assert (
        f"{block['cycles']:.2f} cycles per iteration on skylake (90% interval {low:.2f} to {high:.2f})"
        in text
    )
    assert "bottleneck: dependence chain" in text
    assert block["bottleneck"] == "dependence_chain"


@pytest.mark.parametrize(
    "text",
    [
        "addq %rbx, %rax\nimulq 8(%rdi), %rax",
        "add rax, rbx  # 50%more\r\nIMUL RAX, QWORD PTR [RDI+8]\r\n",
        "\ufeff.intel_syntax noprefix\nadd rax, rbx; imul rax, [rdi+8]\n",
        "f: push %rbp\n# LLVM-MCA-BEGIN\naddq %rbx, %rax\nimulq 8(%rdi), %rax\n# LLVM-MCA-END\nret\n",
        "; LLVM-MCA-BEGIN\n.rept 1\nadd rax, rbx\n.endr\nimul rax, [rdi+8]\n",
        "nop\n#LLVM-MCA-BEGIN\n.p2align 4\n1: addq %rbx, %rax\nimulq 8(%rdi), %rax\njne 1b\n#LLVM-MCA-END",
    ],
)
def test_assembly(text):
    assert [block["hex"] for block in blocks("-", stdin=text)] == ["4801d8480faf4708"]


def test_overlapping_regions_and_a_branch_in_one():
    lines = ["# LLVM-MCA-BEGIN a", "nop", "# LLVM-MCA-BEGIN b", "cdq", "# LLVM-MCA-END a", "call f", "nop"]
    first, second = blocks("-", stdin="\n".join([*lines, "# LLVM-MCA-END b"]))
    assert (first["place"], first["hex"], first["error"]) == ("<stdin>:1 (a)", "9099", None)
    assert (second["place"], second["cycles"]) == ("<stdin>:6", None)
    assert "`call` is a branch" in second["error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nop\naddq %rax, %foo\n", r"<stdin>:2:12: error: invalid register name\naddq %rax"),
        ("nop\n# LLVM-MCA-END\n", "<stdin>:2: LLVM-MCA-END matches no"),
        ("# LLVM-MCA-BEGIN\n# LLVM-MCA-BEGIN\n", "<stdin>:2: the region from line 1 is still open"),
        (b"\x7fELF\x02\x01", "damaged ELF"),
        (b"MZ\0\0", "not an ELF object file or UTF-8 text"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(PglcError, match=message):
        cost("-", stdin=text)


def test_object_file(kernels):
    functions = {block["place"].split(":")[-1].split("+")[0] for block in blocks(kernels)}
    assert functions == {"scale", "product", "square"}
    (loop,) = blocks(kernels, "--function=product")
    assert loop["cycles"] == pytest.approx(3, rel=0.1)
    with pytest.raises(PglcError, match=r"each\+0x\w+: `j.*` is a branch"):
        cost(kernels, "--function=each")
    with pytest.raises(PglcError, match="no function named absent"):
        cost(kernels, "--function=absent")


@pytest.mark.parametrize("suffix", [".s", ".o"])
def test_each_symbol_has_one_address_of_its_own(tmp_path, suffix):
    operands = ["{}(%rip)", "%fs:{}_tls@TPOFF", "{}", "{}_local(%rip)", "{}_common(%rip)"]
    lines = [f".lcomm {name}_local, 8; .comm {name}_common, 8" for name in "abc"]
    for at, (operand, names) in enumerate((each, names) for each in operands for names in ("aaa", "abc")):
        body = [f"addq $1, {operand.format(name)}" for name in names]
        lines += [f"f{at}:", "# LLVM-MCA-BEGIN", *body, "# LLVM-MCA-END", f"ret; .size f{at}, . - f{at}"]
    source = tmp_path / "symbols.s"
    source.write_text("\n".join([*lines, ""]))
    if suffix == ".o":
        pglc("--target=x86_64-linux-gnu", "-c", source, "-o", source.with_suffix(suffix))
    cycles = [block["cycles"] for block in blocks(source.with_suffix(suffix))]
    ratios = [one / three for one, three in zip(cycles[::2], cycles[1::2], strict=True)]
    assert ratios == pytest.approx([3] * len(operands), rel=0.2)


def test_symbols_are_apart_however_they_are_reached():
    ways = [
        "movq s{0}@GOTPCREL(%rip), %r{1}; addq $1, (%r{1})",
        "movq t{0}@GOTTPOFF(%rip), %r{1}; addq $1, %fs:(%r{1})",
        "movabsq $s{0}@GOT, %r{1}; movq (%rbx,%r{1}), %r{1}; addq $1, (%r{1})",
        "addq $1, pages+{0}*4096(%rip)",
        "addq $1, here+{0}*4096(%rip)",
    ]
    bodies = ([way.format(n, 8 + at) for at, n in enumerate(ns)] for way in ways for ns in ("000", "012"))
    regions = ("\n".join(["# LLVM-MCA-BEGIN", *each, "# LLVM-MCA-END\n"]) for each in bodies)
    answers = blocks("-", stdin="".join([*regions, "here: .skip 12288\n"]))
    cycles = [each["breakdown"]["dependence_chain"] for each in answers]
    assert [one > 2 * three for one, three in zip(cycles[::2], cycles[1::2], strict=True)] == [True] * 5


def test_c_loop_by_its_line_or_its_body(kernels):
    source = kernels.with_suffix(".c")
    (loop,) = blocks(f"{source}:8")
    assert (loop["cycles"], loop["bottleneck"]) == (pytest.approx(3, rel=0.1), "dependence_chain")
    assert blocks(f"{source}:9") == [loop]
    with pytest.raises(PglcError, match=r"kernels.c:14: no loop here .* these lines have one: 2, 8"):
        cost(f"{source}:14")


def test_c_flags_reach_the_compiler(kernels):
    place = f"{kernels.with_suffix('.c')}:2"

    def main_loop(*flags):
        return " ".join(map(str, iced.Decoder(64, bytes.fromhex(blocks(place, *flags)[0]["hex"]))))

    assert "ymm" in main_loop()
    assert "ymm" not in main_loop("--", "-mno-avx")


def test_loops_walk_separate_arrays_unless_told_otherwise():
    loop = "1: mov rax, [rdi+rcx]\nmov [rsi+rcx+8], rax\nadd rcx, 8\njne 1b\n"
    assert blocks("-", stdin=loop)[0]["cycles"] < 2 < blocks("--alias", "-", stdin=loop)[0]["cycles"]

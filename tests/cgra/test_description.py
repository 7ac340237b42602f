from pathlib import Path

import pytest

from pglc.costmodels.cgra.description import parse_architecture, read_architecture
from pglc.costmodels.cgra.energy import memory_mm2
from pglc.errors import PglcError

STORED = Path(__file__).with_name("architecture-v1.cgra")
GRID = "cgra 1\ngrid { [lsu alu] }\n"


def test_a_stored_description_keeps_its_meaning():
    array = read_architecture(STORED)
    assert (array.rows, array.columns, array.lanes, array.clock_mhz, array.contexts) == (3, 4, 4, 800, 64)
    assert array.tiles[4:8] == ("alu", "fpu", "mul", "alu")
    assert (array.mul.long_latency, array.fpu.multiply_energy_pj, array.rf.registers) == (12, 4, 8)
    assert (array.scratchpad.banks, array.dma.burst_bytes, array.external.latency) == (2, 8, 25)


def test_the_clock_follows_the_slowest_path_unless_it_is_given():
    def mhz(settings):
        return parse_architecture(f"cgra 1 grid {{ [lsu fpu] }} {settings}").clock_mhz

    assert mhz("fpu { latency = 1 }") < mhz("") < 500
    assert mhz("scratchpad { kib = 16384 banks = 1 }") < mhz("")
    assert mhz("fpu { latency = 1 } clock_mhz = 500") == 500


def test_a_scratchpad_pays_for_its_ports_unless_it_has_a_price():
    def mm2(tiles, settings=""):
        return memory_mm2(parse_architecture(f"cgra 1 grid {{ [{tiles}] }} {settings}"))["scratchpad"]

    assert mm2("lsu lsu lsu") > 2 * mm2("lsu alu alu")
    assert mm2("lsu lsu", "scratchpad { kib = 8 area_um2_per_kib = 1000 }") == pytest.approx(0.009)


def test_case_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    path = tmp_path / "my array.cgra"
    path.write_bytes(STORED.read_text().upper().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert read_architecture(path) == read_architecture(STORED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: expected 'cgra 1', but found the end"),
        ("cgra 2 grid { [lsu] }", "1:6: this release reads version 1"),
        ("cgra 1", "needs exactly one grid"),
        ("cgra 1\ngrid { [lsu gpu] }", "2:13: 'gpu' is not a kind of tile"),
        ("cgra 1\ngrid { [lsu alu]\n [alu] }", "3:2: this row has 1 tiles"),
        ("cgra 1\ngrid { [alu] }", "2:1: the grid has no lsu tile"),
        ("cgra 1\ngrid { [" + "lsu " * 17 + "] }", "at most 16 tiles"),
        (GRID + "lanes = 3", "3:9: lanes must be a power of two"),
        (GRID + "lanes = 2 lanes = 4", "3:11: 'lanes' is set twice"),
        (GRID + "lanes 4", "3:7: expected '=' or '{'"),
        (GRID + "fpu { latency = 0 }", "3:17: latency must be a whole number from 1 to 31"),
        (GRID + "mesh { width = 2 }", "3:8: 'width' is not a setting here; those are tracks"),
        (GRID + "cache { }", "3:1: 'cache' is not a section"),
        (GRID + "alu { energy_pj = -1 }", "3:19: energy_pj must be from 0"),
        (GRID + "alu { energy_pj = 0,5 }", "3:21: expected"),
        (GRID + "@", "3:1: '@' has no meaning here"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, message):
    with pytest.raises(PglcError) as error:
        parse_architecture(text)
    assert message in str(error.value)


def test_a_missing_file_lists_the_presets():
    with pytest.raises(PglcError, match="scalar, vector, large"):
        read_architecture("huge")

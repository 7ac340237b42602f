import json
import shutil
import subprocess
import sys
from pathlib import Path

import networkx
import pytest
from click.testing import CliRunner

from pglc.cli import explain, graph, partition
from pglc.errors import PglcError

HERE = Path(__file__).parent
PHASES = [str(HERE / "phases.c"), str(HERE / "phases_library.c")]
PNG = b"\x89PNG"


def output(module, *arguments):
    result = CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_graph_summarises_a_run():
    text = output(graph, *PHASES, "--profile=50", "-O2")
    assert "phases.c:14 in main" in text
    assert "250 trips in 5 entries" in text
    assert "Multifractal spectrum" in text


def test_graph_writes_graphml_and_a_picture_whatever_the_file_is_called(tmp_path):
    source = shutil.copy(PHASES[1], tmp_path / "<a> & $b_{$.c")
    files = ["--graphml", tmp_path / "g.graphml", "--picture", tmp_path / "g.png"]
    summary = json.loads(output(graph, source, "--nodes", 1000, "--json", *files))
    stored = networkx.read_graphml(tmp_path / "g.graphml")
    assert (len(stored), stored.number_of_edges()) == (summary["nodes"], summary["edges"])
    assert networkx.is_directed_acyclic_graph(stored)
    stores = {(it["file"], it["line"]) for it in stored.nodes.values() if it["opcode"] == "store"}
    assert stores == {(str(source), 4)}
    assert (tmp_path / "g.png").read_bytes().startswith(PNG)


def test_partition_needs_no_torch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from pglc.cli.main import main; main()"
    options = ["--json", "--system", HERE / "system-v1.toml", "--graphml", tmp_path / "g.graphml"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, "partition", *PHASES, *options]))
    assert min(found["clusters"], found["cut_bytes"], found["cycles"]) > 1
    assert found["cycles"] == found["computation_cycles"] + found["communication_cycles"]
    nodes = networkx.read_graphml(tmp_path / "g.graphml").nodes.values()
    assert len({each["cluster"] for each in nodes}) == found["clusters"]
    assert len({each["device"] for each in nodes}) == found["cpus_used"] + found["gpus_used"] <= 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.c"], "no such file"),
        ([PHASES[1], "--encoder", PHASES[0], "--nodes", 5000], "not a model written by `pglc train encoder`"),
        ([PHASES[1], "--profile='open"], "--profile: No closing quotation"),
        ([PHASES[0], "--profile"], "undefined (symbol: |reference to .)smooth"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(PglcError, match=message):
        output(partition, *arguments)


def test_a_picture_cannot_overwrite_a_source():
    result = CliRunner().invoke(graph.command, ["--picture", *PHASES])
    assert result.exit_code == 2
    assert "must end in .png" in result.output


def test_the_page_has_pictures_and_each_device_s_cost(tmp_path):
    (tmp_path / "k.c").write_text("""void f(int n, float *restrict a, const float *restrict b) {
    for (int i = 0; i < n; i++) a[i] = b[i] * b[i] + 1;
}""")
    output(explain, tmp_path / "k.c", "--cgra", "vector", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/png;base64,iVBOR") == 2
    assert all(each in page for each in ("original: ", "cpu, one thread: ", "cgra: ", "guessing n="))

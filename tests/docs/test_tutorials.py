"""The tutorials run in a real kernel, and show what their text says that they do."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
INTERVAL = r"\(([-+][\d.]+) to ([-+][\d.]+)\)"


@pytest.fixture
def executed(tmp_path, monkeypatch):
    """The text of each cell's output, by the start of that cell's last line."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # fits run in the kernel's own process

    def execute(name):
        notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        assert not any(cell.outputs or cell.execution_count for cell in cells), "store it without outputs"
        shutil.copytree(ROOT / "data", tmp_path / "data")
        (tmp_path / "notebooks").mkdir()
        before = set(tmp_path.rglob("*"))
        NotebookClient(
            notebook, timeout=600, resources={"metadata": {"path": tmp_path / "notebooks"}}
        ).execute()
        assert set(tmp_path.rglob("*")) == before
        for cell in cells:
            assert cell.outputs, cell.source
            assert not [output for output in cell.outputs if output.get("name") == "stderr"], cell.source
            if cell.source.endswith(";"):
                assert ["image/png" in output.data for output in cell.outputs] == [True], cell.source
        texts = [
            (cell.source.splitlines()[-1], cell.outputs[-1].get("data", {}).get("text/plain"))
            for cell in cells
        ]
        return lambda start: next(text for line, text in texts if line.startswith(start))

    return execute


def holds(text, truth):
    lower, upper = map(float, re.search(INTERVAL, text).groups())
    return lower < truth < upper


def test_a_mailbox_to_a_decision(executed):
    output = executed("1_mailbox")
    assert holds(output("effect"), 0.113)
    assert output("decision").startswith("ACT")
    assert output("bench.decide").startswith("ESCALATE")
    assert "scored on your decisions" in output("bench.score")


def test_your_own_graph_on_your_own_table(executed):
    output = executed("2_your_table")
    assert not holds(output('shops.effect("discount", "revenue")'), 64.3)
    assert "rain -> visits" in output("shops.check()")
    assert output("shops.check().verdict") == "'consistent'"
    assert holds(output('shops.effect("discount", "revenue", through'), 64.3)


def test_why_did_it_fail(executed):
    output = executed("3_why_did_it_fail")
    assert "Nothing was wrong" in output("trace")
    same, fresh = (
        float(re.search(r"true\) +([\d.]+)", output(f"deliveries.{question}"))[1])
        for question in ("counterfactual", "predict")
    )
    assert same < fresh
    assert "The mechanism packing_hours changed" in output("change")


def test_an_observational_study(executed):
    output = executed("4_study")
    assert not holds(output("first"), 3)
    assert "placebo warns" in output("first.judge")
    assert holds(output("second.judge"), 3)
    assert output("second.judge").count("fully_satisfactory") == 3

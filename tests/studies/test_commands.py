"""The study commands, through the command line and a real kernel, with no workspace."""

import hashlib
import json
import shutil
from pathlib import Path

import nbformat
import pytest
import yaml
from typer.testing import CliRunner

from doable import InputError, Workbench
from doable.cli import app, studying
from doable.studies import analyse, notebook
from tests.studies.tables import confounded

DATA = Path(__file__).parents[2] / "data"


def study(*words, code=0, answers=None):
    arguments = ["study", *map(str, words), "--json", "--workspace", "nowhere"]
    result = CliRunner().invoke(app, arguments, input=answers, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout[result.stdout.index("{") :]) if code == 0 else result.stderr


@pytest.fixture(scope="module")
def coaching(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coaching")
    spec = study("draft", "--plan", DATA / "coaching_plan.md", "--specs-dir", folder / "specs")["path"]
    return folder / "study", study(
        "loop", spec, "--output-dir", folder / "study", "--iterations", 4, "--seed", 5
    )


def test_the_loop_adds_the_missing_confounder_and_reports_both_runs(coaching):
    folder, loop = coaching
    assert (loop["stopped"], loop["verdict"]) == ("passed", "fully_satisfactory")
    assert [each["changes"] for each in loop["iterations"]] == [[], ["covariates: added aptitude"]]
    first, last = (json.loads((folder / f"iter_0{n}/results.json").read_text())["estimands"] for n in (1, 2))
    assert last["ate"]["ci_lower"] < 3 < last["ate"]["ci_upper"] < first["ate"]["ci_lower"]
    text = (folder / "oci_report.md").read_text()
    assert all(part in text for part in ("| iter_01 |", "| iter_02 |", "## Next steps", "units per arm"))


def test_an_iteration_holds_its_whole_record(coaching):
    iteration = coaching[0] / "iter_01"
    results = json.loads((iteration / "results.json").read_text())
    assert results["spec"] == yaml.safe_load((iteration / "spec.yaml").read_text())
    assert results["data_sha256"] == hashlib.sha256((DATA / "coaching.csv").read_bytes()).hexdigest()
    assert results["seed"] == 5
    assert {"doable", "numpy", "python"} <= results["versions"].keys()
    assert list(results["estimands"]) == ["ate", "att", "ato"]
    assert {"estimate", "stderr", "ci_lower", "ci_upper", "diagnostics"} <= results["estimands"]["ato"].keys()
    again = analyse(spec=results["spec"]).estimands["att"].estimate
    assert again == pytest.approx(results["estimands"]["att"]["estimate"])
    executed = nbformat.read(iteration / "analysis.ipynb", 4)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5
    assert not [output for output in outputs if output.output_type == "stream"]


def test_evaluate_and_revise_work_alone(coaching, tmp_path):
    first = shutil.copytree(coaching[0] / "iter_01", tmp_path / "study" / "iter_01")
    assert study("evaluate", first.parent)["estimands"]["ate"]["verdict"] == "satisfactory_with_caveats"
    revised = Path(study("revise", first, "--specs-dir", tmp_path / "specs")["path"])
    assert revised.name == "iter_02.yaml"
    assert revised.read_text() == (coaching[0] / "iter_02" / "spec.yaml").read_text()
    assert study("revise", coaching[0], "--specs-dir", tmp_path / "specs")["path"] is None

    results = json.loads((first / "results.json").read_text())
    results["estimands"]["att"]["stderr"] = float("nan")
    (first / "results.json").write_text(json.dumps(results))
    assert study("evaluate", first)["estimands"]["att"]["verdict"] == "not_satisfactory"
    (first / "results.json").write_text(json.dumps(results | {"version": 2}))
    assert "Upgrade" in study("evaluate", first, code=2)
    assert "holds no iteration" in study("evaluate", tmp_path, code=2)


def test_a_failed_template_is_kept_names_its_cell_and_gets_the_spec_as_data(tmp_path):
    question = "'''\"\"\"\n!echo hi\n{1 + 1} \\"
    sources = ["open('results.json', 'w').write(spec['question'])", "1 / 0"]
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), tmp_path / "n.ipynb"
    )
    spec = {"data_path": str(DATA / "coaching.csv"), "treatment": "t", "outcome": "y", "question": question}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(spec | {"analysis_notebook": "n.ipynb"}))
    (tmp_path / "out" / "iter_09").mkdir(parents=True)
    message = study("run", tmp_path / "s.yaml", "--output-dir", tmp_path / "out", code=2)
    assert "ZeroDivisionError" in message
    assert "cell 3 (1 / 0)" in message
    iteration = tmp_path / "out" / "iter_10"
    assert nbformat.read(iteration / "analysis.ipynb", 4).cells[2].outputs[0].ename == "ZeroDivisionError"
    assert (iteration / "unfinished_results.json").read_text() == question
    assert "its run failed" in study("evaluate", tmp_path / "out", code=2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "names no data"),
        ({"data_path": "gone.csv"}, "Cannot read"),
        ({"outcom": "y"}, "Did you mean"),
        ({"data_path": "s.yaml", "analysis_notebook": "s.yaml"}, "Cannot read the notebook"),
    ],
)
def test_a_spec_that_cannot_run_leaves_nothing(tmp_path, keys, message):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"treatment": "t", "outcome": "y", **keys}))
    assert message in study("run", tmp_path / "s.yaml", "--output-dir", tmp_path / "out", code=2)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def lopsided(tmp_path, monkeypatch):
    """A spec with poor overlap, whose runs skip the kernel."""

    def execute(_, path):
        analyse(spec=yaml.safe_load(path.with_name("spec.yaml").read_text())).save(path.parent)

    monkeypatch.setattr(notebook, "execute", execute)
    confounded(strength=4).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "data_path: t.csv\ntreatment: t\noutcome: y\nestimate_ato: false\ngroup:\n"
    )
    return tmp_path / "s.yaml"


def test_the_loop_says_when_it_changes_the_estimand(lopsided, tmp_path):
    loop = Workbench().study_loop(lopsided, tmp_path / "out")
    assert "ate" not in loop.estimands
    assert loop.estimands["ato"].verdict == "fully_satisfactory"
    for text in (repr(loop), loop.report.read_text().partition("## Diagnostics")[0]):
        assert "estimate_ate: true to false (this changes the estimand)" in text


def test_the_loop_stops_when_declined_or_spent(lopsided, tmp_path, monkeypatch):
    monkeypatch.setattr(studying, "_on_terminal", lambda: True)
    assert study("loop", lopsided, "--output-dir", tmp_path / "out", answers="n\n")["stopped"] == "declined"
    spent = study("loop", lopsided, "--output-dir", tmp_path / "out", "--iterations", 1)
    assert (spent["stopped"], len(spent["iterations"])) == ("iterations_spent", 2)


def test_a_loop_that_fails_still_reports_its_rounds_and_changed_data_is_noticed(lopsided, tmp_path):
    def spoil(_):
        (tmp_path / "t.csv").write_text("t,y\n1,1\n")
        return True

    with pytest.raises(InputError, match="not testable"):
        Workbench().study_loop(lopsided, tmp_path / "out", confirm=spoil)
    text = (tmp_path / "out" / "oci_report.md").read_text()
    assert all(part in text for part in ("stopped at an error", "| iter_01 |", "| iter_02 |", "| failed |"))
    assert "has changed since" in repr(Workbench().study_evaluate(tmp_path / "out" / "iter_01"))

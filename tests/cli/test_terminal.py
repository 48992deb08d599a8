"""The command line as people meet it, on one shared fit."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

from doable import InputError, Workbench
from doable.cli import app
from doable.cli.help import SECTIONS
from doable.results import Estimate
from tests.support import assert_recovers, coin, expit, node

DOABLE = str(Path(sys.executable).with_name("doable"))
COLOUR = r"\x1b\[[\d;]*3[0-8][\d;]*m"
LINEAR = {"shapes": {"dose": "linear", "m": "linear"}, "interactions": [["t", "old"]]}
GRAPH = {
    "old": node("binary"),
    "dose": node("continuous", knob=True),
    "t": node("binary", "old", knob=True),
    "m": node("continuous", "t"),
    "y": node("continuous", "old", "dose", "t", "m", **LINEAR),
    "won": node("binary", "t"),
}
COMMANDS = {
    f"{name} {inner}".strip(): command
    for name, outer in get_command(app).commands.items()
    for inner, command in getattr(outer, "commands", {"": outer}).items()
}


@pytest.fixture(scope="module")
def bench(declared):
    """`t` adds 1 to `y` through `m`, and 1 directly, or 3 for the old. A unit of `dose` adds 0.5."""
    rng, bench = np.random.default_rng(5), declared(GRAPH, utility={"won": 1})
    old, dose = np.arange(800) % 2, rng.normal(size=800)
    t = coin(rng, 2 * old - 1)
    m = t + rng.normal(size=800)
    y = 10 + 2 * old + 0.5 * dose + t * (1 + 2 * old) + m + rng.normal(size=800)
    table = pd.DataFrame({"old": old, "dose": dose, "t": t, "m": m, "y": y, "won": coin(rng, t - 0.5)})
    with (bench.workspace.root / "action_log.jsonl").open("w") as log:
        for place, row in enumerate(table.to_dict("records")):
            event = {"id": f"e{place:03}", "action": "go", "domain": "g", "time": "2025-01-01T00:00:00Z"}
            print(json.dumps(event | {"post_state": {"won": row.pop("won")}, "context": row}), file=log)
    bench.table = table
    bench.fit(seed=1, workers=1)
    return bench


@pytest.fixture
def copy(bench, tmp_path):
    return Workbench(shutil.copytree(bench.workspace.root, tmp_path / "copy"))


def run(bench, line):
    words = [*shlex.split(line), "--workspace", str(bench.workspace.root)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def answer(bench, line):
    result = run(bench, f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def environment(bench, **more):
    kept = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    return kept | {"DOABLE_WORKSPACE": str(bench.workspace.root), "TERM": "xterm", "COLUMNS": "80"} | more


def in_terminal(bench, line, **more):
    screen, terminal = pty.openpty()
    command, shown = [DOABLE, *line.split()], b""
    with subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=environment(bench, **more)
    ) as process:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):  # Linux ends it with an error
            while part := file.read(4096):
                shown += part
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize(
    ("options", "field", "truths", "sd_below"),
    [
        ("--treatment dose --values dose+2,dose", "estimate", [1], 0.1),
        ("--treatment t --ratio", "estimate", [14 / 11], 0.02),
        ("--treatment t --through m", "indirect", [1], 0.1),
        ("--treatment t --through m", "direct", [2], 0.12),
        ("--treatment t --by old", "estimate", [2, 4], 0.16),
        ("--treatment t --by old --ratio", "estimate", [12 / 10, 16 / 12], 0.02),
        ("--treatment t --quantile 0.9 --given old=false", "estimate", [2], 0.16),
        ("--treatment t --treatment dose --values 1&1,0&0", "estimate", [3.5], 0.14),
    ],
)
def test_each_kind_of_effect_finds_its_truth(bench, options, field, truths, sd_below):
    effects = answer(bench, f"effect g --outcome y {options}")["effects"]
    for effect, truth in zip(effects, truths, strict=True):
        assert_recovers(Estimate(**effect[field], samples=None), truth, sd_below=sd_below)


def test_a_prediction_takes_a_shift_and_a_quantile(bench):
    found = answer(bench, "predict --outcome y --do t=0 --do dose+=2 --given old=0 --quantile 0.9")
    assert_recovers(Estimate(**found["estimate"], samples=None), 11 + 1.2816 * 1.5, sd_below=0.15)


def test_the_only_domain_and_outcome_need_no_naming(bench):
    lost = f"e{bench.table.query('won + t == 0').index[0]:03}"
    for short, full in {
        "predict": "predict g --outcome won",
        "effect --treatment t": "effect g --treatment t --outcome won",
        "curve --treatment t": "curve g --treatment t --outcome won",
        f"counterfactual {lost} --do t=1": f"counterfactual g {lost} --do t=1 --outcome won",
        f"trace {lost}": f"trace g {lost} --want won=true",
        "trace": "trace g --want won=true",
        "causes": "causes g --want won=true",
        "graph": "graph g",
    }.items():
        assert answer(bench, short) == answer(bench, full)
    assert_recovers(bench.effect(treatment="t").effects[0].estimate, expit(0.5) - expit(-0.5), sd_below=0.05)
    assert "Did you mean 'email'" in run(bench, "trace emial").stderr


def test_nothing_is_guessed_among_several(copy):
    def declare(**keys):
        copy.workspace.graph_path("g").write_text(yaml.safe_dump({"nodes": GRAPH, **keys}))

    declare(utility={"won": -1})
    assert copy.trace().want == "won=false"
    for keys in ({"utility": {"won": 1, "y": 1}}, {}):
        declare(**keys)
        assert re.search("several outcomes: (won, y|y, won)", run(copy, "predict").stderr)
        assert "--want" in run(copy, "trace").stderr
    assert "Name the domain" in run(copy, "fit --data table.csv").stderr
    shutil.copytree(copy.workspace.estimates("g"), copy.workspace.estimates("email"))
    assert all("email, g" in run(copy, line).stderr for line in ("predict", "trace e001", "fit", "rollback"))
    shutil.rmtree(copy.workspace.root / "estimates")
    with pytest.raises(InputError, match="No domain has a fit"):
        copy.predict()


def test_status_gives_data_age_health_and_a_next_step_that_runs(bench, copy):
    def own():
        return next(each for each in answer(copy, "status")["domains"] if each["domain"] == "g")

    assert re.search(
        r"g +800 events +(just now|\d+ min ago) +ESS [\d,]+, R-hat 1\.0", run(copy, "status").stdout
    )
    assert answer(copy, own()["next_step"].removeprefix("doable "))["effects"]
    copy.record("g", "go")
    assert (own()["next_step"], own()["behind"]) == (
        "doable fit g",
        "The log has 801 events, and the fit saw 800.",
    )

    table = copy.workspace.root / "my table.csv"
    bench.table[:100].to_csv(table)
    copy.workspace.graph_path("g").write_text(yaml.safe_dump({"nodes": {"m": node("continuous")}}))
    assert own()["behind"] == "The graph has changed since the fit."
    copy.fit("g", table, seed=1, workers=1)
    assert (own()["behind"], own()["fitted_rows"], own()["next_step"]) == (None, 100, "doable check g")
    bench.table.to_csv(table)
    assert own()["next_step"] == f"doable fit g --data '{table}'"
    (copy.workspace.estimates("g") / "current.json").write_text("{")
    assert "Cannot read" in own()["behind"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name):
    path = name.split()
    example = CliRunner().invoke(app, [*path, "--help"]).stdout.partition("Example:")[2].replace("\\\n", " ")
    words = re.search(rf"doable {name}([^|)]*)", example)[1]
    assert COMMANDS[name].make_context(path[-1], shlex.split(words))


def test_help_goes_in_the_order_of_the_work():
    listed = re.findall(r"^  ([a-z]+)  ", CliRunner().invoke(app, ["--help"]).stdout, re.MULTILINE)
    assert listed == [name for names in SECTIONS.values() for name in names]
    assert CliRunner().invoke(app, ["--version"]).stdout == f"doable {version('doable')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pre", "predict"),
        ("predict --qua", "--quantile"),
        ("fit em", "email"),
        ("curve g --treatment d", "dose"),
    ],
)
def test_completion(bench, typed, offered):
    words = {"COMP_WORDS": f"doable {typed}", "COMP_CWORD": str(len(typed.split()))}
    env = environment(bench, _DOABLE_COMPLETE="complete_bash", **words)
    assert subprocess.run([DOABLE], env=env, capture_output=True, text=True).stdout.split() == [offered]


def test_colour_and_progress_are_for_terminals(bench):
    warned = "predict --outcome y --do dose=9"
    assert re.search(f"{COLOUR}Warning", in_terminal(bench, warned))
    assert not re.search(COLOUR, in_terminal(bench, warned, NO_COLOR="1"))
    assert "Checking g" in in_terminal(bench, "check")
    piped = subprocess.run(
        [DOABLE, "check"], env=environment(bench), capture_output=True, text=True, check=True
    )
    assert (piped.stderr, "\x1b" in piped.stdout, "The graph is" in piped.stdout) == ("", False, True)


@pytest.mark.parametrize(
    ("line", "unloaded"),
    [
        ("--help", "doable.workbench pydantic"),
        ("record g --action go", "numpy"),
        ("pending", "numpy"),
        ("predict --do t=1", "pandas xarray pymc numba scipy.special networkx matplotlib rich"),
        ("decide g --action go", "pandas xarray pymc numba scipy.special networkx matplotlib rich"),
    ],
)
def test_quick_commands_load_only_what_they_need(copy, line, unloaded):
    env = environment(copy, PYTHONPROFILEIMPORTTIME="1")
    done = subprocess.run([DOABLE, *line.split()], env=env, capture_output=True, text=True, check=True)
    loaded = {each.split("|")[-1].strip() for each in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & set(unloaded.split())

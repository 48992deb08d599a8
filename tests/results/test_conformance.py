"""Every kind of result has every view."""

import json
import pkgutil
from dataclasses import FrozenInstanceError, fields, replace
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pandas.api.types import is_scalar
from rich.cells import cell_len
from rich.console import Console

import doable
from doable import InputError, Workbench
from doable.results import Result, Table
from doable.studies import analyse
from doable.studies.findings import View
from doable.studies.runner import read_findings
from tests.support import coin, node

DATA = Path(__file__).parents[2] / "data"
MARKUP = "<b>$早$</b>"
GRAPH = {
    "z": node("continuous"),
    "t": node("categorical", "z", levels=["plain", MARKUP], knob=True),
    "m": node("continuous", "t"),
    "y": node("binary", "z", "t", "m"),
}
WITH_DRAWS = {"Prediction", "Effect", "Curve", "Counterfactual", "Trace", "Decision", "PriorCheck", "Fitted"}
WITH_DRAWS |= {"Demo", "Run", "Analysis", "Causes"}
WITH_FIGURES = WITH_DRAWS | {"Check", "Score", "Simulation", "Refit", "Rollback"}
WITH_FIGURES |= {"Findings", "Critique", "Loop"}


def kinds(base=Result):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("doable."):
            yield from (kind.__name__, *kinds(kind))


for module in pkgutil.walk_packages(doable.__path__, "doable."):
    import_module(module.name)
every_kind = pytest.mark.parametrize("kind", sorted(kinds()))


def log(bench, rng, count, effect):
    z = rng.normal(size=count)
    t = coin(rng, z)
    m = t + rng.normal(size=count)
    rows = zip(z, t, m, coin(rng, z + effect * t + 0.5 * m), strict=True)
    with (bench.workspace.root / "action_log.jsonl").open("a") as file:
        for time, (z, t, m, y) in zip(
            pd.date_range("2024-01-01", periods=count, freq="D"), rows, strict=True
        ):
            event = {
                "action": "go",
                "domain": "g",
                "time": time.isoformat(),
                "post_state": {"m": m, "y": bool(y)},
            }
            print(json.dumps(event | {"context": {"z": z, "t": GRAPH["t"]["levels"][t]}}), file=file)


def of_a_workspace(bench, folder):
    rng = np.random.default_rng(0)
    log(bench, rng, 300, effect=1)
    yield bench.fit(seed=1, workers=1)
    yield from (bench.status(), bench.check(), bench.check(prior=True), bench.schedule())
    yield from (bench.predict(do={"t": MARKUP}), bench.effect(treatment="t", by="z", through="m"))
    yield from (bench.curve(treatment="m"), bench.causes())
    failure = {"z": 0, "t": "plain", "m": 0, "y": False}
    yield from (bench.trace(observed=failure), bench.counterfactual(observed=failure, do={"t": MARKUP}))
    yield (decision := bench.decide("g", "delete_email"))
    yield from (bench.approve(decision.id, by=MARKUP), bench.record(decision=decision.id), bench.pending())
    yield bench.observe(decision.id, {"y": True})
    yield from (bench.audit_list(), bench.audit_show(decision.id), bench.audit_verify())
    yield bench.score(replay=True, folds=1, workers=1)
    log(bench, rng, 300, effect=-3)
    yield from (bench.refit(seed=1, workers=1), bench.rollback())
    yield bench.report(trace="latest", output=folder / "page.html")
    yield bench.simulate("g", output=folder / "table.csv", rows=50, seed=0)
    yield bench.backfill(DATA / "takeout.zip", dry_run=True)


def of_a_study(bench, folder):
    yield (draft := bench.study_draft(DATA / "coaching_plan.md", folder / "specs"))
    yield (run := bench.study_run(draft.path, folder / "run"))
    yield from (bench.study_evaluate(run.iteration), bench.study_revise(run.iteration, folder / "specs"))
    yield from (findings := read_findings(run.iteration), View(findings.effects()))
    yield bench.study_loop(draft.path, folder / "loop", iterations=1)
    yield analyse(
        pd.read_csv(DATA / "coaching.csv"), treatment="coached", outcome="sales", covariates=["tenure"]
    )


@pytest.fixture(scope="module")
def results(declared, tmp_path_factory):
    bench, folder = declared(GRAPH, utility={"y": 1}), tmp_path_factory.mktemp("results")
    found = [*of_a_workspace(bench, folder), *of_a_study(bench, folder), Workbench.demo(mails=200)]
    return {type(result).__name__: result for result in found}


@every_kind
def test_it_is_frozen_and_is_json(results, kind):
    result = results[kind]
    with pytest.raises(FrozenInstanceError):
        setattr(result, fields(result)[0].name, None)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))


@every_kind
def test_its_html_is_compact_and_holds_no_markup_of_the_users(results, kind):
    html = results[kind]._repr_html_()
    page = ElementTree.fromstring(html)
    assert {element.tag for element in page.iter()} <= {
        "div",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert "".join(page.itertext()).count(MARKUP) == repr(results[kind]).count(MARKUP)
    assert len(html) < 30_000


@every_kind
def test_its_tables_fit_80_columns(results, kind):
    class Tables(Result):
        def blocks(self):
            return (block for block in results[kind].blocks() if isinstance(block, Table))

    console = Console(width=80)
    with console.capture() as captured:
        Tables().print_to(console)
    paths_aside = [line for line in captured.get().splitlines() if " /" not in line]
    assert [line for line in paths_aside if cell_len(line) > 80] == []


@every_kind
def test_its_frame_is_tidy(results, kind):
    frame = results[kind].to_frame()
    assert frame.size
    assert frame.map(is_scalar).all(axis=None)
    for name in frame.filter(regex=r"(^|_)(mean|sd|lower|upper|rows)$"):
        assert frame[name].dtype.kind in "if" or frame[name].isna().all(), name
    if kind != "Fitted":
        numbers = frame.select_dtypes("number").to_numpy()
        assert all(np.isclose(numbers, each.mean).any() for each in results[kind].estimates().values())


@every_kind
def test_its_draws_are_those_of_its_estimates(results, kind):
    draws = results[kind].draws
    assert draws.dims == ("quantity", "draw")
    assert (draws.size > 0) == (kind in WITH_DRAWS)
    for name, estimate in results[kind].estimates().items():
        assert draws.sel(quantity=name).mean() == pytest.approx(estimate.mean, abs=0.2 * estimate.sd + 1e-9)


@every_kind
def test_it_plots_on_the_axes_given_or_says_that_it_holds_no_figures(results, kind):
    figure, ax = plt.subplots()
    try:
        assert results[kind].plot(ax=ax) is ax
        assert ax.has_data()
        assert plt.get_fignums()[-1] == figure.number
    except InputError as error:
        assert kind not in WITH_FIGURES
        assert "nothing to draw" in str(error)
    finally:
        plt.close(figure)


def test_frames_have_the_useful_columns(results):
    effect, frame = results["Effect"], results["Effect"].to_frame()
    assert frame[["by", "value", "versus"]].drop_duplicates().to_numpy().tolist() == [["z", MARKUP, "plain"]]
    assert frame["naive"].tolist() == [each.naive for each in effect.effects]
    assert (frame["direct_mean"] + frame["indirect_mean"]).tolist() == pytest.approx(frame["mean"].tolist())
    assert results["Trace"].to_frame()["blame"].sum() == pytest.approx(1)
    assert results["Fitted"].to_frame()["node"].tolist() == list(results["Fitted"].nodes)
    assert results["Score"].to_frame().loc[0, ["domain", "outcome"]].tolist() == ["g", "P(y=true)"]
    assert results["Refit"].to_frame().set_index("domain").loc["g", "state"] == "refitted"
    assert list(replace(results["Pending"], pending=()).to_frame()) == list(results["Pending"].to_frame())
    assert results["Decision"].to_frame()["probability_best"].sum() == pytest.approx(1)


def test_the_draws_of_causes_give_their_intervals(results):
    found = results["Causes"]
    for cause in found.causes:
        ends = found.draws.sel(quantity=cause.node).quantile([0.025, 0.975]).values
        assert ends == pytest.approx(
            [cause.lower, cause.upper], abs=0.06 * (cause.upper - cause.lower) + 1e-9
        )

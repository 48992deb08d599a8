import shutil

import numpy as np
import pytest

from doable import Workbench
from doable.studies import analyse
from tests.reports.desk import GRAPH, OUTCOME, STRANGER, WHO, log
from tests.studies.tables import confounded


@pytest.fixture(scope="session")
def desk(declared):
    """Fitted twice on its log, with decisions of each kind, their outcomes and a trace."""
    bench, rng = declared(GRAPH, utility={OUTCOME: 1}), np.random.default_rng(5)
    log(bench, rng, 700)
    bench.fit("g", seed=1, workers=1)
    log(bench, rng, 200)
    bench.refit(seed=1, workers=1)
    for place, who in enumerate(WHO[:3]):
        decided = bench.decide(
            "g", "write", given={"contact": who}, options=["noise=true"], time="2025-06-01"
        )
        event = bench.record(decision=decided.id, time="2025-06-02")
        bench.observe(event.id, {OUTCOME: place > 0})
    bench.decision = decided
    bench.waiting = bench.decide("g", "delete_email", given={"contact": STRANGER}, options=["noise=true"])
    bench.settled = bench.decide("g", "delete_email", given={"contact": WHO[1]}, options=["noise=true"])
    bench.approve(bench.settled.id, by="me")
    observed = {"contact": WHO[2], "tone": "冷淡 $x^^$", "words": 9, "noise": False, "mood": False}
    bench.traced = bench.trace("g", want=f"{OUTCOME}=true", observed=observed)
    return bench


@pytest.fixture
def copied(desk, tmp_path):
    return Workbench(shutil.copytree(desk.workspace.root, tmp_path / "copy"))


@pytest.fixture(scope="session")
def analysis():
    names = {"x": r"$\oops$ 年龄", "t": "<script>ran=1</script>", "y": "$_$ 销量"}
    table = confounded(200).rename(columns=names).assign(contact=np.resize(WHO[:3], 200))
    return analyse(table, treatment=names["t"], outcome=names["y"], subgroups=["contact"])


@pytest.fixture(scope="session")
def written(desk, analysis, tmp_path_factory):
    """Each kind of page, by name."""
    folder = tmp_path_factory.mktemp("pages")
    return {
        "domain": desk.report().path,
        "index": desk.workspace.root / "reports" / "index.html",
        "masked": desk.report(output=folder / "masked.html", mask=True).path,
        "trace": desk.report(output=folder / "trace.html", trace="latest").path,
        "study": desk.report(output=folder / "study.html", study=analysis).path,
    }

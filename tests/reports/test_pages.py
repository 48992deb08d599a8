import json
import re
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from doable.cli import app
from doable.reports import groups
from doable.reports.activity import Traced
from doable.studies.iterations import SPEC
from tests.reports.desk import COLD, GRAPH, OUTCOME, STRANGER, WARM, WHO, Page, true_effect_of_warmth


def test_the_advice_holds_the_truth_and_leaves_out_what_is_null_unknown_or_out_of_range(written):
    advice = Page(written["domain"]).sections["advice"]
    sentence = rf"Set tone to {re.escape(WARM)} rather than {re.escape(COLD)} .*?interval (\S+) to (\S+)\)"
    lower, upper = map(float, re.search(sentence, advice).groups())
    assert lower < 100 * true_effect_of_warmth() < upper
    assert re.findall(r"Set (\w+) to", advice) in (["tone", "words"], ["words", "tone"])
    assert int(re.search(r"Set words to (\d+)", advice)[1]) <= 6
    assert re.search(
        "(No clear gain|Only a lead) noise.*Cannot say mood.*unseen.*absent.*not in the data", advice
    )


def test_every_section_is_filled_from_the_workspace(desk, written):
    page = Page(written["domain"])
    effect = desk.effect("g", "tone", OUTCOME).effects[0].estimate
    assert f"{100 * abs(effect.mean):.1f} (" in page.sections["effects"]
    assert {"naive difference", "95% band", "rows", "pooled", "raw", "perfect", "hidden"} <= set(page.drawn)
    assert "3 predictions. A judgement takes 30" in page.sections["record"]
    assert "The fit in use is shaded" in page.sections["record"]
    waiting, _, rest = page.sections["activity"].partition("Recent decisions")
    assert f"doable approve {desk.waiting.id}" in waiting
    assert desk.settled.id not in waiting
    assert all(text in rest for text in (desk.settled.id, desk.decision.id, STRANGER, desk.traced.verdict))
    assert re.search("independences.*900 rows.*Least ESS", page.sections["checks"])
    assert "no common cause" in page.sections["assumptions"]


def test_a_small_group_is_pulled_furthest(desk):
    (spread,) = groups.spreads(desk._fit("g"), [OUTCOME])
    pulls = [abs(raw - pooled) for _, raw, pooled in sorted(spread.dots)]
    assert pulls[0] > max(pulls[1:])


def test_users_text_is_text_and_a_page_is_private_and_whole(written):
    for path in written.values():
        page = Page(path)
        assert not {"script", "img", "link", "image"} & set(page.tags[page.tags.index("title") :])
        assert not re.search("https?:|onerror=ran\\(1\\)>", path.read_text(encoding="utf-8"))
        assert path.stat().st_mode & 0o777 == 0o600
    assert OUTCOME in Page(written["domain"]).drawn
    assert WHO[1] in Page(written["domain"]).drawn
    assert r"$\oops$ 年龄" in Page(written["study"]).drawn


def test_a_trace_comes_back_from_the_trail_as_it_was(desk, written):
    stored = Traced.find(desk._trail(), "latest", None)
    assert json.dumps(stored.trace.to_dict()) == json.dumps(desk.traced.to_dict())
    assert Traced.find(desk._trail(), stored.id[:8], "g") == stored
    assert WARM in Page(written["trace"]).sections["fixes"]


def test_a_study_in_a_folder_gets_its_page_there(desk, analysis, tmp_path):
    analysis.save(tmp_path / "iter_01")
    (tmp_path / "iter_01" / SPEC).write_text(yaml.safe_dump(analysis.spec))
    page = Page(desk.report(study=tmp_path).path)
    assert (tmp_path / "iter_01" / "report.html").is_file()
    assert str(analysis.estimands["ate"]) in page.sections["answer"]
    assert "iter_01" in page.sections["iterations"]


def test_a_changed_graph_gets_no_advice_and_empty_sections_say_what_fills_them(copied):
    nodes = GRAPH | {"noise": GRAPH["noise"] | {"parents": ["words"]}}
    copied.workspace.graph_path("g").write_text(yaml.safe_dump({"nodes": nodes}))
    copied.workspace.audit_path.write_text('{"kind": "decision"}\n')
    (copied.workspace.estimates("g") / "history.json").unlink()
    page = Page(copied.report().path)
    assert "Set " not in page.sections["advice"]
    assert re.search("doable fit g.*This page lacks the decisions", page.sections["advice"])
    assert re.search("--replay.*doable refit", page.sections["record"])
    assert re.search("doable decide g.*doable trace g", page.sections["activity"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["email"], "doable fit email"),
        (["--output", "{root}"], "is a folder"),
        (["--output", "{root}/action_log.jsonl"], "so it stays"),
        (["--trace", "ffffff"], "holds no trace"),
        (["--study", "{root}"], "holds no iteration"),
        (["g", "--study", "{root}"], "stands alone"),
        (["--index", "--mask"], "unmasked"),
    ],
)
def test_bad_input_names_its_cause(desk, arguments, message):
    root = str(desk.workspace.root)
    run = CliRunner().invoke(app, ["report", *(a.format(root=root) for a in arguments), "--workspace", root])
    assert run.exit_code == 2
    assert message in run.stderr


def test_the_nightly_job_writes_pages_without_pymc_and_only_when_they_are_out_of_date(copied):
    copied.refit(seed=1, workers=1)  # takes in the recorded decisions
    folder = copied.workspace.root / "reports"
    (folder / ".kept" / "g.checked.json").write_text("{")
    (folder / "g.html").unlink()
    code = "import sys, doable; doable.Workbench(sys.argv[1]).refit(); sys.exit('pymc' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, copied.workspace.root], check=True)
    assert "has not been checked" in Page(folder / "g.html").sections["checks"]
    index = Page(folder / "index.html")
    assert re.search("1 escalation waiting.*Set tone", index.sections["cards"])
    assert "doable fit email" in index.sections["lacking"]
    before = (folder / "g.html").stat().st_mtime_ns
    copied.refit()
    assert (folder / "g.html").stat().st_mtime_ns == before

    copied.approve(copied.audit_list(waiting=True).entries[0].id, by="me")
    (folder / "g.html").unlink()
    (folder / "g.html").mkdir()
    failing = copied.refit(domains="g")
    assert failing.exit_code == 0
    assert "could not be refreshed" in failing.workspaces[0].domains[0].warnings[0]
    assert "could not be refreshed" in Page(folder / "index.html").everything

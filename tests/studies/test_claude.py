"""The --llm roles, through the real SDK, against a mock server on loopback."""

import json
import shutil
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from doable import InputError, Workbench
from doable.studies import analyse
from doable.studies.iterations import new_iteration
from doable.studies.spec import Spec
from tests.studies.tables import confounded

READING = {"treatment": "t", "outcome": "y", "covariates": ["x", "w"]}
TABLE = confounded(strength=4).round(6).assign(name=[f"patient{i}" for i in range(1000)], town="north")
TABLE.loc[0, "town"] = "hamlet"


class Service(BaseHTTPRequestHandler):
    """Answers with the server's `replies` in turn: a status, a stop reason, or a document."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        reply = self.server.replies.pop(0)
        body = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "mock",
            "content": [{"type": "text", "text": '{"treat' if isinstance(reply, str) else json.dumps(reply)}],
            "stop_reason": reply if isinstance(reply, str) else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        failed = isinstance(reply, int)
        self.send_response(reply if failed else 200)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(
            json.dumps({"type": "error", "error": {"message": "no"}} if failed else body).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def service(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        server.requests, server.replies = [], []
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path / "workspace")


@pytest.fixture
def draft(bench, service, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)

    def make(*replies, more=""):
        service.replies += replies
        (tmp_path / "plan.md").write_text(f"Using t.csv, did the pill help the score?\n{more}")
        return bench.study_draft(tmp_path / "plan.md", tmp_path / "specs", llm=True).spec

    return make


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    spec = Spec.parse(READING | {"spare_covariates": ["before"], "ato_threshold": 0.15}, "spec")
    spec = spec.changed({"subgroups": ["town"]})
    iteration = new_iteration(tmp_path_factory.mktemp("study"), spec)
    analyse(TABLE, spec).save(iteration)
    return iteration


@pytest.fixture
def iteration(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study" / "iter_01")


def assessment(**verdicts):
    opinions = [
        {"estimand": key, "verdict": verdict, "reason": "I doubt it."} for key, verdict in verdicts.items()
    ]
    return {"summary": "See ![this](http://example.org).", "verdicts": opinions}


def test_prose_becomes_a_spec_and_no_row_is_sent(draft, service):
    assert draft(429, READING).items() >= READING.items()
    sent = json.dumps(service.requests[-1])
    assert "did the pill help" in sent
    assert "north" in sent
    assert "# Writing specs" in sent
    assert not any(cell in sent for cell in ("patient", "hamlet", *map(str, TABLE.y)))


def test_labelled_lines_outrank_the_model(draft):
    spec = draft(READING, more="Outcome: before\nTreatment: whether they took the pill")
    assert (spec["treatment"], spec["outcome"]) == ("t", "before")


def test_the_model_cannot_drop_a_labelled_covariate(draft):
    spec = draft(READING | {"exclude": ["x", "name"]}, more="Covariates: x, w")
    assert spec["exclude"] == ["name"]


def test_a_table_without_a_header_is_not_sent(bench, service, tmp_path):
    TABLE[1:].to_csv(tmp_path / "t.csv", index=False, header=False)
    (tmp_path / "plan.md").write_text("Data: t.csv")
    with pytest.raises(InputError, match="looks like a row"):
        bench.study_draft(tmp_path / "plan.md", tmp_path / "specs", llm=True)
    assert not service.requests


def test_an_invalid_spec_goes_back_with_its_fault(draft, service):
    assert draft(READING | {"outcome": "score"}, READING | {"ato_threshold": 0.7}, READING)["outcome"] == "y"
    faults = [message["content"] for message in service.requests[-1]["messages"][2::2]]
    assert "'score' is not a column" in faults[0]
    assert "ato_threshold" in faults[1]


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([429] * 4, "rate limit"),
        ([401], "ANTHROPIC_API_KEY"),
        ([404], "llm_model"),
        ([500] * 4, "service failed"),
        (["max_tokens"], "cut off"),
        (["refusal"], "refusal"),
        (["end_turn"] * 3, "3 invalid answers"),
        ([READING | {"analysis_notebook": "mine.ipynb"}] * 3, "analysis_notebook"),
        ([READING | {"outcome": None}], "Which column is the outcome"),
    ],
)
def test_a_failure_is_named_and_writes_no_spec(draft, service, tmp_path, replies, message):
    with pytest.raises(InputError, match=message):
        draft(*replies)
    assert not service.replies
    assert not (tmp_path / "specs").exists()


def test_the_workspace_names_the_model_and_overrides_a_skill(bench, draft, service):
    own = bench.workspace.root / "skills" / "writing-specs" / "SKILL.md"
    own.parent.mkdir(parents=True)
    own.write_text("Our house rule.")
    bench.workspace.config_path.write_text("llm_model: ours")
    draft(READING)
    (request,) = service.requests
    assert request["model"] == "ours"
    assert "Our house rule." in request["system"]
    assert "# Writing specs" not in request["system"]
    assert "# Running notebooks" in request["system"]


def test_a_missing_key_or_extra_is_named(draft, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(InputError, match="Set ANTHROPIC_API_KEY"):
        draft()
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(InputError, match=r"pip install \".\[llm\]\""):
        draft()


def test_the_model_makes_verdicts_stricter_and_never_milder(bench, service, iteration):
    rules = bench.study_evaluate(iteration).estimands
    assert (rules["ate"].verdict, rules["ato"].verdict) == ("not_satisfactory", "fully_satisfactory")
    opinion = assessment(ate="fully_satisfactory", att=rules["att"].verdict, ato="not_satisfactory")
    service.replies += [assessment(ate="not_satisfactory"), opinion]
    bench.study_evaluate(iteration, llm=True)
    critique = json.loads((iteration / "critique.json").read_text())
    assert (
        critique["estimands"]["ate"]["verdict"]
        == critique["estimands"]["ato"]["verdict"]
        == "not_satisfactory"
    )
    assert [each["estimand"] for each in critique["review"]["disagreements"]] == ["ate", "ato"]
    text = (iteration / "oci_report.md").read_text()
    assert "I doubt it." in text
    assert "![this]" not in text
    sent = json.dumps(service.requests)
    assert ("north" in sent, "hamlet" in sent, "patient" in sent) == (True, False, False)


def test_a_failed_review_leaves_the_report_by_rule(bench, service, iteration):
    service.replies.append("refusal")
    with pytest.raises(InputError, match="report by rule"):
        bench.study_evaluate(iteration, llm=True)
    assert "ATE, not_satisfactory" in (iteration / "oci_report.md").read_text()


def test_the_model_revises_blind_and_within_bounds(bench, service, iteration, tmp_path):
    bench.study_evaluate(iteration)
    service.replies += [
        {"reason": "More.", "add_covariates": ["name"]},
        {"reason": "More.", "outcome": "w"},
        {"reason": "More.", "add_covariates": ["before"], "ato_threshold": 0.2},
    ]
    revision = bench.study_revise(iteration, tmp_path / "specs", llm=True)
    assert Spec.load(revision.path).covariates == ("x", "w", "before")
    assert "ato_threshold: 0.15 to 0.2 (this changes the estimand)" in revision.changes
    shown = service.requests[0]["messages"][0]["content"]
    assert not any(word in shown for word in ('"estimate"', "ci_lower", "stderr", "robustness"))

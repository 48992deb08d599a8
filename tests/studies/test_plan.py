"""Drafting by rule, from plans as people type them."""

import pytest

from doable import InputError, Workbench
from doable.studies.spec import Spec
from tests.studies.tables import confounded

PLANS = [
    "Data: my data.csv\nTreatment: t\nOutcome: y\nCovariates: x, ad spend\n",
    "\ufeff# Plan\r\n\r\n- **Data:** `my data.csv`\r\n- **Treatment**: `t` (1 = yes)\r\n* Outcome: Y.\r\n"
    "1. Confounders: x and Ad_Spend\r\n",
    "## Dataset\n\nmy data.csv\n\n## Treatment\nt\n\n## Outcome\ny - in euros\n\n## Covariates\n"
    "- x (a, and b)\n- `ad spend`\n\nNote: prose is left alone.\n",
    "| field | value |\n| --- | --- |\n| Data file | my data.csv |\n| Treatment column | t |\n"
    "| Outcome | y |\n| Adjust for | x; ad spend |\n",
    "We use `my data.csv`.\n\ntreatment = t\noutcome: the yield (y)\ncovariates: [x,\n  ad spend]\n",
    "**Data**\nmy data.csv\n\n## 2. Treatment\n\nt\n\nOutcome\n---\ny\n\n**Covariates**\n"
    "\n- x\n\n- ad spend\n",
    "- [x] Data: my data.csv\n<!--\nOutcome: x\n-->\n- Treatment: t\n- Outcome: y\n- Covariates\n  - x\n"
    "  - ad spend\n- Ask Finance\n",
    "Data: my data.csv\nTreatment: t\nOutcome: y\nControl variables: `x` + `ad spend`\n",
    "Data: my data.csv\nTreatment: t\nOutcome: y\nCovariates: x\n- ad spend\n",
]
BASE = "Data: my data.csv\nTreatment: t\n"


@pytest.fixture
def draft(tmp_path):
    confounded(60).rename(columns={"w": "ad spend"}).to_csv(tmp_path / "my data.csv", index=False)

    def make(text, **options):
        (tmp_path / "plan.md").write_bytes(text.encode())
        bench = Workbench(tmp_path / "nowhere")
        return Spec.load(bench.study_draft(tmp_path / "plan.md", tmp_path / "specs", **options).path)

    return make


@pytest.mark.parametrize("text", PLANS)
def test_every_layout_gives_the_same_spec(draft, tmp_path, text):
    path = str(tmp_path / "my data.csv")
    assert draft(text) == Spec(data_path=path, treatment="t", outcome="y", covariates=("x", "ad spend"))


def test_further_labels_reach_the_spec(draft):
    spec = draft(
        BASE + "Outcome: y\nCovariates: everything except x\nPlacebo: before\nEstimands: ATT and ATO\n"
        "ATO threshold: 0.2\nPopulation intervals: yes\nGroup: none\nSeed: 4"
    )
    assert (spec.covariates, spec.exclude, spec.placebo_outcome, spec.group) == (None, ("x",), "before", None)
    assert (spec.estimands, spec.ato_threshold, spec.population_intervals) == (("att", "ato"), 0.2, True)
    assert draft(BASE + "Outcome: y\nCovariates: none", seed=9).covariates == ()


@pytest.mark.parametrize(
    "line",
    [
        "Covariates: all (excluding before)",
        "Covariates: Everything EXCEPT `before`.",
        "Do not control for: before",
        "Post-treatment variables (do not adjust): before",
        "**Measured after treatment**\n- before",
    ],
)
def test_a_column_that_the_plan_keeps_out_stays_out(draft, line):
    spec = draft(f"{BASE}Outcome: y\n{line}")
    assert spec.exclude + spec.post_treatment == ("before",)


@pytest.mark.parametrize(
    ("words", "estimands"),
    [
        ("ATT, not ATE", ("att",)),
        ("average treatment effect on the treated", ("att",)),
        ("all but ATT", ("ate", "ato")),
    ],
)
def test_estimands_in_words(draft, words, estimands):
    assert draft(f"{BASE}Outcome: y\nEstimand: {words}").estimands == estimands


def test_a_linked_table_keeps_its_name(draft, tmp_path):
    (tmp_path / "my data.csv").symlink_to((tmp_path / "my data.csv").rename(tmp_path / "blob"))
    assert draft(BASE + "Outcome: y").data_path.endswith("my data.csv")


def test_a_missing_outcome_is_asked_for_and_specs_are_never_overwritten(draft, tmp_path):
    asked = []
    assert draft(BASE, ask=lambda question: asked.append(question) or "y").outcome == "y"
    assert asked[0].startswith("Which column is the outcome?")
    draft(BASE + "Outcome: x")
    assert [Spec.load(path).outcome for path in sorted((tmp_path / "specs").iterdir())] == ["y", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE, "Which column is the outcome"),
        (BASE + "Outcome: TBD", "Which column is the outcome"),
        ("Treatment: t\nOutcome: y", "Which file"),
        (BASE + "Outcome: befor", "Did you mean 'before'"),
        (BASE + "Outcome: y, x", "one column"),
        (BASE + "Outcome: y\nOutcome: x", "twice"),
        (BASE + "Outcome: y\nPost-treatmnet: x", "Write 'post treatment'"),
        (BASE + "Outcome: y\nCovariates: x, age", "'age', which is not a column"),
        (BASE + "Outcome: y\nCovariates: x, not `before`", "unclear"),
        (BASE + "Outcome: y\nCovariates: `x` or `before`", "unclear"),
        (BASE + "Outcome: y\nRecorded later on: before", "which is no label"),
        ("Data: gone.csv\nTreatment: t\nOutcome: y", "Cannot read"),
        ("a" * 100_001, "limit"),
    ],
    ids=range(13),
)
def test_a_bad_plan_writes_nothing_and_says_why(draft, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        draft(text)
    assert not (tmp_path / "specs").exists()

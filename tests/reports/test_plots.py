import io

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

from doable.errors import InputError
from doable.nightly.history import KnobEffect, Moved
from doable.nightly.summary import DomainRefit, Refit, WorkspaceRefit
from doable.reports.plots import drawing
from doable.reports.wording import breadth, clipped
from doable.workbench.fitted import Fitted
from tests.reports.desk import OUTCOME, WARM, WHO

WANT = f"{OUTCOME}=true"
RESULTS = {
    "effect": lambda b: b.effect("g", "tone", OUTCOME, by="contact"),
    "ratio": lambda b: b.effect("g", "words", OUTCOME, ratio=True),
    "levels": lambda b: b.curve("g", "tone", OUTCOME),
    "prediction": lambda b: b.predict("g", OUTCOME, given={"contact": WHO[1]}),
    "decision": lambda b: b.decision,
    "counterfactual": lambda b: b.counterfactual(
        "g", outcome=OUTCOME, do={"tone": WARM}, observed={OUTCOME: False, "words": 4}
    ),
    "trace": lambda b: b.traced,
    "causes": lambda b: b.causes("g", want=WANT),
    "check": lambda b: b.check("g"),
    "prior": lambda b: b.check("g", prior=True),
    "score": lambda b: b.score("g"),
    "fit": lambda b: Fitted.of("g", b._version("g")),
}


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", [*RESULTS, "study"])
def test_each_result_draws_on_the_axes_given(name, desk, analysis):
    result, ax = analysis if name == "study" else RESULTS[name](desk), Figure().subplots()
    assert result.plot(ax=ax) is ax
    assert ax.lines or ax.patches
    ax.figure.savefig(io.BytesIO(), dpi=30)  # the names would be syntax errors as formulas
    assert any(mark in text.get_text() for text in ax.findobj(Text) for mark in ("$", "%", "utility"))


def test_an_effect_is_drawn_where_it_is_beside_its_naive_figure(desk):
    matplotlib.use("agg")
    effect = desk.effect("g", "tone", OUTCOME)
    ax, (contrast,) = effect.plot(), effect.effects
    lines = {line.get_label(): list(line.get_xdata()) for line in ax.lines}
    pyplot.close(ax.figure)
    assert lines["effect, 95% interval"] == [
        getattr(contrast.estimate, k) for k in ("lower", "mean", "upper")
    ]
    assert lines["naive difference"] == [contrast.naive]


def test_a_curve_marks_the_doses_beyond_the_data(desk):
    ax = desk.curve("g", "words", OUTCOME, [3, 5, 60]).plot(Figure().subplots())
    assert [list(line.get_xdata()) for line in ax.lines if line.get_label() == "beyond the data"] == [[60]]


def test_a_page_ignores_the_users_own_settings_of_matplotlib(desk):
    usual = drawing(desk.traced).svg()
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "font.size": 30}):
        assert drawing(desk.traced).svg() == usual


def test_a_result_with_nothing_to_draw_says_so(desk):
    with pytest.raises(InputError, match="nothing to draw"):
        desk.status().plot()


def test_a_long_name_keeps_both_its_ends():
    short = clipped("客户" * 30 + "\n_7", 10)
    assert breadth(short) <= 10
    assert short.startswith("客户")
    assert short.endswith("_7")


def test_a_refit_draws_the_effects_that_moved_and_a_simulation_its_truth(desk, tmp_path):
    before, after = (KnobEffect("t", "y", True, False, mean, 0.1, mean - 0.2, mean + 0.2) for mean in (1, 2))
    domain = DomainRefit("g", "refitted", moved=(Moved(before, after),))
    ax = Refit((WorkspaceRefit(tmp_path, domains=(domain,)),), 0).plot(Figure().subplots())
    drawn = {line.get_label(): list(line.get_xdata()) for line in ax.lines}
    assert (drawn["before"], drawn["now"]) == ([1], [1.8, 2, 2.2])
    simulated = desk.simulate("email", output=tmp_path / "mail.mbox", rows=50, seed=1)
    assert simulated.plot(Figure().subplots()).lines[0].get_xdata()[1] == simulated.truth[0].effect

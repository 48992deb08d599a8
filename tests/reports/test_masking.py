import pytest

from doable.reports.masking import Mask
from tests.reports.desk import OUTCOME, STRANGER, WHO, Page

PARTS = ("ines", "example.org", "小明", "<script>", "Neil", "Zoltan", "12345", "Tarrant")


def test_a_masked_page_names_no_contact_in_text_figures_or_attributes(written):
    plain, masked = Page(written["domain"]), Page(written["masked"])
    assert [part for part in PARTS if part in plain.everything] == list(PARTS)
    assert [part for part in PARTS if part.casefold() in masked.everything.casefold()] == []
    assert "contact A" in masked.drawn
    assert masked.sections["advice"] == plain.sections["advice"]
    assert ("href", "index.html") not in masked.attributes


def test_traces_and_studies_are_masked_too(desk, analysis, written, tmp_path):
    for name, source in (("trace", desk.traced), ("study", analysis)):
        masked = Page(desk.report(output=tmp_path / "page.html", mask=True, **{name: source}).path)
        assert WHO[2] in Page(written[name]).everything
        assert not [who for who in (*WHO, STRANGER, "ran(1)</") if who in masked.everything]
    assert OUTCOME in Page(desk.report(trace="latest", mask=True).path).drawn


@pytest.mark.parametrize(
    ("label", "text", "expected"),
    [
        ("Ann Lee", "call_ann lee, not Ann Leeds", "call_contact A, not Ann Leeds"),
        ("王小明", "给王小明写信", "给contact A写信"),
        (17, "contact '17' gains 0.17 in 17 rows", "contact 'contact A' gains 0.17 in 17 rows"),
        ("reply", "P(reply_received) of reply", "P(reply_received) of contact A"),
        ("a\\b'\"", "contact " + repr("a\\b'\""), "contact 'contact A'"),
        ("team/bo li", "ask Bo Li", "ask contact A"),
        ("bob", "'bob@example.org' or +4915100000000", "'contact B' or contact C"),
    ],
)
def test_a_contact_is_masked_in_prose_and_nothing_else_is(label, text, expected):
    content = ({"contact": label}, text)
    assert Mask([], ["reply_received"]).over(content) == ({"contact": "contact A"}, expected)

import shutil
from itertools import combinations

import numpy as np
import pytest

from doable.graph.schema import Graph
from doable.reports import diagram, pages
from tests.support import node

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
BOXES = "all => all.map(e => e.getBoundingClientRect()).map(r => [r.left, r.top, r.right, r.bottom])"
STICKING_OUT = """() => [...document.querySelectorAll('.card :not(.diagram *, svg :not(text))')].filter(e => {
    const own = e.getBoundingClientRect(), card = e.closest('.card').getBoundingClientRect();
    return own.width && (own.left < card.left || own.right > card.right);
}).map(e => e.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS.split())
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def tab(browser):
    """The page's own policy is off, so that escaping alone has to hold."""
    tab = browser.new_page(bypass_csp=True)
    tab.add_init_script("window.ran = () => { window.ran = 1 }")
    return tab


@pytest.mark.parametrize("name", ["domain", "index", "trace", "study"])
def test_a_page_fits_the_screen_asks_for_nothing_and_runs_nothing(name, written, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(written[name].as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1280, 768, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(STICKING_OUT) == []
    assert requests == [written[name].as_uri()]
    assert tab.evaluate("[typeof ran, document.scripts.length, document.images.length]") == ["function", 0, 0]


def test_thirty_nodes_are_legible(tab, tmp_path):
    rng, names = (
        np.random.default_rng(1),
        [f"{stem}_{n}" for n in range(10) for stem in ("age", "days_since_last_order", "客户满意度")],
    )
    nodes = {
        name: node(
            "continuous",
            *map(str, rng.choice(names[: i // 5 * 5], 2, False) if i >= 5 else ()),
            knob=i % 7 == 0,
        )
        for i, name in enumerate(names)
    }
    svg = diagram.of_graph(Graph.parse({"nodes": nodes}, ""), names[1:], names[-1:]).svg()
    template = '{% extends "base.html" %}{% import "parts.html" as parts %}'
    template += (
        "{% block main %}{{ parts.diagram(svg, 30, {}) }}{% endblock %}{% block footer %}{% endblock %}"
    )
    text = pages._environment().from_string(template).render(svg=svg, masked=False)
    tab.goto(pages.write(tmp_path / "graph.html", text).as_uri())
    for width in (360, 1280):
        tab.set_viewport_size({"width": width, "height": 900})
        boxes, labels = (tab.eval_on_selector_all(each, BOXES) for each in (".node", "svg text"))
        assert len(boxes) == 30
        assert not any(
            a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in combinations(boxes, 2)
        )
        assert all(
            any(b[0] <= t[0] and b[1] <= t[1] and t[2] <= b[2] and t[3] <= b[3] for b in boxes)
            for t in labels
        )
        assert min(bottom - top for _, top, _, bottom in labels) >= 10
    assert tab.evaluate("(e => e.scrollWidth <= e.clientWidth)(document.querySelector('.diagram'))")
    tab.hover(".node.n29")
    lit = tab.eval_on_selector_all(".edge", "all => all.filter(e => getComputedStyle(e).opacity == 1).length")
    assert lit == 2

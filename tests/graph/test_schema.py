import pandas as pd
import pytest

from doable import InputError
from tests.support import node

TABLE = pd.DataFrame({"x": [0.5, 1, 2, 3] * 5, "c": list("abcc") * 5, "y": [0, 1, 1, 0] * 5})
ROOTS = "nodes:\n  x: {type: continuous}\n  c: {type: categorical}\n"


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (
            "nodes: {x: {type: binary, parents: [y]}, y: {type: binary, parents: [x]}}",
            r"cycle: \w -> \w -> \w",
        ),
        (ROOTS + "  y: {type: binary, parents: [xx]}", "'xx' is not a node. Did you mean 'x'"),
        (ROOTS + "  y: {type: binary, parent: [x]}", "unknown key 'parent'. Did you mean 'parents'"),
        (ROOTS + "  y: {type: binery}", "Did you mean 'binary'"),
        (ROOTS + "  y: {parents: [x]}", "type: this is required"),
        (ROOTS + "  y: {type: binary, parents: x}", "should be a list"),
        (ROOTS + "  x: {type: binary}", "line 4: 'x' is given twice"),
        (ROOTS + "  y: {type: binary, parents: [x], shapes: {x: smoth}}", "Did you mean 'smooth'"),
        (ROOTS + "  y: {type: binary, parents: [c], shapes: {c: increasing}}", "unordered"),
        (ROOTS + "  y: {type: binary, parents: [x], varying: [x]}", "add a group"),
        (ROOTS + "  y: {type: binary, parents: [x], priors: {z: {sd: 1}}}", "unknown 'z'"),
        (ROOTS + "  y: {type: binary, parents: [x], priors: {x: {sd: -1}}}", "greater than 0"),
        (ROOTS + "  y: {type: binary, when: x}", "must name a binary node"),
        (ROOTS + "  y: {type: binary, censored: x}", "takes no `censored`"),
        (ROOTS + "  y: {type: binary}\nutility: {yy: 1}", "Did you mean 'y'"),
        ("nodes: {c: {type: categorical, levels: [a, b]}}", "no level 'c'"),
        ("nodes: {c: {type: binary}}", "3 different values"),
        ("nodes: {c: {type: ordinal}}", "Give their order"),
        ("nodes: {x: {type: proportion}}", "between 0 and 1, got 2"),
        ("nodes: {y: {type: binary}}\nversion: 2", "Upgrade doable"),
        ("nodes: [", "not valid YAML"),
        ("nodes: " + "[" * 5000, "nests deeper"),
        (
            "a: &a [1, 1]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "holds over",
        ),
    ],
)
def test_a_faulty_graph_gets_one_clear_message(graph, message, declared):
    with pytest.raises(InputError, match=message):
        declared(graph).fit("g", TABLE)


def test_too_many_levels_are_refused_with_the_remedy(declared):
    with pytest.raises(InputError, match=r"50,000 levels.*type: group"):
        declared({"c": node("categorical")}).fit("g", pd.DataFrame({"c": range(50_000)}))


def test_exports_keep_names_as_text(declared):
    bench = declared({'a"b': node("hidden"), "x]-->y": node("binary", 'a"b', knob=True)})
    assert bench.graph("g").splitlines()[2:5] == [
        '  n0 [label="a\\"b", shape=ellipse, style=dashed]',
        '  n1 [label="x]-->y", shape=box]',
        "  n0 -> n1",
    ]
    assert bench.graph("g", "mermaid").splitlines()[1:] == [
        '  n0(["a#34;b"])',
        "  style n0 stroke-dasharray: 4 4",
        '  n1["x#93;#45;#45;#62;y"]',
        "  n0 --> n1",
    ]

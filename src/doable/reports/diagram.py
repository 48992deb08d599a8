"""A causal graph as boxes and arrows. Shape, line and colour each tell the kinds of node apart."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from doable.graph.schema import Graph
from doable.queries.hindsight.tracing import Trace
from doable.reports.drawing import BLUE, FAINT, FONT, GREEN, INK, MUTED, RED, VIOLET, Drawing, room
from doable.reports.layout import Layout, arrange
from doable.reports.wording import breadth, clipped
from doable.results import shown

MOST_NODES = 80
LINE, PADDING, HEAD, EMS = 14, 8, 6, 10.5
USUAL_WIDTH, GAPS = 920, (44, 110)

type Kind = Literal["knob", "outcome", "measured", "group", "unobserved", "broken"]
LOOKS: dict[Kind, tuple[str, str, str, float]] = {
    "knob": ("#e3ecff", BLUE, "#173c8f", 12),
    "outcome": (GREEN, GREEN, "white", 2),
    "measured": ("white", FAINT, INK, 2),
    "group": ("#f3eefc", VIOLET, "#52308a", 2),
    "unobserved": ("#f8f9fb", FAINT, MUTED, 2),
    "broken": ("#fde9e7", RED, "#8f1f18", 2),
}
"""The fill, the outline, the text's colour and the corners' radius."""


@dataclass(frozen=True)
class Box:
    kind: Kind
    causes: Sequence[str]
    note: str = ""


def of_graph(graph: Graph, observed: Collection[str], outcomes: Collection[str]) -> Drawing:
    def box(name: str) -> Box:
        node = graph.nodes[name]
        if name not in observed:
            return Box("unobserved", node.causes, "hidden" if node.is_hidden else "no data")
        if name in outcomes:
            return Box("outcome", node.causes)
        return Box("knob" if node.knob else "group" if node.is_group else "measured", node.causes)

    return diagram("The causal graph", {name: box(name) for name in _nearest(graph, outcomes)})


def of_trace(trace: Trace, knobs: Collection[str] = ()) -> Drawing:
    causes = {n.node: [link.parent for link in trace.links if link.child == n.node] for n in trace.nodes}
    values = {n.node: "unknown" if n.value is None else shown(n.value) for n in trace.nodes}
    parents, broken = {link.parent for link in trace.links}, {link.child for link in trace.broken_links}
    changed = {*knobs, *(name for fix in trace.fixes for name in fix.do)}

    def kind(name: str) -> Kind:
        if name in broken:
            return "broken"
        return "outcome" if name not in parents else "knob" if name in changed else "measured"

    boxes = {
        name: Box(kind(name), causes.get(name, ()), values.get(name, ""))
        for name in [*causes, *sorted(parents - causes.keys())]
    }
    return diagram(f"Wanted {trace.want}" + (": broken links are red" if broken else ""), boxes)


def _nearest(graph: Graph, outcomes: Collection[str]) -> list[str]:
    """Of a graph too large to read, the nodes that are the fewest links from its outcomes."""
    found = list(outcomes)
    for name in found:
        found += [cause for cause in graph.nodes[name].causes if cause not in found]
    kept = list(dict.fromkeys([*found, *graph.nodes]))[:MOST_NODES]
    return [name for name in graph.nodes if name in kept]


def diagram(title: str, boxes: Mapping[str, Box]) -> Drawing:
    causes = {name: [cause for cause in box.causes if cause in boxes] for name, box in boxes.items()}
    lines = {
        name: [*_wrapped(name), *([clipped(box.note, EMS + 2)] if box.note else [])]
        for name, box in boxes.items()
    }
    heights = {name: max(LINE * len(lines[name]) + 12, 3.5 * len(causes[name])) for name in boxes}
    layout = arrange(causes, heights)
    widths = np.zeros(max(layout.columns.values()) + 1)
    for name, column in layout.columns.items():
        widths[column] = max(widths[column], max(map(breadth, lines[name])) * FONT + 2 * PADDING)
    gap = np.clip((USUAL_WIDTH - widths.sum()) / max(len(widths) - 1, 1), *GAPS)
    lefts = np.cumsum(widths + gap) - widths - gap
    width, number = lefts[-1] + widths[-1], {name: place for place, name in enumerate(boxes)}
    spans = list(zip(lefts, lefts + widths, strict=True))

    def paint(ax: Axes) -> None:
        across, down = room(ax)
        scale = min(across / width, down / layout.height, 1.3)
        ax.set(xlim=(0, across / scale), ylim=(down / scale, 0), xticks=[], yticks=[])
        ax.set_axis_off()
        for name, box in boxes.items():
            column, broken = layout.columns[name], box.kind == "broken"
            (left, right), y = spans[column], layout.y[name, column]
            arriving = sorted(causes[name], key=lambda cause: layout.y[cause, column - 1])
            ports = y + np.linspace(-1, 1, len(arriving) + 2)[1:-1] * heights[name] / 2
            for cause, port in zip(arriving, ports, strict=True):
                unseen = "unobserved" in (boxes[cause].kind, box.kind)
                ax.add_artist(
                    PathPatch(
                        _link(layout, spans, cause, name, port), fill=False, clip_on=False,
                        color=RED if broken else "#c3cad5" if unseen else "#8591a3",
                        linewidth=scale * (1.7 if broken else 1.1), zorder=1 + broken - unseen,
                        linestyle=(0, (4, 2)) if unseen or broken else "-",
                        gid=f"edge n{number[cause]} n{number[name]}",
                    )
                )  # fmt: skip
            frame = (left, y - heights[name] / 2, right - left, heights[name])
            _box(ax, box, lines[name], frame, scale, f"node n{number[name]}")

    described = "; ".join(
        f"{name} ({box.kind})" + (f" from {shown(causes[name])}" if causes[name] else "")
        for name, box in boxes.items()
    )
    return Drawing(title, paint, layout.height, width + 8, (4, 4, 2, 2), described)


def _wrapped(name: str) -> list[str]:
    whole = clipped(name, 2 * EMS)
    if breadth(whole) <= EMS:
        return [whole]
    joints = [match.end() for match in re.finditer(r"[ _\-…](?=.)", whole)]
    halves = ((whole[:cut], whole[cut:]) for cut in joints or range(1, len(whole)))
    return list(min(halves, key=lambda pair: max(map(breadth, pair))))


def _link(layout: Layout, spans: list[tuple[float, float]], cause: str, node: str, port: float) -> Path:
    first, *lanes = layout.route(cause, node)
    points, codes = [(spans[first[1]][1], layout.y[first])], [Path.MOVETO]
    tip = spans[layout.columns[node]][0] - 1
    for left, right, y in [*((*spans[lane[1]], layout.y[lane]) for lane in lanes), (tip - HEAD, tip, port)]:
        x, before = points[-1]
        points += [((x + left) / 2, before), ((x + left) / 2, y), (left, y), (right, y)]
        codes += [Path.CURVE4] * 3 + [Path.LINETO]
    for side in (-2.4, 2.4):
        points += [(tip, port), (tip - 4.2, port + side)]
        codes += [Path.MOVETO, Path.LINETO]
    return Path(points, codes)


def _box(
    ax: Axes, box: Box, lines: list[str], frame: tuple[float, float, float, float], scale: float, gid: str
) -> None:
    (fill, outline, ink, radius), (x, y, width, height) = LOOKS[box.kind], frame
    for shift in (3, 0) if box.kind == "group" else (0,):
        ax.add_artist(
            FancyBboxPatch(
                (x + shift, y - shift), width, height, f"round,pad=0,rounding_size={radius}",
                facecolor=fill, edgecolor=outline, linewidth=1.2 * scale, zorder=3, clip_on=False,
                linestyle=(0, (3, 2)) if box.kind == "unobserved" else "-", gid=gid,
            )
        )  # fmt: skip
    for place, line in enumerate(lines):
        is_note = bool(box.note) and place == len(lines) - 1
        ax.text(
            x + width / 2, y + (height - LINE * len(lines)) / 2 + LINE * (place + 0.78), line, ha="center",
            size=scale * (FONT - is_note), color=ink, style="italic" if is_note else "normal", zorder=4,
        )  # fmt: skip

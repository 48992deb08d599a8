"""A figure that is yet to be drawn: on a notebook's axes, or as SVG for a page."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import rcParams, style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from doable.reports.wording import MINUS, clipped, legible
from doable.studies.figures import wide_fonts

INK, MUTED, FAINT, RULE = "#1b2330", "#5d6878", "#98a2b3", "#e6e9ee"
BLUE, GREEN, AMBER, RED, VIOLET = "#2456c4", "#0a7a5e", "#c06a00", "#c2342b", "#7a4cc0"
SERIES = (BLUE, GREEN, VIOLET, AMBER, RED, MUTED)
FONT, SMALL = 12.0, 11.0
POINTS_PER_INCH = 72
LARGE = ((1e9, "B"), (1e6, "M"), (1e3, "k"))

_PAGE_STYLE = {
    "svg.fonttype": "none",  # real text, which the reader's browser sets in its own fonts
    "svg.hashsalt": "doable",
    "font.size": FONT,
    "axes.prop_cycle": f"cycler(color={list(SERIES)})",
}
_global_settings = Lock()


@dataclass(frozen=True)
class Drawing:
    """Sizes are in points, each of which is about a pixel on a page. The usual width fits a phone."""

    title: str
    paint: Callable[[Axes], object]
    height: float = 160
    width: float = 340
    margins: tuple[float, float, float, float] = (44, 10, 42, 24)
    """Left, right, bottom and top. Fixed, since a layout engine doubles the time of a drawing."""
    description: str = ""
    """What it shows, for those who cannot see it."""

    def on(self, ax: Axes | None = None) -> Axes:
        if ax is None:
            from matplotlib import pyplot

            ax = self._axes(pyplot.figure(), max(self.width, 480), border=12)
        self._paint(ax)
        heading = clipped(self.title, max(room(ax)[0] / (FONT + 1), 32))
        ax.set_title(heading, loc="left", y=1, pad=self.margins[3] + 4, size=FONT + 1, color=INK)
        keep_as_text(ax, wide_fonts())
        return ax

    def svg(self) -> Markup:
        return as_svg(lambda: self._paint(self._axes(Figure(), self.width)), self.title, self.description)

    def _axes(self, figure: Figure, width: float, border: float = 0) -> Axes:
        """A border also makes room for the title."""
        left, right, bottom, top = (margin + border for margin in self.margins)
        height, width = self.height + bottom + top + 1.5 * border, width + 2 * border
        figure.set_layout_engine("none")
        figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
        return figure.add_axes(
            (left / width, bottom / height, 1 - (left + right) / width, self.height / height)
        )

    def _paint(self, ax: Axes) -> Axes:
        self.paint(dress(ax))
        return ax


def dress(ax: Axes) -> Axes:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=MUTED, labelsize=SMALL, length=3, left=False)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, size=SMALL)
    return ax


def room(ax: Axes) -> tuple[float, float]:
    """The axes' width and height in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def number_axis(axis: Axis, *, percent: bool = False, sign: str = "", whole: bool = False) -> None:
    def tick(value: float, _: object) -> str:
        value = float(f"{value * (100 if percent else 1):.10g}")
        unit, letter = next(((u, letter) for u, letter in LARGE if abs(value) >= max(u, 1e4)), (1, ""))
        text = format(value / unit, f"{sign},.7g").replace("-", MINUS) + letter if value else "0"
        return text + "%" * (percent and not sign)

    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(FuncFormatter(tick))


def legend(ax: Axes, columns: int = 3) -> None:
    """Above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=SMALL,
        labelcolor=MUTED,
        borderpad=0,
        borderaxespad=0.3,
        handlelength=1.3,
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.25,
    )


def keep_as_text(artist: Axes | Figure, fonts: tuple[str, ...] = ()) -> None:
    """No formulas between dollar signs, and a font for what the usual one lacks."""
    for text in artist.findobj(Text):
        text.set(text=legible(text.get_text()), parse_math=False, usetex=False)
        if fonts and not text.get_text().isascii():
            text.set_fontfamily([*rcParams["font.family"], *fonts])


def as_svg(draw: Callable[[], Axes], title: str, description: str = "", *, tight: bool = False) -> Markup:
    """Inline SVG, whatever the user's own settings of matplotlib."""
    file = io.BytesIO()
    with _global_settings, style.context(["default", _PAGE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = draw().get_figure(root=True)
        assert figure is not None
        keep_as_text(figure)
        figure.savefig(file, format="svg", transparent=True, bbox_inches="tight" if tight else None)
    root = ElementTree.fromstring(file.getvalue())
    for element in list(root.iter()):
        _tidy(element)
    width = round(float(root.attrib["viewBox"].split()[2]))
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": legible(f"{title}. {description}".strip()),
        "style": f"--width:{width}px",
    }
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _tidy(element: ElementTree.Element) -> None:
    """No namespaces, no metadata, no rules that would style the whole page, and no ids that repeat."""
    element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
    element.tag, element.tail = element.tag.rpartition("}")[2], None
    element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    if element.tag == "g" and (name := element.attrib.pop("id", "")).startswith(("node ", "edge ")):
        element.set("class", name)
    if element.tag == "text":
        element.set("style", re.sub(r"font-family:[^;]*;? ?", "", element.get("style", "")))
    if path := element.get("d"):
        element.set("d", re.sub(r"(\.\d\d)\d+", r"\1", " ".join(path.split())))

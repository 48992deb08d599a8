"""A result as a notebook shows it. The styles are inline, and take their colours from the page."""

from collections.abc import Iterable, Sequence

from doable.results.parts import Table, shown

STYLES = {"Warning: ": "border-left:3px solid #e0a000;padding-left:.5em", "Note: ": "opacity:.7"}


def as_html(blocks: Iterable[str | Table]) -> str:
    parts = "".join(_table(each) if isinstance(each, Table) else _paragraph(each) for each in blocks if each)
    # The classes keep MathJax away from dollar signs in users' text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'


def _paragraph(text: str) -> str:
    style = next((style for start, style in STYLES.items() if text.startswith(start)), "")
    return f'<p style="margin:.3em 0;white-space:pre-wrap;{style}">{_escaped(text.strip())}</p>'


def _table(table: Table) -> str:
    head = f"<thead>{_row(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(_row(cells, "td") for cells in table.rows)
    return (
        '<div style="max-height:32em;overflow:auto">'
        f'<table style="margin:.3em 0;width:auto">{head}<tbody>{body}</tbody></table></div>'
    )


def _row(cells: Sequence[object], tag: str) -> str:
    texts = (
        f'<{tag} style="text-align:left;padding:.2em .6em">{_escaped(shown(cell))}</{tag}>' for cell in cells
    )
    return f"<tr>{''.join(texts)}</tr>"


def _escaped(text: str) -> str:
    from html import escape  # its table of entities is slow to load

    return escape(text)

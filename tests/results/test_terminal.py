from dataclasses import dataclass

import pytest
from rich.cells import cell_len
from rich.console import Console

from doable.results import Result, Table

INTERVAL = "(0.024 to 0.270)"
TABLE = Table(
    ("option", "expected utility (95%)", "P(reply_received=true)", "best"),
    [("subject_style=question, 时间=早上", f"0.107 {INTERVAL}", f"0.107 {INTERVAL}", "81%")],
)


@dataclass(frozen=True, repr=False)
class Of(Result):
    parts: tuple

    def blocks(self):
        return iter(self.parts)


def printed(width, *parts):
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        Of(parts).print_to(console)
    return captured.get().splitlines()


@pytest.mark.parametrize("width", [120, 80, 68, 60, 44])
def test_a_table_fits_without_splitting_or_losing_anything(width):
    lines = printed(width, TABLE)
    text = "\n".join(lines)
    assert max(map(cell_len, lines)) <= width
    assert text.count(INTERVAL) == 2
    whole = "".join([*TABLE.header, *TABLE.rows[0]])
    assert sorted("".join(text.split()).replace("─", "")) == sorted(whole.replace(" ", ""))
    assert ("─" in text) == (width > 44), "the narrowest goes row by row"


def test_columns_line_up_after_wide_characters():
    header, _, row = printed(120, TABLE)
    assert cell_len(row[: row.index("81%")]) == header.index("best")


def test_sentences_wrap_on_a_terminal_only_and_commands_never():
    sentence, command = "Many words. " * 12 + "The end.", "0 3 * * * doable refit" + " /a/workspace" * 9
    *wrapped, last = printed(80, sentence, command)
    assert (len(wrapped), " ".join(wrapped).split(), last) == (2, sentence.split(), command)
    assert repr(Of((sentence, command))).splitlines() == [sentence, command]


def test_users_text_cannot_drive_the_terminal():
    hostile = "\x1b[2J[bold]a\rb"
    assert "\n".join(printed(80, hostile, Table((hostile,), [(hostile,)]))).count("�[2J[bold]a�b") == 3

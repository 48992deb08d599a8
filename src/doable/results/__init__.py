"""What every command returns: a frozen record that reads well as text, HTML, JSON and a DataFrame."""

from doable.results.parts import LEVEL, UNLISTED, Estimate, Table, plain, printable, shown
from doable.results.result import Result

__all__ = ["LEVEL", "UNLISTED", "Estimate", "Result", "Table", "plain", "printable", "shown"]

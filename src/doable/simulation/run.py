"""`simulate`: data with known effects, and those effects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from doable.errors import InputError, did_you_mean
from doable.graph.schema import Graph
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries.effects import usual_values
from doable.queries.population import Population
from doable.queries.question import Arm, Question
from doable.queries.statements import Change, Outcome
from doable.results import Result, Table, shown
from doable.simulation.tables import simulate_table
from doable.simulation.worlds import TrueEffect, worlds

MAX_ROWS = 5_000_000
MOST_PAIRS = 12
WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": lambda table, path: _for_spreadsheets(table).to_csv(path, index=False),
    ".tsv": lambda table, path: _for_spreadsheets(table).to_csv(path, index=False, sep="\t"),
    ".jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, double_precision=15),
    ".parquet": lambda table, path: table.to_parquet(path),
}


@dataclass(frozen=True, repr=False)
class Simulation(Result):
    path: Path
    rows: int
    seed: int
    truth: tuple[TrueEffect, ...]
    next_step: str

    def blocks(self) -> Iterator[str | Table]:
        yield f"Wrote {self.rows:,} rows to {self.path}, with seed {self.seed}. The true effects:"
        yield Table(
            ("treatment", "", "outcome", "effect"),
            [
                (t.treatment, f"{shown(t.value)} vs {shown(t.versus)}", t.outcome, t.effect)
                for t in self.truth
            ],
        )
        yield f"Next: {self.next_step}"


def simulate(domain: str, graph: Graph, output: Path | None, rows: int, seed: int) -> Simulation:
    """A built-in domain's own kind of export comes from its world. Any other file is a table drawn from
    the graph."""
    world = worlds().get(domain)
    path = output or Path(domain + (world.SUFFIX if world else ".csv"))
    suffixes = [*WRITERS, *([world.SUFFIX] if world else [])]
    if not 10 <= rows <= MAX_ROWS:
        raise InputError(f"--rows must be from 10 to {MAX_ROWS:,}, got {rows}.")
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot simulate {domain} as a {path.suffix!r} file. {did_you_mean(path.suffix, suffixes)}"
        )
    if path.exists():
        raise InputError(
            f"{path} exists, and simulated data never replaces a file. "
            "Remove it, or name another with --output."
        )
    try:
        if world and path.suffix.lower() == world.SUFFIX:
            command = f"doable backfill {path} {world.BACKFILL_OPTIONS}".strip()
            truth, next_step = (
                world.simulate(path, rows, seed),
                f"{command}, in a workspace that holds none of your own data",
            )
        else:
            table, model = simulate_table(graph, rows, np.random.default_rng(seed))
            WRITERS[path.suffix.lower()](table, path)
            truth, next_step = list(_true_effects(graph, model, seed)), f"doable fit {domain} --data {path}"
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Check the path.") from None
    return Simulation(path, rows, seed, tuple(truth), next_step)


def _true_effects(graph: Graph, model: Fit, seed: int) -> Iterator[TrueEffect]:
    """Of the knobs, or else of the parents, on the utility's outcomes, or else on the last nodes."""
    data = model.data
    measured = [name for name in data.modelled if not graph.nodes[name].is_hidden]
    knobs = [name for name in measured if graph.nodes[name].knob]
    outcomes = list(graph.utility) or [
        _as_outcome(model, name) for name in reversed(measured) if not graph.children(name)
    ]
    questions = {
        text: Question(model, Outcome.parse(data, text), Population.of(data), seed) for text in outcomes
    }
    pairs = [
        (treatment, text)
        for text, question in questions.items()
        for treatment in knobs or measured
        if treatment
        in (graph.ancestors([question.outcome.name]) if knobs else graph.nodes[question.outcome.name].parents)
    ]
    for treatment, text in pairs[:MOST_PAIRS]:
        changes = [Change.parse(data, treatment, value) for value in usual_values(data, treatment)]
        *means, base = (
            questions[text].means([Arm({treatment: change}) for change in changes]).samples.mean(axis=1)
        )
        yield from (
            TrueEffect(treatment, text, c.value, changes[-1].value, float(mean - base))
            for c, mean in zip(changes, means, strict=False)
        )


def _as_outcome(model: Fit, name: str) -> str:
    family = model.data.families[name]
    return f"{name}={family.levels[0]}" if isinstance(family, Levelled) and not family.ordered else name


def _for_spreadsheets(table: pd.DataFrame) -> pd.DataFrame:
    texts = [column.dropna().unique() for _, column in table.items() if column.dtype == "str"]
    for text in chain(table.columns, *texts):
        if text.startswith(("=", "@")) or (text.startswith(("+", "-")) and "(" in text):
            raise InputError(
                f"A spreadsheet would run {text!r} as a formula. Write .parquet or .jsonl instead."
            )
    return table

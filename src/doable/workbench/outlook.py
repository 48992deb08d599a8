"""Which questions a domain's events can already answer, judged as a fit would see them."""

from collections.abc import Sequence

import numpy as np

from doable.backfill.summary import Outlook
from doable.data.config import bare_name
from doable.data.events import Event, event_frame
from doable.data.workspace import Workspace
from doable.errors import InputError
from doable.graph.identify import NotIdentified, identify
from doable.models.dataset import Dataset
from doable.workbench import sources

FEWEST_ROWS = 30
MORE = "doable backfill PATH"


def outlook(workspace: Workspace, domain: str, events: Sequence[Event], timezone: str) -> Outlook:
    from doable.models.encoding import encode  # with pandas, once the exports have left the memory

    graphs = {bare_name(name): path for name, path in workspace.graphs().items()}
    if (path := graphs.get(bare_name(domain))) is None:
        wanted = workspace.root / "graphs" / f"{domain}.yaml"
        return Outlook(
            f"doable fit {domain}",
            obstacle=f"It has no graph yet. Write {wanted}; `doable init` adds the built-in ones.",
        )
    try:
        data = encode(sources.graph(path), event_frame(events), timezone, is_log=True)
    except InputError as error:
        return Outlook(MORE, obstacle=str(error))
    nodes = data.declared.nodes
    results = {name for event in events for name in event.post_state}
    outcomes = [
        name
        for name, node in nodes.items()
        if name in data.declared.utility or ((node.source or name) in results and name in data.families)
    ]
    knobs = tuple(name for name in nodes if nodes[name].knob and name in data.values)
    questions = {
        name: askable
        for name in outcomes
        if (askable := tuple(knob for knob in knobs if can_ask(data, knob, name)))
    }
    return Outlook(
        next_step=f"doable fit {path.stem}" if questions else MORE,
        knobs=knobs,
        settled={name: _settled(data, name, events) for name in outcomes},
        questions=questions,
        constant=tuple(data.constants),
        absent=tuple(
            name
            for name, node in nodes.items()
            if not node.is_hidden and name not in data.values and name not in data.constants
        ),
        obstacle=None
        if questions
        else f"No effect can be estimated yet. That takes {FEWEST_ROWS} settled rows in which both an "
        "outcome and a knob vary.",
    )


def _settled(data: Dataset, name: str, events: Sequence[Event]) -> int:
    if name in data.values:
        return int((data.observed(name) & ~data.is_censored(name)).sum())
    field = data.declared.nodes[name].source or name
    return sum(not event.pending and event.post_state.get(field) is not None for event in events)


def can_ask(data: Dataset, knob: str, outcome: str) -> bool:
    if outcome not in data.values or knob not in data.graph.ancestors([outcome]):
        return False
    rows = data.observed(outcome) & data.observed(knob)
    if rows.sum() < FEWEST_ROWS or not all(np.ptp(data.values[name][rows]) for name in (knob, outcome)):
        return False
    try:
        identify(data.graph, [knob], outcome)
    except NotIdentified:
        return False
    return True

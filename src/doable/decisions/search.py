"""The options to weigh when none are offered: each knob's settings, and the best of them together."""

from collections.abc import Callable, Mapping
from itertools import product
from math import prod

import numpy as np

from doable.decisions.fields import source
from doable.decisions.history import ELAPSED, WAITED
from doable.decisions.request import Choice, action_set_by, reads_action
from doable.decisions.utility import Option, Valuer, in_range
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
FEW_COMBINATIONS = 16


def search(valuer: Valuer, is_safe: Callable[[Option], bool]) -> list[Option]:
    settings = _settings(valuer)

    def choice(chosen: Mapping[str, Value]) -> Choice:
        ordered = tuple((name, chosen[name]) for name in settings if name in chosen)
        return Choice(action_set_by(ordered, valuer.context.graph) or valuer.context.request.action, ordered)

    singles = [choice({name: value}) for name, values in settings.items() for value in values]
    if prod(map(len, settings.values())) <= FEW_COMBINATIONS:
        every = [choice(dict(zip(settings, values, strict=True))) for values in product(*settings.values())]
        return valuer.value([choice({}), *singles, *every])
    options = valuer.value([choice({}), *singles])
    # Add the best setting of each knob in turn, the most promising first.
    together: dict[str, Value] = {}
    combinations = []
    for option in sorted(filter(is_safe, options), key=lambda option: -option.utility.mean):
        if not option.choice.settings:
            break
        together = dict(option.choice.settings) | together
        if len(together) > 1:
            combinations.append(choice(together))
    return options + valuer.value(combinations)


def _settings(valuer: Valuer) -> dict[str, list[Value]]:
    """For each knob that is still free and can move the utility."""
    fit, context = valuer.fit, valuer.context
    outcomes = {question.outcome.name for question in valuer.questions.values()}
    fixed = {*context.population.given, *context.filled} & fit.graph.nodes.keys()
    free = fit.graph.ancestors(outcomes) - outcomes - fixed - fit.graph.ancestors(fixed)
    free -= {n for n in free if source(context.graph, n) in (ELAPSED, WAITED)}  # only waiting sets these
    table, settings = context.population.table(), {}
    rows = context.population.rows(table)
    for name in fit.data.modelled:
        node, family = context.graph.nodes[name], fit.data.families[name]
        if (
            name not in free
            or not node.knob
            or (context.population.action and reads_action(context.graph, name))
        ):
            continue
        if not (rows & fit.data.exists(name, table)).any():
            continue
        codes = (
            np.arange(len(family.levels), dtype=float)
            if isinstance(family, Levelled)
            else _doses(fit.data.values[name][fit.data.observed(name)], node.range, whole=family.discrete)
        )
        if values := [family.show(code) for code in codes if in_range(node, family, np.array([code]))]:
            settings[name] = values
    return settings


def _doses(seen: np.ndarray, limits: tuple[float, float] | None, *, whole: bool) -> list[float]:
    allowed = seen if limits is None else seen[(limits[0] <= seen) & (seen <= limits[1])]
    if not len(allowed):
        return []
    doses = np.quantile(allowed, QUANTILES, method="nearest")
    digits = 0 if whole else 2 - int(np.floor(np.log10(np.ptp(doses) or 1)))
    return sorted(set(doses.round(digits).tolist()))

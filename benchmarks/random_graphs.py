"""Random structural models whose effects are known.

Nothing here comes from doable, so a mistake in the engine cannot cancel against the same one in the truth.
Levels are held as codes until the table is written. Rows lie along the last axis of every value.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

Array = np.ndarray
Values = dict[str, Array]
Rng = np.random.Generator

REPEATS = 50  # in a batch
MAX_BATCHES = 12
QUESTIONS = 3
LEVELS = {
    "categorical": ["red", "green", "blue", "amber"],
    "ordinal": ["lowest", "low", "middle", "high", "highest"],
}
SKEWED = ("count", "positive", "duration")


@dataclass(frozen=True)
class Question:
    treatment: str
    outcome: str  # NODE for a mean; NODE=LEVEL or NODE<=T for a probability
    value: float | str
    versus: float | str
    truth: float
    outcome_type: str
    truth_error: float  # the Monte Carlo standard error of `truth`


@dataclass(frozen=True)
class Case:
    graph: dict[str, Any]
    table: pd.DataFrame
    questions: list[Question]


# Laws: how a value follows from its predictor


@dataclass(frozen=True)
class Law:
    """Each draw inverts a distribution function, so the same uniforms couple the two arms of a question."""

    draw: Callable[[Array, Array], Array]  # of the predictor and uniforms
    mean: Callable[[Array], Array] | None = None
    cdf: Callable[[Array, float], Array] | None = None
    size: int = 0  # the number of levels


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def binary(rng: Rng) -> Law:
    base = rng.uniform(-1, 1)
    return Law(
        draw=lambda eta, u: (u < special.expit(base + eta)).astype(float),
        mean=lambda eta: special.expit(base + eta),
    )


def with_levels(cdf: Callable[[Array, float], Array], size: int) -> Law:
    return Law(draw=lambda eta, u: sum(u > cdf(eta, code) for code in range(size - 1)), cdf=cdf, size=size)


def categorical(rng: Rng) -> Law:
    """Its predictor has one more axis, the last, for the levels."""
    base = rng.uniform(-0.5, 0.5, rng.integers(3, 5))

    def cdf(eta: Array, code: float) -> Array:
        return special.softmax(base + eta, axis=-1)[..., : int(code) + 1].sum(axis=-1)

    return with_levels(cdf, len(base))


def ordinal(rng: Rng) -> Law:
    shares = rng.dirichlet(np.full(rng.integers(3, 6), 12))
    cuts = np.r_[-np.inf, special.logit(shares.cumsum()[:-1]), np.inf]
    return with_levels(lambda eta, code: special.expit(cuts[int(code) + 1] - eta), len(shares))


def count(rng: Rng) -> Law:
    base, shape = log_uniform(rng, 1, 12), rng.uniform(2, 8)

    def draw(eta: Array, u: Array) -> Array:
        # The negative binomial's masses, added up only for the draws that they have not yet passed.
        odds, left = np.broadcast_arrays(base * np.exp(eta) / shape, u)
        counts = np.zeros(odds.shape)
        ratio, left, active = (odds / (1 + odds)).ravel(), left.ravel(), np.arange(odds.size)
        mass, k = (1 - ratio) ** shape, 0
        while active.size:
            on = (left > mass) & (mass > 0)
            left, mass, ratio, active = (left - mass)[on], mass[on], ratio[on], active[on]
            mass, k = mass * ratio * (k + shape) / (k + 1), k + 1
            counts.flat[active] = k
        return counts

    return Law(draw, mean=lambda eta: base * np.exp(eta))


def proportion(rng: Rng) -> Law:
    """A beta; or the ordered beta, in which one predictor also sets the chances of exactly 0 and 1."""
    base, precision = rng.uniform(-0.8, 0.8), rng.uniform(6, 30)
    low, high = rng.uniform(2.2, 3.5, 2) if rng.random() < 0.4 else (np.inf, np.inf)

    def parts(eta: Array) -> tuple[Array, Array, Array]:
        return special.expit(-low - eta), special.expit(eta - high), special.expit(base + eta)

    def draw(eta: Array, u: Array) -> Array:
        zero, one, centre = parts(eta)
        inner = np.clip((u - zero) / (1 - zero - one), 0, 1)
        return special.betaincinv(centre * precision, (1 - centre) * precision, inner)

    def mean(eta: Array) -> Array:
        zero, one, centre = parts(eta)
        return one + (1 - zero - one) * centre

    return Law(draw, mean)


def continuous(rng: Rng) -> Law:
    unit = log_uniform(rng, 0.01, 10_000)
    offset = unit * rng.choice([0, -3, 10, 1000])
    return Law(lambda eta, u: offset + unit * (eta + special.ndtri(u)), mean=lambda eta: offset + unit * eta)


def positive(rng: Rng, zeros: bool = True) -> Law:
    """A gamma or a lognormal, at times behind a hurdle."""
    unit, spread, is_gamma = log_uniform(rng, 0.1, 5000), rng.uniform(0.35, 0.75), rng.random() < 0.5
    hurdle = rng.uniform(1, 2.2) if zeros and rng.random() < 0.35 else np.inf

    def draw(eta: Array, u: Array) -> Array:
        if hurdle < np.inf:
            u = np.maximum(1 - (1 - u) / special.expit(hurdle + eta), 0)
        if is_gamma:
            return unit * np.exp(eta) * special.gammaincinv(spread**-2, u) * spread**2
        return unit * np.exp(eta + spread * special.ndtri(u) - spread**2 / 2)

    return Law(draw, mean=lambda eta: unit * np.exp(eta) * special.expit(hurdle + eta))


def duration(rng: Rng) -> Law:
    unit, shape, spread = log_uniform(rng, 1, 500), rng.uniform(1, 2.5), rng.uniform(0.4, 0.9)
    weibull = Law(
        draw=lambda eta, u: unit * np.exp(eta) * (-np.log1p(-u)) ** (1 / shape),
        mean=lambda eta: unit * np.exp(eta) * special.gamma(1 + 1 / shape),
        cdf=lambda eta, t: -np.expm1(-((t / unit / np.exp(eta)) ** shape)),
    )
    lognormal = Law(
        draw=lambda eta, u: unit * np.exp(eta + spread * special.ndtri(u)),
        mean=lambda eta: unit * np.exp(eta + spread**2 / 2),
        cdf=lambda eta, t: special.ndtr((np.log(t / unit) - eta) / spread),
    )
    return weibull if rng.random() < 0.5 else lognormal


LAWS = {
    law.__name__: law
    for law in (binary, categorical, ordinal, count, proportion, continuous, positive, duration)
}


# The model


@dataclass
class Node:
    name: str
    type: str
    law: Law
    parents: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    gate: str | None = None
    censored: bool = False
    declared: dict[str, Any] = field(default_factory=dict)  # what the graph says of its terms
    predictor: Callable[[Values], Array] = lambda values: np.zeros(1)

    @property
    def causes(self) -> list[str]:
        return self.parents + ([self.gate] if self.gate else [])

    @property
    def levels(self) -> list[str]:
        return LEVELS.get(self.type, [])[: self.law.size]

    @property
    def can_be_parent(self) -> bool:
        return not (self.type == "duration" and (self.censored or self.gate))

    def draw(self, values: Values, uniforms: Array) -> Array:
        drawn = self.law.draw(self.predictor(values), uniforms)
        if self.gate is None:
            return drawn
        return np.where(values[self.gate] == 1, drawn, np.nan if self.type == "duration" else 0)

    def expect(self, values: Values, threshold: float | None) -> Array:
        """The mean; or the chance of the level `threshold`, or of finishing by that time."""
        eta = self.predictor(values)
        expected = self.law.mean(eta) if threshold is None else self.law.cdf(eta, threshold)
        if self.levels:
            expected = expected - self.law.cdf(eta, threshold - 1)
        return expected * values[self.gate] if self.gate else expected


@dataclass(frozen=True)
class Group:
    codes: Array  # of each row
    trait: Array  # of each level: unseen, and shared by all the group's children, which it thus confounds
    outer: str | None = None

    def effects(self, rng: Rng, correlation: float) -> Array:
        own = rng.normal(size=len(self.trait))
        return (correlation * self.trait + np.sqrt(1 - correlation**2) * own)[self.codes]


def pick[T](rng: Rng, choices: list[T], weights: Array | None = None) -> T:
    return choices[rng.choice(len(choices), p=None if weights is None else weights / weights.sum())]


def some[T](rng: Rng, choices: list[T], most: int) -> list[T]:
    return [choices[i] for i in sorted(rng.permutation(len(choices))[:most])]


def draw_nodes(rng: Rng) -> dict[str, Node]:
    """The nodes in causal order, with their links but no effects yet."""
    nodes: dict[str, Node] = {}
    for i in range(rng.integers(5, 31)):
        kind = pick(rng, list(LAWS), np.array([4, 2, 2, 2, 2, 4, 2.5, 2]))
        gates = [node.name for node in nodes.values() if node.type == "binary"]
        # The first three are plain and linked, so that there are always three questions to ask.
        plain = i < QUESTIONS
        gated = not plain and gates and rng.random() < {"positive": 0.35, "duration": 0.2}.get(kind, 0)
        law = positive(rng, zeros=False) if gated and kind == "positive" else LAWS[kind](rng)
        node = Node(f"{kind}_{i}", kind, law, gate=pick(rng, gates) if gated else None)
        node.censored = not plain and kind == "duration" and rng.random() < 0.5
        candidates = [
            other.name for other in nodes.values() if other.can_be_parent and other.name != node.gate
        ]
        degree = rng.choice(5, p=[0.1, 0.28, 0.33, 0.24, 0.05])
        node.parents = some(rng, candidates, max(degree, 1) if plain else degree)
        nodes[node.name] = node
    return nodes


def draw_groups(rng: Rng, rows: int) -> dict[str, Group]:
    def group(size: int, outer: str | None = None) -> Group:
        # Uneven sizes, but no empty level.
        codes = np.r_[np.arange(size), rng.choice(size, rows - size, p=rng.dirichlet(np.full(size, 3)))]
        return Group(rng.permutation(codes), rng.normal(size=size), outer)

    match rng.choice(["none", "one", "crossed", "nested"], p=[0.5, 0.26, 0.12, 0.12]):
        case "one":
            return {"site": group(rng.integers(8, 61))}
        case "crossed":
            return {"site": group(rng.integers(8, 61)), "rater": group(rng.integers(8, 31))}
        case "nested":
            size = rng.integers(8, 16)
            inner = group(rng.integers(3 * size, 61), outer="region")
            return {"region": Group(inner.codes % size, rng.normal(size=size)), "site": inner}
    return {}


def attach_groups(rng: Rng, nodes: dict[str, Node], groups: dict[str, Group]) -> None:
    """Each group becomes a parent of both ends of a link or two; a nested one brings its outer group."""
    links = [(cause, node.name) for node in nodes.values() for cause in node.parents]
    outers = {group.outer for group in groups.values()}
    for name, group in groups.items():
        if name not in outers:
            for child in {end for link in some(rng, links, rng.integers(1, 4)) for end in link}:
                nodes[child].groups += [group.outer, name] if group.outer else [name]


def standardized(curve: Callable[[Array], Array], seen: Array) -> Callable[[Array], Array]:
    """Mean 0 and sd 1 on the table, and held within 4, so that no far tail blows up a child."""
    centre, spread = curve(seen).mean(), curve(seen).std() or 1
    return lambda x: np.clip((curve(x) - centre) / spread, -4, 4)


def straight(rng: Rng, parent: Node, seen: Array) -> Callable[[Array], Array]:
    """A number as it is; a level by a random score, rising if the levels are ordered."""
    if not parent.levels:
        return standardized(lambda x: x, seen)
    size = len(parent.levels)
    scores = rng.uniform(0.3, 1, size).cumsum() if parent.type == "ordinal" else rng.normal(size=size)
    return standardized(lambda x: scores[x.astype(int)], seen)


def curved(rng: Rng, shape: str, seen: Array) -> Callable[[Array], Array]:
    z, bend = standardized(lambda x: x, seen), rng.uniform(-0.5, 0.5)
    curves = {
        "wave": lambda x: np.sin(1.1 * z(x) + 2 * bend),
        "bowl": lambda x: np.hypot(1, z(x) - bend),
        "monotone": lambda x: np.tanh(z(x) - bend) + 0.15 * z(x),
        "diminishing": lambda x: -np.exp(-0.6 * np.maximum(z(x), z(seen).min())),
    }
    return standardized(curves[shape], seen)


def draw_predictor(
    rng: Rng, node: Node, nodes: dict[str, Node], groups: dict[str, Group], seen: Values, rows: int
) -> tuple[Callable[[Values], Array], dict[str, Any]]:
    """One linear predictor for the node, and what a graph would declare about it."""
    # A log link turns the same coefficient into a far larger effect.
    scale = 0.5 if node.type in SKEWED else 0.7 if node.type in ("proportion", "categorical") else 1.0
    declared: dict[str, Any] = {}
    features, slopes, linear = {}, {}, []
    for name in node.parents:
        parent = nodes[name]
        slopes[name] = scale * rng.uniform(0.25, 0.65) * rng.choice([-1, 1])
        shape = rng.choice(
            ["linear", "wave", "bowl", "monotone", "diminishing"], p=[0.62, 0.08, 0.08, 0.11, 0.11]
        )
        if shape == "linear" or parent.levels or parent.type == "binary":
            features[name] = straight(rng, parent, seen[name])
            linear.append(name)
            continue
        features[name] = curved(rng, shape, seen[name])
        if shape == "monotone":
            declared.setdefault("shapes", {})[name] = "increasing" if slopes[name] > 0 else "decreasing"
        elif shape == "diminishing":
            declared.setdefault("shapes", {})[name] = "diminishing"

    # Unordered levels have no direction for a shape, and too few rows each for richer terms.
    rich = node.type != "categorical"
    pair = some(rng, linear, 2) if rich and len(linear) > 1 and rng.random() < 0.25 else []
    synergy = scale * rng.uniform(0.15, 0.3) * rng.choice([-1, 1])
    if pair:
        declared["interactions"] = [pair]

    intercept = np.zeros(rows)
    for name in node.groups:
        correlation = rng.uniform(0.6, 0.9) * rng.choice([-1, 1])
        intercept += scale * rng.uniform(0.4, 0.8) * groups[name].effects(rng, correlation)
    if rich and node.groups and linear and rng.random() < 0.3:
        varying = pick(rng, linear)
        declared["varying"] = [varying]
        for name in node.groups:
            slopes[varying] = slopes[varying] + scale * rng.uniform(0.15, 0.3) * groups[name].effects(rng, 0)

    def total(values: Values) -> Array:
        x = {name: feature(values[name]) for name, feature in features.items()}
        eta = intercept + sum(slopes[name] * x[name] for name in x)
        return eta + synergy * x[pair[0]] * x[pair[1]] if pair else eta

    damping = 1 / max(1, np.abs(total(seen)).max() / (4.5 * scale))
    return lambda values: damping * total(values), declared if rich else {}


def draw_values(rng: Rng, nodes: dict[str, Node], groups: dict[str, Group], rows: int) -> Values:
    """Gives each node its effects, scaled to its parents' values, and draws its own values in turn."""
    seen: Values = {}
    for node in nodes.values():
        if node.type == "categorical":
            parts = [draw_predictor(rng, node, nodes, groups, seen, rows)[0] for _ in node.levels]
            node.predictor = lambda values, parts=parts: np.stack([part(values) for part in parts], axis=-1)
        else:
            node.predictor, node.declared = draw_predictor(rng, node, nodes, groups, seen, rows)
        seen[node.name] = node.draw(seen, rng.random(rows))
    return seen


# Questions


def distances(nodes: dict[str, Node], source: str) -> dict[str, int]:
    """The length of the shortest path to each descendant, and 0 to the source."""
    found = {source: 0}
    for node in nodes.values():
        if steps := [found[cause] for cause in node.causes if cause in found]:
            found[node.name] = min(steps) + 1
    return found


def true_effect(
    rng: Rng,
    nodes: dict[str, Node],
    seen: Values,
    treatment: str,
    arms: tuple[float, float],
    outcome: str,
    threshold: float | None = None,
) -> tuple[float, float]:
    """The mean over the rows of the first arm minus the second, and its Monte Carlo error."""
    rows = len(seen[treatment])
    values = seen | {treatment: np.broadcast_to(np.reshape(arms, (2, 1, 1)), (2, 1, rows))}
    mediators = [
        name
        for name in distances(nodes, treatment)
        if name not in (treatment, outcome) and outcome in distances(nodes, name)
    ]
    effects = np.empty(0)
    # A faint effect down a long path has a small standard error too, so it gets more repeats.
    for _ in range(MAX_BATCHES):
        for name in mediators:
            values[name] = nodes[name].draw(values, rng.random((REPEATS, rows)))
        first, second = nodes[outcome].expect(values, threshold)
        effects = np.append(effects, (first - second).mean(axis=-1))
        truth, error = float(effects.mean()), float(effects.std() / np.sqrt(len(effects)))
        if error <= 0.015 * abs(truth):
            break
    return truth, error


def draw_arms(rng: Rng, node: Node, seen: Array) -> tuple[float, float]:
    if node.type == "binary":
        return 1, 0
    if node.levels:
        return tuple(rng.permutation(len(node.levels))[:2].tolist())
    quantiles = rng.uniform(0.65, 0.85), rng.uniform(0.15, 0.35)
    if node.type == "count":
        high, low = np.quantile(seen, quantiles).round().astype(int).tolist()
        return max(high, low + 1), low
    inner = seen[(seen != 0) & (seen != 1)]
    return tuple(np.quantile(inner, quantiles).tolist())


def draw_target(rng: Rng, node: Node, seen: Array) -> tuple[str, float | None]:
    if node.levels:
        code = int(rng.integers(len(node.levels)))
        return f"{node.name}={node.levels[code]}", code
    # A duration that may never end has no mean.
    if node.type == "duration" and (node.gate or rng.random() < 0.5):
        time = float(f"{np.nanquantile(seen, rng.uniform(0.3, 0.6)):.3g}")
        return f"{node.name}<={time}", time
    return node.name, None


def draw_questions(rng: Rng, nodes: dict[str, Node], seen: Values) -> list[Question]:
    pairs, weights = [], []
    for treatment in nodes.values():
        if not (treatment.gate or treatment.censored):
            for name, steps in distances(nodes, treatment.name).items():
                if steps:
                    # Far effects are all but zero, and confounded ones are the harder test.
                    confounded = bool(set(treatment.groups) & set(nodes[name].groups))
                    pairs.append((treatment, nodes[name]))
                    weights.append((8 if confounded else 1) / steps)
    questions = []
    for i in rng.choice(
        len(pairs), QUESTIONS, replace=len(pairs) < QUESTIONS, p=np.divide(weights, sum(weights))
    ):
        treatment, outcome = pairs[i]
        arms = draw_arms(rng, treatment, seen[treatment.name])
        target, threshold = draw_target(rng, outcome, seen[outcome.name])
        truth, error = true_effect(rng, nodes, seen, treatment.name, arms, outcome.name, threshold)
        value, versus = (treatment.levels[arm] if treatment.levels else arm for arm in arms)
        questions.append(Question(treatment.name, target, value, versus, truth, outcome.type, error))
    return questions


# What the analyst gets to see


def write_graph(nodes: dict[str, Node], groups: dict[str, Group]) -> dict[str, Any]:
    entries = {
        name: {"type": "group", "parents": group.outer and [group.outer]} for name, group in groups.items()
    }
    for name, node in nodes.items():
        entries[name] = {
            "type": node.type,
            "levels": node.levels if node.type == "ordinal" else None,
            "parents": node.groups + node.parents,
            "when": node.gate,
            "censored": f"{name}_censored" if node.censored else None,
            **node.declared,
        }
    return {"nodes": {name: {k: v for k, v in entry.items() if v} for name, entry in entries.items()}}


def write_table(rng: Rng, nodes: dict[str, Node], groups: dict[str, Group], seen: Values) -> pd.DataFrame:
    columns = {name: [f"{name}{code:02}" for code in group.codes] for name, group in groups.items()}
    for name, node in nodes.items():
        values = seen[name]
        if node.levels:
            values = np.array(node.levels)[values]
        elif node.type in ("binary", "count"):
            values = values.astype(int)
        elif node.censored:
            watched = rng.lognormal(0, 0.7, len(values))
            watched *= np.nanquantile(values / watched, 1 - rng.uniform(0.1, 0.3))
            columns[f"{name}_censored"] = values > watched
            values = np.minimum(values, watched)
        columns[name] = values
    return pd.DataFrame(columns)


def draw_gaps(rng: Rng, nodes: dict[str, Node], seen: Values) -> dict[str, Array]:
    """Rows to blank in one to three nodes, by chances that depend on neighbours which stay complete."""
    # A gated node tells its gate's value, so a gap in either would not be at random.
    gates = {node.gate for node in nodes.values()}
    eligible = [n for n in nodes.values() if not (n.gate or n.censored or n.name in gates)]
    chosen = some(rng, eligible, rng.integers(1, 4))
    complete = [n for n in nodes.values() if n.can_be_parent and all(n is not other for other in chosen)]
    gaps = {}
    for node in chosen:
        neighbours = [n for n in complete if n.name in node.parents or node.name in n.parents]
        push = np.zeros(len(seen[node.name]))
        for other in some(rng, neighbours, 2):
            score = straight(rng, other, seen[other.name])(seen[other.name])
            push += rng.uniform(0.5, 1) * rng.choice([-1, 1]) * score
        gaps[node.name] = rng.random(len(push)) < chances(push, rng.uniform(0.1, 0.25))
    return gaps


def chances(push: Array, share: float) -> Array:
    """Logistic in `push`, with the mean `share`."""
    base = optimize.brentq(lambda base: special.expit(base + push).mean() - share, -20, 20)
    return special.expit(base + push)


def draw_case(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(400, 1201))
    nodes, groups = draw_nodes(rng), draw_groups(rng, rows)
    attach_groups(rng, nodes, groups)
    seen = draw_values(rng, nodes, groups, rows)
    table = write_table(rng, nodes, groups, seen)
    if rng.random() < 0.4:
        for name, gap in draw_gaps(rng, nodes, seen).items():
            table[name] = table[name].mask(gap)
    return Case(write_graph(nodes, groups), table, draw_questions(rng, nodes, seen))

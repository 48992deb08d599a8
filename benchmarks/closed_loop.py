"""Regret in a confounded world: `decide --explore` with regular refits, against simpler ways to choose.

Leads of three segments are approached in one of four styles, and each segment has its own best style. Warm
leads answer far more often, and in the past they mostly got a style that is not the best, which therefore
looks best. Every agent starts from that history, meets the same leads and goes on learning. Regret is the
number of expected answers lost against the oracle.

When doable escalates, its agent falls back on the naive choice. When it refuses, the agent does nothing and
loses the oracle's whole chance. With --hidden, warmth is recorded nowhere and is missing from the graph.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np

from benchmarks.harness import each, scratch, seeds
from doable import Workbench

SEGMENTS, STYLES = ("small", "medium", "large"), ("brief", "casual", "formal", "story")
HISTORY, STEPS, REFIT_EVERY = 1500, 600, 100
WARM_SHARE, WARMTH, STYLE_SD, HABIT = 0.4, 2.0, 0.6, 0.7
START = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Lead:
    time: datetime
    segment: int
    warm: int
    luck: float


class World:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        effects = rng.normal(0, STYLE_SD, (len(SEGMENTS), 1, len(STYLES)))
        self.chance = 1 / (1 + np.exp(1 - WARMTH * np.arange(2)[:, None] - effects))
        """By segment, warmth and style."""
        self.habits = np.repeat(rng.dirichlet([2] * len(STYLES), (len(SEGMENTS), 1)), 2, axis=1)
        for segment, own in enumerate(effects[:, 0]):
            self.habits[segment, 1] *= 1 - HABIT
            self.habits[segment, 1, rng.choice(np.argsort(own)[:-1])] += HABIT

    def lead(self, number: int) -> Lead:
        segment, warm = int(self.rng.integers(len(SEGMENTS))), int(self.rng.random() < WARM_SHARE)
        return Lead(START + timedelta(hours=number), segment, warm, self.rng.random())

    def habit(self, lead: Lead) -> int:
        return int(self.rng.choice(len(STYLES), p=self.habits[lead.segment, lead.warm]))

    def answers(self, lead: Lead, style: int) -> bool:
        return bool(lead.luck < self.chance[lead.segment, lead.warm, style])


class Tally:
    """Answers and silences by cell and style. Given `rng` it draws, and else takes the best rate."""

    def __init__(self, cell: Callable[[Lead], int], rng: np.random.Generator | None = None) -> None:
        self.cell, self.rng, self.counts = cell, rng, np.ones((2 * len(SEGMENTS), 2, len(STYLES)))

    def choose(self, lead: Lead) -> int:
        silences, answers = self.counts[self.cell(lead)]
        return int(
            np.argmax(self.rng.beta(answers, silences) if self.rng else answers / (answers + silences))
        )

    def learn(self, lead: Lead, style: int, answered: bool) -> None:
        self.counts[self.cell(lead), int(answered), style] += 1


class Doable:
    def __init__(self, bench: Workbench, hidden: bool, rng: np.random.Generator) -> None:
        self.bench, self.hidden, self.rng = bench, hidden, rng
        self.fallback, self.seen, self.decision = Tally(by_segment), Counter[str](), ""

    def context(self, lead: Lead) -> dict[str, str | bool]:
        return {"segment": SEGMENTS[lead.segment]} | ({} if self.hidden else {"warm": bool(lead.warm)})

    def backfill(self, history: list[tuple[Lead, int, bool]]) -> None:
        with self.bench.workspace.log.path.open("a") as log:
            for lead, style, answered in history:
                self.fallback.learn(lead, style, answered)
                event = {"domain": "case", "action": "approach", "time": lead.time.isoformat()}
                event |= {"context": self.context(lead) | {"style": STYLES[style]}, "backfilled": True}
                print(json.dumps(event | {"post_state": {"answered": answered}}), file=log)

    def refit(self) -> None:
        self.seen["failed refits"] += bool(
            self.bench.refit(domains="case", workers=1, seed=self.seed()).exit_code
        )

    def choose(self, lead: Lead) -> int | None:
        decision = self.bench.decide(
            "case",
            "approach",
            given=self.context(lead),
            options=[{"style": style} for style in STYLES],
            explore=True,
            time=lead.time,
            seed=self.seed(),
        )
        self.decision = decision.id
        self.seen[decision.verdict] += 1
        self.seen["options in doubt"] += sum(bool(option.doubts) for option in decision.options)
        if decision.verdict == "act":
            return STYLES.index(decision.options[decision.chosen].do["style"])
        return self.fallback.choose(lead) if decision.verdict == "escalate" else None

    def learn(self, lead: Lead, style: int, answered: bool) -> None:
        self.fallback.learn(lead, style, answered)
        self.bench.record(decision=self.decision, values={"style": STYLES[style]}, time=lead.time)
        self.bench.observe(self.decision, {"answered": answered}, time=lead.time)

    def seed(self) -> int:
        return int(self.rng.integers(2**31))


def by_segment(lead: Lead) -> int:
    return lead.segment


def by_both(lead: Lead) -> int:
    return 2 * lead.segment + lead.warm


def graph(hidden: bool) -> dict[str, object]:
    context = {"segment": {"type": "categorical"}} | ({} if hidden else {"warm": {"type": "binary"}})
    style = {"type": "categorical", "knob": True, "parents": [*context]}
    answered = {"type": "binary", "parents": [*context, "style"], "interactions": [["segment", "style"]]}
    return {"nodes": context | {"style": style, "answered": answered}, "utility": {"answered": 1}}


def run(seed: int, hidden: bool) -> tuple[dict[str, float], dict[str, int]]:
    rngs = np.random.default_rng(seed).spawn(5)
    world = World(rngs[0])
    past = [(lead, world.habit(lead)) for lead in map(world.lead, range(HISTORY))]
    history = [(lead, style, world.answers(lead, style)) for lead, style in past]
    rivals = {
        "naive rates by segment": Tally(by_segment),
        "naive rates, pooled": Tally(lambda _: 0),
        "Thompson by segment": Tally(by_segment, rngs[1]),
    } | ({} if hidden else {"Thompson by segment and warmth": Tally(by_both, rngs[2])})
    for rival in rivals.values():
        for row in history:
            rival.learn(*row)
    rivals["Thompson by segment, without the history"] = Tally(by_segment, rngs[3])
    with scratch(graph(hidden)) as bench:
        ours = Doable(bench, hidden, rngs[4])
        ours.backfill(history)
        agents = {"doable": ours, **rivals}
        won = dict.fromkeys(["oracle", *agents], 0.0)
        for step in range(STEPS):
            if step % REFIT_EVERY == 0:
                ours.refit()
            lead = world.lead(HISTORY + step)
            chances = world.chance[lead.segment, lead.warm]
            won["oracle"] += chances.max()
            for name, agent in agents.items():
                if (style := agent.choose(lead)) is not None:
                    won[name] += chances[style]
                    agent.learn(lead, style, world.answers(lead, style))
        bench.audit_verify()
    return {name: round(float(total), 1) for name, total in won.items()}, dict(ours.seen)


if __name__ == "__main__":
    if hidden := "--hidden" in sys.argv:
        sys.argv.remove("--hidden")
    results = each(partial(run, hidden=hidden), seeds(__doc__, 10))
    won = {name: np.array([totals[name] for totals, _ in results]) for name in results[0][0]}
    regrets = {name: won["oracle"] - totals for name, totals in won.items()}
    naive = regrets["naive rates by segment"]
    print(
        f"| agent | answers in {STEPS} | regret (standard error) | against naive |\n| --- | --- | --- | --- |"
    )
    for name, regret in regrets.items():
        error = regret.std(ddof=1) / np.sqrt(len(regret)) if len(regret) > 1 else np.nan
        share = regret.sum() / naive.sum()
        print(f"| {name} | {won[name].mean():.1f} | {regret.mean():.1f} ({error:.1f}) | {share:.2f} |")
    print(f"At most half the naive regret in {(regrets['doable'] <= naive / 2).sum()} of {len(naive)}.")
    print(dict(sum((Counter(seen) for _, seen in results), Counter())))
    sys.exit(not hidden and bool(regrets["doable"].sum() > naive.sum() / 2))

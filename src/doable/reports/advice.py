"""What to do differently. Picking the best of many comparisons finds a winner in pure noise, so a change is
advised only if it stands out from all of them at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from doable.arrays import Array
from doable.models.families.base import Value
from doable.reports.knobs import Influence
from doable.reports.wording import figures, in_words, is_chance
from doable.results import LEVEL, Estimate, shown


@dataclass(frozen=True)
class Advice:
    knob: str
    value: Value
    versus: Value
    share: float
    """Of the rows, those at or nearest `versus`."""
    changes: dict[str, Estimate]
    """In each outcome."""
    gain: Estimate
    """In utility, after costs."""
    is_trade: bool
    """Whether the gain is more than one outcome's change."""
    also: tuple["Advice", ...] = ()
    """The same setting against the other levels that it beats."""

    def clauses(self) -> Iterator[str]:
        for quantity, change in self.changes.items():
            percent, falls = is_chance(quantity), change.mean < 0
            unit = " points" * percent
            if change.lower * change.upper <= 0:
                _, lower, upper = figures(change, percent=percent, sign="+")
                yield f"{in_words(quantity)} shows no clear change ({lower} to {upper}{unit})"
                continue
            mean, *ends = (text[1:] for text in figures(change, percent=percent, sign="+"))
            lower, upper = ends[:: -1 if falls else 1]
            yield (
                f"{in_words(quantity)} {'falls' if falls else 'rises'} by {mean}{unit} "
                f"({LEVEL:.0%} interval {lower} to {upper})"
            )

    @property
    def consequence(self) -> str:
        text = ", and ".join(self.clauses())
        balance = " All told, utility rises by {} ({} to {}).".format(*figures(self.gain))
        return f"{text[0].upper()}{text[1:]}.{balance * self.is_trade}"

    def sentence(self, *, advises: bool) -> str:
        verb = "Set {} to" if advises else "With {} at"
        choice = f"{verb.format(self.knob)} {shown(self.value)} rather than {shown(self.versus)}"
        return f"{choice}{'.' if advises else ':'} {self.consequence}"


@dataclass(frozen=True)
class Counsel:
    advises: bool
    """Without a utility nothing says which way is better, so the clear effects are only stated."""
    clear: tuple[Advice, ...]
    leads: tuple[Advice, ...]
    """Their own intervals leave out zero, but among so many comparisons that may be chance."""
    flat: tuple[str, ...]
    unknown: dict[str, str]
    """Each knob of which nothing can be said, and why."""

    def sentences(self) -> list[str]:
        if self.clear:
            return [each.sentence(advises=self.advises) for each in self.clear]
        if self.flat or self.leads:
            return ["The data gives no clear reason to change anything yet."]
        if self.unknown:
            return ["No advice can be given yet."]
        return [
            "The graph has no knob, so there is nothing to advise. Mark what you can set with `knob: true`."
        ]


def counsel(influences: Sequence[Influence], utility: Mapping[str, float]) -> Counsel:
    levers: dict[tuple[str, str], list[Influence]] = {}
    for each in influences:
        levers.setdefault((each.knob, "" if utility else each.outcome), []).append(each)
    compared, unknown = [], {}
    for (knob, _), own in levers.items():
        if obstacle := next((each.obstacle for each in own if each.obstacle), None):
            unknown[knob] = obstacle
        elif utility and own[0].outcome not in utility:
            unknown[knob] = "It acts on nothing in the data that the graph's `utility` weighs."
        elif pairs := list(_comparisons(own, utility)):
            compared.append(pairs)
        else:
            unknown[knob] = (
                "The data supports fewer than two of its values. Vary it, also within each context."
            )
    critical = _critical([each.gain.samples for pairs in compared for each in pairs])
    clear, leads, flat = [], [], []
    for pairs in compared:
        apparent = [each for each in pairs if each.gain.lower > 0]
        if sure := [each for each in apparent if each.gain.mean > critical * each.gain.sd]:
            best = _likeliest_to_matter(sure)
            also = [each for each in apparent if each.value == best.value and each is not best]
            clear.append(replace(best, also=tuple(also) if isinstance(best.value, str) else ()))
        elif apparent:
            leads.append(_likeliest_to_matter(apparent))
        else:
            flat.append(pairs[0].knob)
    clear.sort(key=lambda each: -each.gain.mean * each.share)
    flat = [knob for knob in dict.fromkeys(flat) if all(knob != each.knob for each in (*clear, *leads))]
    return Counsel(bool(utility), tuple(clear), tuple(leads), tuple(flat), unknown)


def _comparisons(own: Sequence[Influence], utility: Mapping[str, float]) -> Iterator[Advice]:
    """Each pair of usable settings, the better one first."""
    settings = own[0].settings
    count = min(len(each.settings[0].outcome) for each in own)  # a costly question takes only the first draws
    worth = [
        sum(utility.get(each.outcome, 1) * each.settings[place].outcome[:count] for each in own)
        - np.array(setting.cost * bool(utility))
        for place, setting in enumerate(settings)
    ]
    usable = [place for place, setting in enumerate(settings) if setting.usable]
    for a, b in combinations(sorted(usable, key=lambda place: -worth[place].mean()), 2):
        changes = {
            each.effect.quantity: Estimate.of(each.settings[a].outcome - each.settings[b].outcome)
            for each in own
            if each.effect
        }
        is_trade = bool(utility) and (len(own) > 1 or settings[a].cost != settings[b].cost)
        if (gain := Estimate.of(worth[a] - worth[b])).sd:
            yield Advice(
                own[0].knob, settings[a].value, settings[b].value, settings[b].share, changes, gain, is_trade
            )


def _critical(gains: Sequence[Array]) -> float:
    """In sds, the half-width of a band that holds every comparison at once."""
    if not gains:
        return 0.0
    count = min(map(len, gains))
    deviations = [abs(gain[:count] - gain.mean()) / gain.std() for gain in gains]
    return float(np.quantile(np.max(deviations, axis=0), LEVEL))


def _likeliest_to_matter(pairs: Sequence[Advice]) -> Advice:
    """The best setting, against the one that costs the most as things are."""
    best = [each for each in pairs if each.value == pairs[0].value]
    return max(best, key=lambda each: each.gain.mean * each.share)

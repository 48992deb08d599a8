"""What happens if I do this?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from doable.models.families.base import Value
from doable.queries import caveats, instrumental
from doable.queries.identification import Identification
from doable.queries.question import Arm, Question
from doable.queries.statements import Do, describe
from doable.results import Estimate, Result, Table, shown
from doable.results.frames import Record, record


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    quantity: str
    do: dict[str, Value]
    given: dict[str, Value]
    new: tuple[str, ...]
    """The given groups that the data does not hold."""
    level: float
    estimate: Estimate
    """Of the mean, the probability or the quantile."""
    predictive: Estimate | None
    """Of one outcome. An instrument says nothing of single outcomes."""
    identification: Identification
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {self.quantity: self.estimate}

    def records(self) -> Iterator[Record]:
        yield record(self, "new", "level", "identification", "notes", "warnings")

    def blocks(self) -> Iterator[str | Table]:
        yield f"For {shown(self.given) or 'everybody'}" + (
            f", under do({shown(self.do)}):" if self.do else ", as things are:"
        )
        rows = [(self.quantity, self.estimate)]
        if self.predictive and not set(self.predictive.samples) <= {0, 1}:  # a chance says all of a yes or no
            rows.append(("one outcome", self.predictive))
        yield Table(("", f"estimate ({self.level:.0%} interval)"), rows)
        if self.identification.method != "back-door":
            yield str(self.identification)


def quantity(question: Question, quantile: float | None) -> str:
    return str(question.outcome) if quantile is None else f"{quantile:g} quantile of {question.outcome.name}"


def predict(question: Question, do: Do, *, quantile: float | None, level: float) -> Prediction:
    arm = Arm(do)
    answer = instrumental.means(question, [arm]) if quantile is None else question.quantiles([arm], quantile)
    by_instrument = answer.identification.method == "instrument"
    return Prediction(
        quantity=quantity(question, quantile),
        do=describe(do),
        given=question.population.given,
        new=tuple(question.population.new),
        level=level,
        estimate=Estimate.of(answer.samples[0].clip(*question.outcome.bounds), level),
        predictive=None if by_instrument else Estimate.of(question.outcomes(arm), level),
        identification=answer.identification,
        notes=caveats.notes(question.fit, question.outcome),
        warnings=caveats.warnings(question, [do], answer.identification, quantile),
    )

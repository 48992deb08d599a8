"""Holding doable to account: its audit trail, and the score of its predictions."""

from datetime import timedelta
from typing import TYPE_CHECKING

from doable.errors import InputError
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    from doable.decisions.replay import Shown
    from doable.decisions.review import Entries, Verified
    from doable.decisions.scoring import Score
    from doable.models.dataset import Dataset
    from doable.models.fit import Fit

REPLAY_DRAWS = 2000


class Auditing(Bench):
    def audit_verify(self, *, anchor: str | None = None) -> "Verified":
        """Check the trail and its posteriors. A fault raises `InputError`. `anchor` is an earlier head."""
        from doable.decisions import review

        return review.verify(self.workspace.require(), anchor)

    def audit_show(self, id: str, *, replay: bool = False) -> "Shown":
        """An entry with all that it rested on. A replay that differs raises `InputError`."""
        from doable.decisions.replay import show

        return show(self.workspace.require(), id, replay=replay)

    def audit_list(
        self, domain: str | None = None, *, kind: str | None = None, waiting: bool = False, limit: int = 20
    ) -> "Entries":
        """The latest entries. With `waiting`, only the escalations that nobody has settled."""
        from doable.decisions import review

        if domain is not None:
            self.workspace.graph_path(domain)
        return review.listing(self._trail(), domain, kind, waiting=waiting, limit=limit)

    def score(
        self,
        domain: str | None = None,
        *,
        replay: bool = False,
        folds: int = 3,
        seed: int = 0,
        workers: int | None = None,
    ) -> "Score":
        """Hold the decisions' predictions against their outcomes. With `replay`, fit on the log's past and
        predict its future instead, which stores nothing."""
        from doable.decisions.backtest import Backtest
        from doable.decisions.forecasts import from_decisions
        from doable.decisions.scoring import DomainScore, OutcomeScore, Score

        def fitter(data: "Dataset") -> "Fit":
            from doable.models.fitting import fit_dataset
            from doable.workbench.progress import progress_bar

            with progress_bar(f"Replaying {data.length:,} events") as advance:
                return fit_dataset(data, draws=REPLAY_DRAWS, seed=seed, workers=workers, progress=advance)

        config, scores, notes = self.workspace.config(), [], list[str]()
        zone, window = config.timezone or "UTC", timedelta(config.reply_window_days)
        for name in [domain] if domain else self.workspace.graphs():
            graph, events = self._graph(name), self.workspace.log.events(name)
            if not events and not domain:
                continue
            if replay:
                backtest = Backtest(graph, zone, window, fitter, seed)
                try:
                    forecasts = backtest.run(events, folds)
                except InputError as error:
                    if domain:
                        raise
                    forecasts = []
                    backtest.notes.append(str(error))
                notes += [f"{name}: {note}" for note in backtest.notes]
            else:
                version = self._version(name)
                forecasts = (
                    list(from_decisions(self._trail(), events, version.fit.data, zone)) if version else []
                )
                if not forecasts:
                    notes.append(
                        f"No decision of {name} has an outcome that counts yet. "
                        f"`doable score {name} --replay` scores the model on the log."
                    )
            if forecasts:
                outcomes = tuple(map(OutcomeScore.of, forecasts))
                scores.append(DomainScore(name, "replay" if replay else "decisions", outcomes))
        return Score(tuple(scores), tuple(dict.fromkeys(notes)))

"""The commands of an observational study. They need no workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from doable.data.config import Config
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    from doable.studies.actor import Ask, Draft, Revision
    from doable.studies.claude import Claude
    from doable.studies.critic import Critique
    from doable.studies.loop import Loop
    from doable.studies.runner import Run
    from doable.studies.spec import Spec


class Studying(Bench):
    def study_draft(
        self,
        plan: Path | str,
        specs_dir: Path | str,
        *,
        llm: bool = False,
        ask: "Ask | None" = None,
        seed: int | None = None,
    ) -> "Draft":
        """A spec from a Markdown plan. `ask` answers what the plan leaves open, or else that is an error."""
        from doable.studies.actor import Draft, draft
        from doable.studies.iterations import new_spec
        from doable.studies.plan import Plan

        spec, notes = draft(Plan.load(_path(plan)), ask, self._claude(llm))
        spec = _seeded(spec, seed)
        return Draft(new_spec(_path(specs_dir), spec), spec.to_dict(), notes)

    def study_run(self, spec: Path | str, output_dir: Path | str, *, seed: int | None = None) -> "Run":
        """Executes the spec's notebook in a new iteration."""
        from doable.studies.runner import run
        from doable.studies.spec import Spec

        return run(_seeded(Spec.load(_path(spec)), seed), _path(output_dir))

    def study_evaluate(self, output_dir: Path | str, *, llm: bool = False) -> "Critique":
        """Judges an iteration, or the last one in a folder."""
        from doable.studies.iterations import latest
        from doable.studies.loop import evaluate

        return evaluate(latest(_path(output_dir)), self._claude(llm))

    def study_revise(self, output_dir: Path | str, specs_dir: Path | str, *, llm: bool = False) -> "Revision":
        """The next spec, with the critic's changes."""
        from doable.studies.iterations import latest
        from doable.studies.loop import revise

        return revise(latest(_path(output_dir)), _path(specs_dir), self._claude(llm))

    def study_loop(
        self,
        spec: Path | str,
        output_dir: Path | str,
        *,
        iterations: int = 3,
        llm: bool = False,
        confirm: Callable[[str], bool] | None = None,
        seed: int | None = None,
    ) -> "Loop":
        """Runs, evaluates and revises. `confirm` is asked before each further round."""
        from doable.studies.loop import loop
        from doable.studies.spec import Spec

        first = _seeded(Spec.load(_path(spec)), seed)
        return loop(first, _path(output_dir), iterations, confirm, self._claude(llm))

    def _claude(self, wanted: bool) -> "Claude | None":
        from doable.studies.claude import Claude

        if not wanted:
            return None
        config = self.workspace.config() if self.workspace.config_path.exists() else Config()
        return Claude(config.llm_model, self.workspace.root / "skills")


def _path(name: Path | str) -> Path:
    return Path(name).expanduser()


def _seeded(spec: "Spec", seed: int | None) -> "Spec":
    return spec if seed is None else spec.changed({"seed": seed})

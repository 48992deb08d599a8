"""The runner: one spec, one new iteration."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from doable.data.files import replace_text
from doable.errors import FitError, InputError
from doable.results import UNLISTED, Estimate, Table
from doable.studies.findings import RESULTS_VERSION, Findings
from doable.studies.iterations import DRAWS, NOTEBOOK, RESULTS, new_iteration, read_json
from doable.studies.spec import Spec

LIBRARIES = ("doable", "numpy", "pandas", "scipy", "pymc", "nbclient")


@dataclass(frozen=True, repr=False, kw_only=True)
class Run(Findings):
    iteration: Path
    notebook: Path
    results: Path
    exit_code: int = field(metadata=UNLISTED)

    def estimates(self) -> Mapping[str, Estimate]:
        path = self.iteration / DRAWS
        draws = read_json(path, dict[str, list[float]]) if path.is_file() else {}
        return {key: Estimate.of(np.array(each)) for key, each in draws.items()}

    def blocks(self) -> Iterator[str | Table]:
        yield from super().blocks()
        yield f"Not judged yet: run `doable study evaluate {self.iteration}`."


def run(spec: Spec, folder: Path) -> Run:
    from doable.studies import notebook

    digest = _digest(spec)
    built_in = files("doable_assets") / "notebooks" / "study.ipynb"
    template = notebook.read_template(Path(spec.analysis_notebook or str(built_in)))
    iteration = new_iteration(folder, spec)
    results = iteration / RESULTS
    parameters = {"spec": spec.to_dict(), "output_dir": str(iteration)}
    try:
        notebook.execute(notebook.with_parameters(template, parameters), iteration / NOTEBOOK)
        if _digest(spec) != digest:
            raise InputError(f"{spec.data_path} changed during the run. Run it again.")
    except BaseException:
        if results.exists():  # what a failed run left must never be judged
            results.rename(iteration / f"unfinished_{RESULTS}")
        raise
    if not results.is_file():
        raise InputError(
            f"{iteration / NOTEBOOK} wrote no {RESULTS}. End it with `analysis.save(output_dir)`."
        )
    versions = {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
    provenance = {"data_sha256": digest, "seed": spec.seed, "versions": versions}
    record = {"version": RESULTS_VERSION} | read_json(results, dict[str, Any]) | provenance
    replace_text(results, json.dumps(record, indent=2))
    findings = read_findings(iteration)
    return Run(
        **vars(findings),
        iteration=iteration,
        notebook=iteration / NOTEBOOK,
        results=results,
        exit_code=FitError.exit_code if findings.faults else 0,
    )


def read_findings(iteration: Path) -> Findings:
    return read_json(iteration / RESULTS, Findings, RESULTS_VERSION)


def with_current_data(findings: Findings, spec: Spec) -> Findings:
    """Warns if the table is no longer the one that was analysed. One that has gone says nothing."""
    with suppress(InputError):
        if findings.data_sha256 not in (None, _digest(spec)):
            stale = (
                "The table has changed since this run, so these results are for its old rows. Run it again."
            )
            return replace(findings, warnings=[*findings.warnings, stale])
    return findings


def _digest(spec: Spec) -> str:
    if spec.data_path is None:
        raise InputError("The spec names no data. Add `data_path`, the path of a table.")
    try:
        with Path(spec.data_path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {spec.data_path}: {error.strerror}. Check `data_path`.") from None

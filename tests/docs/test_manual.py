"""The README and docs/: their links lead somewhere, and their commands and code run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

from doable import Workbench
from doable.cli import app
from doable.graph.schema import Graph

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
FENCED = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
VERDICTS = (0, 10, 11)


class Block(NamedTuple):
    mark: str
    language: str
    text: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.mark.startswith("not run: ")


def blocks(page):
    return [Block(*found) for found in FENCED.findall(page.read_text())]


def pages(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda page: page.name)


def run_page(page, folder):
    """In order, as a reader would: the blocks share their files, variables and environment."""
    names = {}
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("DOABLE_WORKSPACE", raising=False)
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # fits run in this process
        patch.setattr("doable.workbench.bench.randbelow", lambda _: 1)  # the seed, where none is given
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for block in blocks(page):
            if block.mark.startswith("file: "):
                Path(block.mark.removeprefix("file: ")).write_text(block.text)
            elif block.runs and block.language == "python":
                exec(compile(block.text, page.name, "exec"), names)
            elif block.runs:
                for line in filter(None, block.text.replace("\\\n", " ").splitlines()):
                    run_line(with_real_ids(line), patch)
    plt.close("all")


def run_line(line, patch):
    program, *words = shlex.split(line, comments=True)
    codes = VERDICTS if line.startswith("doable decide") else (0,)
    if program == "export":
        patch.setenv(*words[0].split("="))
    elif program == "doable" and not re.search(r"\s(\||&&|>)\s|/\*|\$", line):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code in codes, f"{line}\n{result.output}"
        assert result.stdout, line
    else:
        done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)
        assert done.returncode in codes, f"{line}\n{done.stdout}{done.stderr}"


def with_real_ids(line):
    if "3f2a" not in line:
        return line
    bench = Workbench()
    if line.startswith(("doable counterfactual", "doable trace")):
        real = [event.id for event in bench.workspace.log.events("email") if event.outcome == "no_reply"][-1]
    else:
        real = bench.audit_list(kind="decision").entries[0].id
    return re.sub(r"3f2a\w*", real, line)


@pytest.fixture(scope="module")
def after_readme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    shutil.copytree(ROOT / "data", folder / "data")
    run_page(README, folder)
    return folder


def test_the_readme_leads_to_a_decision_and_a_report(after_readme):
    entries = Workbench(after_readme / "memory" / "causal").audit_list().entries
    assert [entry.kind for entry in entries] == ["trace", "decision", "fit"]
    assert entries[1].summary.startswith("act")
    assert "send_time" in (after_readme / "email.html").read_text()


@pages([page for page in DOCS if any(block.runs for block in blocks(page))])
def test_a_page_runs(page, after_readme, tmp_path):
    run_page(page, shutil.copytree(after_readme, tmp_path / "copy"))


@pages([README, *DOCS])
def test_what_does_not_run_is_well_formed(page):
    assert len(re.findall(r"^\s*```", page.read_text(), re.MULTILINE)) == 2 * len(blocks(page))
    for block in blocks(page):
        assert block.language == "sh" or not block.text.startswith("doable "), "mark it as sh"
        if block.language == "json":
            json.loads(block.text)
        elif block.language == "yaml" and "nodes" in (content := yaml.safe_load(block.text)):
            Graph.parse(content, page.name)


def test_few_blocks_are_excused():
    excused = [
        block for page in (README, *DOCS) for block in blocks(page) if block.mark.startswith("not run")
    ]
    assert 0 < len(excused) <= 4


@pages([README, *DOCS, ROOT / "data" / "README.md", *sorted((ROOT / "notebooks").glob("*.ipynb"))])
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                link
            )


def test_the_manual_lists_every_page_command_and_package():
    linked = "".join(page.read_text() for page in (README, ROOT / "docs" / "backfill.md"))
    assert [page.name for page in DOCS if f"{page.name})" not in linked] == []
    commands = (ROOT / "docs" / "commands.md").read_text()
    for name, command in get_command(app).commands.items():
        for whole in [f"{name} {inner}" for inner in getattr(command, "commands", ())] or [name]:
            assert re.search(f"`{whole}[ `]", commands), whole
    architecture = (ROOT / "docs" / "architecture.md").read_text()
    for package in (ROOT / "src" / "doable").glob("*/__init__.py"):
        assert f"| `{package.parent.name}` |" in architecture

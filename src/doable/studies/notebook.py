"""Executing a template, with its parameters injected as data, on this very Python."""

import os
import tempfile
from pathlib import Path
from pprint import pformat
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from doable.errors import InputError

MAX_BYTES = 50_000_000

type Notebook = Any


def read_template(path: Path) -> Notebook:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes, the limit")
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, RecursionError, nbformat.ValidationError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).partition("\n")[0][:120]
        raise InputError(f"Cannot read the notebook {path}: {cause}. Check `analysis_notebook`.") from None
    return notebook


def with_parameters(template: Notebook, parameters: dict[str, Any]) -> Notebook:
    """As literals in a cell of their own, after the one tagged `parameters`, as papermill does."""
    source = "\n".join(f"{name} = {pformat(value, sort_dicts=False)}" for name, value in parameters.items())
    cell = nbformat.v4.new_code_cell(source, metadata={"tags": ["injected-parameters"]})
    # An executed notebook may serve as a template: nothing of its old run may survive.
    cells = [each for each in template.cells if "injected-parameters" not in each.metadata.get("tags", ())]
    for each in cells:
        if each.cell_type == "code":
            each.update(outputs=[], execution_count=None)
    tagged = [place for place, each in enumerate(cells, 1) if "parameters" in each.metadata.get("tags", ())]
    cells.insert(max(tagged, default=0), cell)
    if template.nbformat_minor < 5:
        del cell["id"]
    return nbformat.from_dict({**template, "cells": cells})


def execute(notebook: Notebook, path: Path) -> None:
    """Runs it in the folder of `path`, and keeps it there whether or not it fails."""
    started: list[int] = []
    with tempfile.TemporaryDirectory(prefix="doable") as private:
        # With no folders to search, the only kernel is the one of this interpreter.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        manager.connection_file = str(Path(private) / "kernel.json")
        if os.name == "posix":  # sockets that only their owner can reach, and no ports
            manager.transport, manager.ip = "ipc", str(Path(private) / "k")
        client = NotebookClient(
            notebook,
            km=manager,
            shutdown_kernel="immediate",
            on_cell_execute=lambda cell, cell_index: started.append(cell_index),
        )
        environment = os.environ | {
            "IPYTHONDIR": private,  # nobody's start-up scripts
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }
        try:
            with (Path(private) / "output").open("wb") as noise:
                client.execute(cwd=path.parent, env=environment, stdout=noise, stderr=noise, cleanup_kc=True)
        except (CellExecutionError, RuntimeError) as error:
            raise _failure(notebook, started, error, path) from None
        finally:
            nbformat.write(notebook, path)


def _failure(notebook: Notebook, started: list[int], error: Exception, path: Path) -> InputError:
    if not started:
        return InputError(
            f"The notebook's kernel did not start ({error}). Check that ipykernel is installed."
        )
    if isinstance(error, CellExecutionError):
        ours = error.ename in ("InputError", "NotIdentified")
        cause = error.evalue if ours else f"{error.ename}: {error.evalue[:500]}"
    else:
        cause = (
            "The kernel was interrupted, or ran out of memory."
            if isinstance(error, DeadKernelError)
            else str(error)
        )
    first = notebook.cells[started[-1]].source.strip().partition("\n")[0][:60]
    return InputError(f"{cause}\nThat was cell {started[-1] + 1} ({first}) of the notebook, kept at {path}")

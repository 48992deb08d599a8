from pathlib import Path

import numpy as np
import pytest
import yaml

from doable import Workbench

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def declared(tmp_path_factory):
    """A fresh workbench whose domain `g` has this graph: YAML text, or its nodes."""

    def make(graph, **rest):
        bench = Workbench(tmp_path_factory.mktemp("workspace"))
        bench.init()
        text = graph if isinstance(graph, str) else yaml.safe_dump({"nodes": graph, **rest}, sort_keys=False)
        (bench.workspace.root / "graphs" / "g.yaml").write_text(text, encoding="utf-8")
        return bench

    return make


@pytest.fixture(scope="session")
def fitted(declared):
    """The same, fitted on a table: a DataFrame, its columns or a path. `bench.fitted` is the result."""
    import pandas as pd

    def make(graph, table, **rest):
        bench = declared(graph, **rest)
        bench.fitted = bench.fit(
            "g", pd.DataFrame(table) if isinstance(table, dict) else table, seed=1, workers=1
        )
        return bench

    return make


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED

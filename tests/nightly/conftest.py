import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from doable import Workbench
from tests.support import node

GRAPH = {
    "who": {"type": "group"},
    "t": node("binary", knob=True),
    "y": node("continuous", "who", "t"),
    "other": node("continuous"),
}
START = datetime(2025, 1, 1, tzinfo=UTC)


class Shop:
    """A workspace whose domain `g` is fitted on its log. Setting `t` raises `y` by `effect`."""

    def __init__(self, bench, seed=0):
        self.bench, self.root, self.rng = bench, bench.workspace.root, np.random.default_rng(seed)
        self.folder = bench.workspace.estimates("g")

    def rows(self, count, effect=1.0, who=None):
        codes, t = self.rng.integers(12, size=count), self.rng.integers(2, size=count)
        y = codes - 5.5 + effect * t + self.rng.normal(size=count)
        other = self.rng.normal(size=count)
        return [
            {"who": who or f"p{code:02}", "t": bool(a), "y": float(b), "other": float(c)}
            for code, a, b, c in zip(codes, t, y, other, strict=True)
        ]

    def log(self, rows, domain="g", **keys):
        with (self.root / "action_log.jsonl").open("a") as file:
            for row in rows:
                time = START + timedelta(minutes=int(self.rng.integers(10**5)))
                before = {name: row[name] for name in ("who", "t")}
                after = {name: value for name, value in row.items() if name not in before}
                event = {"action": "a", "domain": domain, "time": time.isoformat(), "context": before}
                print(json.dumps(event | {"post_state": after} | keys), file=file)

    def refit(self, domain="g", **options):
        (done,) = self.bench.refit(seed=2, workers=1, **options).workspaces
        return next(each for each in done.domains if each.domain == domain)

    def effect(self):
        return self.bench.effect("g", "t", "y").effects[0].estimate

    def copy(self, to):
        return Shop(Workbench(shutil.copytree(self.root, to)), seed=1)


@pytest.fixture(scope="session")
def first_shop(declared):
    shop = Shop(declared(GRAPH, utility={"y": 1}))
    shop.log(shop.rows(400))
    shop.bench.fit("g", seed=1, workers=1)
    return shop


@pytest.fixture
def shop(first_shop, tmp_path):
    return first_shop.copy(tmp_path / "shop")

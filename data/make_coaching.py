"""Writes coaching.csv: made-up sales staff, whose coaching raises their sales by 3 on average."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1500

rng = np.random.default_rng(2)
skill = rng.normal(size=ROWS)
tenure = rng.gamma(3, 1.5, ROWS).round(1)
region = rng.choice(["north", "south", "west"], ROWS)
usual = 50 + 5 * skill + 3 * np.log1p(tenure) + 2 * (region == "west")
coached = rng.random(ROWS) < 1 / (1 + np.exp(0.3 - 0.7 * skill + 0.1 * (tenure - 4.5)))
effect = 3 + 1.5 * ((region == "north") - np.mean(region == "north"))
sales = usual + effect * coached + rng.normal(0, 3, ROWS)
table = {
    "employee_id": np.arange(1001, 1001 + ROWS),
    "region": region,
    "tenure": tenure,
    "aptitude": (100 + 15 * skill).round().astype(int),
    "sales_before": (usual + rng.normal(0, 3, ROWS)).round(1),
    "coached": np.where(coached, "yes", "no"),
    "sales": sales.round(1),
    "bonus": (0.2 * sales + rng.normal(0, 0.5, ROWS)).round(1),
}
pd.DataFrame(table).to_csv(Path(__file__).with_name("coaching.csv"), index=False)

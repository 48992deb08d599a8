"""Made-up tables with known effects."""

import numpy as np
import pandas as pd

from tests.support import coin

EFFECT = 2


def confounded(rows=1000, strength=0.7, seed=3):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(2, rows))
    t = coin(rng, strength * x)
    noise, earlier_noise = rng.normal(size=(2, rows))
    return pd.DataFrame(
        {"x": x, "w": w, "t": t, "y": EFFECT * t + 1.5 * x + w + noise, "before": x + w + earlier_noise}
    )


def assert_near(interval, truth, *, sd_below):
    assert interval.stderr < sd_below, interval
    assert abs(interval.estimate - truth) < 3.3 * interval.stderr, (interval, truth)


def grades(critique, key):
    return {check.name: check.grade for check in critique.estimands[key].checks}

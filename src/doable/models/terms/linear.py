"""The intercept, and products of parents."""

from collections.abc import Iterator

import numpy as np

from doable.errors import InputError
from doable.models.terms.base import Term
from doable.models.terms.setting import Setting

INTERCEPT_SD = 2.5
INTERACTION_SD = 0.75
MAX_COLUMNS = 1000


def terms(setting: Setting) -> Iterator[Term]:
    family, prior = setting.family, setting.prior("intercept")
    mean = np.array([list(family.intercepts.values())])
    if prior.mean is not None:
        mean[0, 0] = setting.means(prior.mean, ["intercept"])[0, 0]
    yield Term("intercept", (), np.array([prior.sd or INTERCEPT_SD * family.unit]), mean)
    for product in dict.fromkeys(setting.node.interactions):
        if set(product) <= set(setting.parents):
            if np.prod([float(len(setting.plain(parent).labels)) for parent in product]) > MAX_COLUMNS:
                raise InputError(
                    f"Node {setting.name!r}: the interaction {list(product)} has over "
                    f"{MAX_COLUMNS:,} columns. "
                    "Merge levels, or make one factor a group with `varying` slopes."
                )
            yield setting.fixed("*".join(product), product, INTERACTION_SD)

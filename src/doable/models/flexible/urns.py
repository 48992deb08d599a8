"""The prior over sets of products. Like a Polya urn, it favours what the other products already use:
their sets of variables, their variables, their curves, and the arms that each set acts in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doable.arrays import Array
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.kernels import compiled

ORDERS = (0.0, 0.55, 0.33 * 2, 0.12 * 6)
"""The chance that a new set has 1, 2 or 3 variables, times the orders that they can be drawn in."""
SHARED = 0.8
"""The chance that a fresh product is common to all arms."""
NEW_SET = 10.0
NEW_VARIABLE = 10.0
NEW_CURVE = 3.0
NEW_ARM = 1.0
"""The weight of fresh choices in each urn, where each earlier use weighs 1."""


class Urns(NamedTuple):
    # For each product
    factors: Array
    set_of: Array
    arm_of: Array
    # For each factor that occurs, with the constant first
    owners: Array
    shares: Array
    factor_uses: Array
    # For each set of variables
    members: Array
    set_uses: Array
    arm_uses: Array
    """(set, arm): with the weight of a fresh choice. Arm 0 is all arms at once."""
    # For each variable. The place of variable 0, the arm, holds a total.
    variable_uses: Array
    """By products."""
    variable_sets: Array
    """By the distinct sets in use."""


def urns_for(dictionary: Dictionary, products: Sequence[Product], in_use: int = 0) -> Urns:
    """Urns that can weigh the `products`, and that hold so many of the first already."""
    every = np.array(products, dtype=np.int64)
    factors, places = np.unique(np.append(0, every[:, 1:]), return_inverse=True)
    owners, count = dictionary.owners[every[:, 1:]], len(dictionary.variables)
    _, first, set_of = np.unique(owners @ count ** np.arange(3), return_index=True, return_inverse=True)
    arm_shares = np.array([SHARED, *((1 - SHARED) / len(dictionary.arms) for _ in dictionary.arms)])
    urns = Urns(
        places[1:].reshape(-1, 3),
        set_of,
        every[:, 0].copy(),
        dictionary.owners[factors],
        dictionary.shares[factors],
        np.zeros(len(factors)),
        owners[first],
        np.zeros(len(first)),
        np.tile(NEW_ARM * arm_shares / arm_shares.sum(), (len(first), 1)),
        np.zeros(count),
        np.zeros(count),
    )
    for k in range(in_use):
        use(urns, k, 1)
    return urns


@compiled
def use(urns: Urns, product: int, change: int) -> None:
    """Put a product in (1) or take it out (-1)."""
    own = urns.set_of[product]
    urns.set_uses[own] += change
    urns.arm_uses[own, urns.arm_of[product]] += change
    urns.variable_uses[0] += change
    first_or_last = urns.set_uses[own] == (change > 0)
    for factor in urns.factors[product]:
        if factor:
            urns.factor_uses[factor] += change
            urns.variable_uses[urns.owners[factor]] += change
            if first_or_last:
                urns.variable_sets[urns.owners[factor]] += change
                urns.variable_sets[0] += change


@compiled
def chances(urns: Urns, out: Array) -> None:
    """Fill `out` with the chance that each product is the next one drawn."""
    of_factor = np.ones(len(urns.owners))
    for f in range(1, len(of_factor)):
        of_factor[f] = (urns.factor_uses[f] + NEW_CURVE * urns.shares[f]) / (
            urns.variable_uses[urns.owners[f]] + NEW_CURVE
        )
    of_variable = urns.variable_sets + NEW_VARIABLE / (len(urns.variable_sets) - 1)
    of_variable[0] = 1.0
    drawn = urns.variable_sets[0] + NEW_VARIABLE
    fresh = np.zeros(4)
    divisor = 1.0
    for order in range(1, 4):
        divisor *= drawn + order - 1
        fresh[order] = NEW_SET * ORDERS[order] / divisor
    of_set = np.empty(len(urns.members))
    for s in range(len(of_set)):
        a, b, c = urns.members[s, 0], urns.members[s, 1], urns.members[s, 2]
        new = fresh[1 + (b > 0) + (c > 0)] * of_variable[a] * of_variable[b] * of_variable[c]
        of_set[s] = (urns.set_uses[s] if urns.set_uses[s] else new) / (urns.variable_uses[0] + NEW_SET)
        of_set[s] /= urns.set_uses[s] + NEW_ARM
    for k in range(len(out)):
        curves = of_factor[urns.factors[k, 0]] * of_factor[urns.factors[k, 1]] * of_factor[urns.factors[k, 2]]
        out[k] = of_set[urns.set_of[k]] * curves * urns.arm_uses[urns.set_of[k], urns.arm_of[k]]

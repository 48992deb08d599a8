"""An exact change of variables under which a node's posterior is close to a standard normal.

The pilot says that, given the earlier parameters, the data acts on parameter j like a normal
likelihood with precision `evidence` and linear term `pull - coupling @ earlier`. Combined with the prior
*at the current scale*, that gives a conditional mean and sd, and the parameter is that mean plus that sd
times white noise. So each group's effect is centred where the data is strong, non-centred where it is
weak, and follows its scale in between. A one-sided parameter passes through a soft ramp on the way.
The map is triangular, so its Jacobian is the product of the sds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from doable.arrays import Array
from doable.models.sampling import kernels
from doable.models.sampling.kernels import Whitening
from doable.models.sampling.pilot import Approximation
from doable.models.sampling.problem import Problem

NEGLIGIBLE = 0.02
"""The total squared correlation that may be dropped from one parameter's couplings."""
FEW = 200
"""So few couplings, as among one group's own effects, are all kept."""


def whitening(approximation: Approximation) -> Whitening:
    priors, pilot, factor = approximation.problem.priors, approximation.pilot, approximation.factor
    lower, width = sparse.tril(factor.lower, -1, format="csr"), approximation.problem.ungrouped_count
    leading = factor.pivots[:, None] * lower[:, :width].toarray()
    coupling = sparse.csr_array(
        sparse.diags_array(factor.pivots) @ _pruned(lower.tocoo(), factor.pivots, width)
    )
    barrier = np.divide(
        priors.sizes(pilot.scales), pilot.theta, out=np.zeros_like(pilot.theta), where=priors.one_sided
    )
    coupled = leading @ pilot.theta[:width] + coupling @ pilot.theta
    pull = factor.pivots * pilot.theta + coupled - 2 * barrier / priors.sizes(pilot.scales)
    return Whitening(
        leading=leading,
        starts=coupling.indptr.astype(np.uint32),
        earlier=coupling.indices.astype(np.uint32),
        coupling=coupling.data,
        evidence=approximation.evidence,
        pull=pull,
        sd=priors.sd,
        scale=priors.scale,
        barrier=barrier,
        pilot_scale=pilot.scales,
        stretch=_stretch(approximation),
        scale_sd=priors.scale_sd,
        signed=priors.signed,
    )


def _stretch(approximation: Approximation) -> Array:
    """Roughly the posterior sd of each scale's own coordinate."""
    priors = approximation.problem.priors
    determined = approximation.evidence / approximation.factor.pivots
    information = 2 * np.bincount(priors.scale + 1, determined**2)[1:]
    return np.asarray(np.where(priors.signed, 0.75, 1) / np.sqrt(information + 1))


def _pruned(lower: sparse.coo_array, pivots: Array, first: int) -> sparse.coo_array:
    """The columns from `first` on. Any triangle gives an exact change of variables, so entries that buy
    nothing are dropped."""
    strength = lower.data**2 * pivots[lower.row] / pivots[lower.col]
    entries = np.bincount(lower.col, minlength=len(pivots))[lower.col]
    keep = (lower.col >= first) & ((entries <= FEW) | (strength * entries > NEGLIGIBLE))
    return sparse.coo_array((lower.data[keep], (lower.row[keep], lower.col[keep])), lower.shape)


@dataclass(frozen=True)
class Density:
    """The log posterior of the white noise, up to a constant, with its gradient."""

    problem: Problem
    w: Whitening

    @classmethod
    def of(cls, approximation: Approximation) -> Self:
        return cls(approximation.problem, whitening(approximation))

    @property
    def size(self) -> int:
        return len(self.w.sd) + len(self.w.scale_sd)

    def __call__(self, white: Array) -> tuple[float, Array]:
        theta, scales, prior, tape = kernels.colour(self.w, white)
        total, by_theta = self.problem.evaluate(theta)
        return total + prior, kernels.uncolour(self.w, white, by_theta, scales, tape)

    def named(self, whites: Array) -> dict[str, Array]:
        """Draws of white noise as the mechanism's parameters. It uses up `whites`."""
        for white in whites:
            theta, scales, _, _ = kernels.colour(self.w, white)
            white[:] = np.concatenate([theta, scales[:-1]])
        return self.problem.named(*np.hsplit(whites, [len(self.w.sd)]))

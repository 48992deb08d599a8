"""An exact change of variables under which a node's posterior is close to a standard normal.

The pilot says that, given the earlier parameters, the data acts on parameter j like a normal
likelihood with precision `evidence` and linear term `pull - coupling @ earlier`. Combined with the prior
*at the current scale*, that gives a conditional mean and sd, and the parameter is that mean plus that sd
times white noise. So each group's effect is centred where the data is strong, non-centred where it is
weak, and follows its scale in between. A one-sided parameter passes through a softplus on the way.
The map is triangular, so its Jacobian is the product of the sds.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from doable.arrays import Array
from doable.models.sampling import kernels
from doable.models.sampling.kernels import Whitening
from doable.models.sampling.likelihood import likelihood_of
from doable.models.sampling.pilot import Approximation
from doable.models.sampling.problem import Problem

NEGLIGIBLE = 0.02
"""The total squared correlation that may be dropped from one parameter's couplings."""


def whitening(approximation: Approximation) -> Whitening:
    priors, pilot, factor = approximation.problem.priors, approximation.pilot, approximation.factor
    coupling = sparse.diags_array(factor.pivots) @ _pruned(
        sparse.tril(factor.lower, -1, format="coo"), factor.pivots
    )
    coupling = sparse.csr_array(coupling)
    barrier = np.divide(
        priors.sizes(pilot.scales), pilot.theta, out=np.zeros_like(pilot.theta), where=priors.one_sided
    )
    pull = factor.pivots * pilot.theta + coupling @ pilot.theta - 2 * barrier / priors.sizes(pilot.scales)
    return Whitening(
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
    return np.asarray(np.where(priors.signed, 1, 1.6) / np.sqrt(information + 1))


def _pruned(lower: sparse.coo_array, pivots: Array) -> sparse.coo_array:
    """Any triangle gives an exact change of variables, so drop the entries that buy nothing."""
    strength = lower.data**2 * pivots[lower.row] / pivots[lower.col]
    keep = strength * np.bincount(lower.col, minlength=len(pivots))[lower.col] > NEGLIGIBLE
    keep |= lower.row < 200  # the small dense corner costs nothing
    return sparse.coo_array((lower.data[keep], (lower.row[keep], lower.col[keep])), lower.shape)


def log_density(problem: Problem, w: Whitening) -> Callable[[Array], tuple[float, Array]]:
    """The log posterior of the white noise, up to a constant, with its gradient."""
    likelihood, design = likelihood_of(problem.mechanism.family), problem.design
    y, censored, weights = problem.y, problem.censored, problem.weights

    def evaluate(white: Array) -> tuple[float, Array]:
        theta, scales, prior, tape = kernels.colour(w, white)
        total, by_eta, by_spread = likelihood(*kernels.predict(design, theta), y, censored, weights)
        by_theta = kernels.pull_back(design, theta, by_eta, by_spread)
        return float(total) + prior, kernels.uncolour(w, white, by_theta, scales, tape)

    return evaluate

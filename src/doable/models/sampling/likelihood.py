"""A family's PyMC log-likelihood and its gradient, compiled once for data of any size."""

from collections.abc import Callable, Hashable
from threading import Lock

from doable.arrays import Array
from doable.models.families.base import Family

type Likelihood = Callable[[Array, Array, Array, Array, Array], tuple[Array, Array, Array]]
"""(eta, spread, y, censored, weights) -> the total, and its gradients in eta and in spread."""

_compiled: dict[Hashable, Likelihood] = {}
_compiling = Lock()


def likelihood_of(family: Family) -> Likelihood:
    with _compiling:
        if family.signature not in _compiled:
            _compiled[family.signature] = _compile(family)
        return _compiled[family.signature]


def _compile(family: Family) -> Likelihood:
    # Imported here, since a process that only hands out work or keeps nodes never needs them.
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.logprob.utils import local_remove_check_parameter
    from pymc.pytensorf import rewrite_pregrad
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.graph.rewriting.utils import rewrite_graph

    eta, spread, y, censored, weights = pt.matrix(), pt.vector(), pt.vector(), pt.vector(), pt.vector()
    rows = family.log_likelihood(pm, y, censored, eta, spread)
    # The links keep every parameter valid, so the checks would only cost time.
    rows = rewrite_graph(rows, include=(), custom_rewrite=in2out(local_remove_check_parameter))
    total = rewrite_pregrad((rows * weights).sum())
    gradients = pytensor.grad(total, [eta, spread], disconnected_inputs="ignore")
    function = pytensor.function(
        [eta, spread, y, censored, weights], [total, *gradients], mode="NUMBA", on_unused_input="ignore"
    )
    compiled: Likelihood = function.vm.jit_fn
    return compiled

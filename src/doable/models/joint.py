"""The whole graph as one PyMC model, on which `pm.do` works. Its parameters are those of the stored
posterior."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from doable.arrays import Tensor
from doable.models.dataset import Dataset
from doable.models.families.base import Family
from doable.models.fit import Fit
from doable.models.mechanism import SPREAD_FLOOR, Mechanism, storable

ROW = "row:dim"


def joint_model(fit: Fit) -> pm.Model:
    """Roots that act on something are data, as in queries, so they keep their observed rows together.

    Missing parents take their first imputation, and missing outcomes add nothing to the likelihood.
    """
    data, values = fit.data, fit.data.completed(0)
    with pm.Model(coords={ROW: np.arange(data.length)}) as model:
        nodes = {
            name: pm.Data(storable(name), values[name].astype(int), dims=(ROW,))
            for name in data.groups
            if name in values
        }
        for name in data.modelled:
            mechanism = fit.mechanisms[name]
            family, gate = mechanism.family, data.graph.nodes[name].when
            counted = data.informative[name] & data.exists(name, values)
            observed = np.nan_to_num(values[name]).astype("int64" if family.discrete else "float64")
            if not data.inputs(name) and data.graph.children(name):
                nodes[name] = pm.Data(storable(name), observed, dims=(ROW,))
                continue
            eta, spread = _parameters(model, mechanism, data, nodes)
            if family.native and gate is None and counted.all():
                nodes[name] = model.register_rv(
                    family.distribution(pm, eta, spread), storable(name), observed=observed, dims=(ROW,)
                )
            else:
                censored = data.is_censored(name) & (values[name] == data.values[name])
                nodes[name] = pm.CustomDist(
                    storable(name),
                    nodes[gate] if gate else np.ones(data.length),
                    counted,
                    censored,
                    *(eta[k] for k in range(len(family.intercepts))),
                    *(spread[k] for k in range(len(family.spreads))),
                    dist=partial(_draw, family),
                    logp=partial(_log_likelihood, family),
                    observed=observed,
                    dims=(ROW,),
                )
    return model


def _parameters(
    model: pm.Model, mechanism: Mechanism, data: Dataset, nodes: dict[str, Tensor]
) -> tuple[Tensor, Tensor]:
    axes = dict(mechanism.parameters(data.groups))

    def declare(name: str, distribution: Tensor, **arguments: Tensor) -> Tensor:
        """A variable without its dimensions of length 1, returned with them."""
        shape, dims = (
            [len(labels) for _, labels in axes[name]],
            {dim: labels for dim, labels in axes[name] if len(labels) > 1},
        )
        model.add_coords(dims)
        squeezed = {
            key: pt.broadcast_to(value, shape).reshape([n for n in shape if n > 1])
            for key, value in arguments.items()
        }
        return distribution(name, **squeezed, dims=tuple(dims)).reshape(shape)

    eta = pt.zeros((data.length, len(mechanism.family.intercepts)))
    for term in mechanism.terms:
        size, name = term.sd[:, None], mechanism.coefficients_name(term)
        if term.scale != "fixed":
            size = size * declare(
                mechanism.scale_name(term),
                pm.Normal if term.scale == "signed" else pm.HalfNormal,
                sigma=term.scale_sd,
            )
        if term.one_sided:
            coefficients = size * declare(name, pm.HalfNormal, sigma=1.0)
        else:
            coefficients = declare(name, pm.Normal, mu=0.0 if term.mean is None else term.mean, sigma=size)
        own = coefficients[nodes[term.group]] if term.group else coefficients
        eta += (pt.as_tensor(term.columns(nodes, pt))[..., None] * own).sum(axis=-2)
    if not mechanism.family.spreads:
        return eta.T, pt.zeros(0)
    median, log_sd = mechanism.spread_prior
    return eta.T, SPREAD_FLOOR * median + declare(
        mechanism.spread_name, pm.LogNormal, mu=np.log(median), sigma=log_sd
    )


def _split(family: Family, parameters: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    count = len(family.intercepts)
    spreads = [spread.ravel()[0] for spread in parameters[count:]]
    return pt.stack(parameters[:count]), pt.stack(spreads) if spreads else pt.zeros(0)


def _draw(
    family: Family, exists: Tensor, counted: Tensor, censored: Tensor, *parameters_and_size: Tensor
) -> Tensor:
    return pt.switch(exists, family.distribution(pm, *_split(family, parameters_and_size[:-1])), 0)


def _log_likelihood(
    family: Family, y: Tensor, exists: Tensor, counted: Tensor, censored: Tensor, *parameters: Tensor
) -> Tensor:
    return pt.switch(counted, family.log_likelihood(pm, y, censored, *_split(family, parameters)), 0)

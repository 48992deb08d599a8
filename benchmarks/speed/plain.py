"""The baseline: a fit's own model as one joint, non-centred PyMC model, on nutpie's defaults.

It is written as an analyst would write it, with one design matrix for each node and indexed group effects. It
takes the rows, columns and noise laws from the stored fit, so it does not pay for reading or choosing them.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from doable.models import store
from doable.models.fit import Fit
from doable.models.mechanism import Mechanism
from doable.models.terms.base import Term


def coefficients(mechanism: Mechanism, term: Term, groups: int) -> pt.TensorVariable:
    name, shape = mechanism.coefficients_name(term), (groups, len(term.sd), len(mechanism.family.intercepts))
    values = (pm.HalfNormal if term.one_sided else pm.Normal)(f"{name}:z", shape=shape) * term.sd[:, None]
    if term.scale != "fixed":
        prior = pm.Normal if term.scale == "signed" else pm.HalfNormal
        values *= prior(mechanism.scale_name(term), sigma=term.scale_sd, shape=mechanism.scale_count())
    return pm.Deterministic(name, values if term.mean is None else values + term.mean)


def plain_model(fit: Fit) -> pm.Model:
    data, table = fit.data, fit.data.completed(0)
    with pm.Model() as model:
        for name in data.modelled:
            mechanism, rows = fit.mechanisms[name], data.informative[name] & data.exists(name, table)
            values = {node: column[rows] for node, column in table.items()}
            columns = {
                t.name: np.broadcast_to(t.columns(values), (rows.sum(), len(t.sd))) for t in mechanism.terms
            }
            shared = [term for term in mechanism.terms if not term.group]
            eta = np.hstack([columns[term.name] for term in shared]) @ pt.concatenate(
                [coefficients(mechanism, term, 1)[0] for term in shared]
            )
            for term in (term for term in mechanism.terms if term.group):
                effects = coefficients(mechanism, term, len(data.groups[term.group]))
                own, codes = columns[term.name], values[term.group].astype(int)
                if np.isin(own, (0, 1)).all() and (own.sum(axis=1) == 1).all():
                    eta += effects[codes, own.argmax(axis=1)]
                else:
                    eta += (effects[codes] * own[..., None]).sum(axis=1)
            median, log_sd = mechanism.spread_prior
            spread = (
                pm.LogNormal(mechanism.spread_name, np.log(median), log_sd) if len(median) else pt.zeros(0)
            )
            censored = data.is_censored(name)[rows]
            pm.Potential(
                name, mechanism.family.log_likelihood(pm, pt.constant(values[name]), censored, eta.T, spread)
            )
    return model


def main() -> None:
    """Prints when sampling ended, and the least bulk ESS of the parameters that doable stores too."""
    fit = store.load(Path(sys.argv[1]))
    if "--warm" in sys.argv:
        nutpie.compile_pymc_model(plain_model(fit))
        return
    with plain_model(fit):
        tree = pm.sample(
            chains=4, nuts_sampler="nutpie", random_seed=0, quiet=True, compute_convergence_checks=False
        )
    ended = time.time()
    from benchmarks.speed.fits import least_bulk_ess

    print(json.dumps({"ended": ended, "ess": least_bulk_ess(tree, fit.draws)}))


if __name__ == "__main__":
    main()

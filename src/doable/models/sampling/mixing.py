"""Rank-normalised R-hat and bulk and tail effective sample size, as Vehtari et al. (2021) define them.

A test holds them equal to ArviZ's, which takes longer over a node with many groups than sampling it does.
"""

import numpy as np
from scipy.special import ndtri

from doable.arrays import Array
from doable.models.sampling.kernels import compiled

TAILS = (0.05, 0.95)
BATCH = 16
"""So few parameters stay in the processor's cache."""


def worst_mixing(draws: Array, *, apart: bool) -> tuple[float, float]:
    """The least effective sample size and the largest R-hat in draws shaped (chain, draw, parameter)."""
    batches = np.array_split(np.moveaxis(draws, -1, 0), 1 + draws.shape[-1] // BATCH)
    ess, rhat = np.hstack(
        [mixing(np.ascontiguousarray(batch, dtype=float), apart=apart) for batch in batches]
    )
    return float(ess.min()), float(rhat.max())


def mixing(draws: Array, *, apart: bool = False) -> tuple[Array, Array]:
    """The lesser effective sample size and the R-hat of each parameter, from (parameter, chain, draw).

    Chains that are meant to lie `apart` are each ranked by themselves, which leaves how well each mixes.
    """
    if apart:
        draws = _normal_scores(draws.reshape(-1, draws.shape[-1])).reshape(draws.shape)
    half = draws.shape[-1] // 2
    halves = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    flat = halves.reshape(len(halves), -1)
    low, median, high = np.quantile(np.sort(flat), [TAILS[0], 0.5, TAILS[1]], axis=1, keepdims=True)
    bulk, folded = (_normal_scores(each).reshape(halves.shape) for each in (flat, abs(flat - median)))
    tails = ((flat <= edge).astype(float).reshape(halves.shape) for edge in (low, high))
    with np.errstate(all="ignore"):
        rhat = np.maximum(_rhat(bulk), _rhat(folded))
    ess = np.min([_ess(each) for each in (bulk, *tails)], axis=0)
    return np.nan_to_num(ess), np.nan_to_num(rhat, nan=np.inf)


def _normal_scores(rows: Array) -> Array:
    count = rows.shape[1]
    return _by_rank(rows, rows.argsort(), ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4)))


@compiled
def _by_rank(rows: Array, order: Array, scores: Array) -> Array:
    """`scores` goes by half ranks, since ties share the mean of theirs."""
    ranked = np.empty(rows.shape)
    for i in range(len(rows)):
        first = 0
        for last in range(rows.shape[1]):
            if last + 1 == rows.shape[1] or rows[i, order[i, last + 1]] != rows[i, order[i, last]]:
                for tied in range(first, last + 1):
                    ranked[i, order[i, tied]] = scores[first + last]
                first = last + 1
    return ranked


def _rhat(draws: Array) -> Array:
    length, means = draws.shape[-1], draws.mean(axis=-1)
    within = (np.vecdot(draws, draws) - length * means**2).mean(axis=-1) / (length - 1)
    return np.asarray(np.sqrt(means.var(axis=-1, ddof=1) / within + 1 - 1 / length))


@compiled
def _ess(draws: Array) -> Array:
    """Autocorrelations are added in pairs, each at most the one before, until a pair is not positive."""
    _, chains, length = draws.shape
    sizes = np.empty(len(draws))
    for i in range(len(draws)):
        means = draws[i].sum(axis=1) / length
        centred = draws[i] - means.reshape(chains, 1)
        variance = _autocovariance(centred, 0)
        within, whole = variance * length / (length - 1), variance + means.var() * chains / (chains - 1)
        time, pair, even = -1.0, np.inf, 1.0
        for lag in range(1, length - 3, 2):
            pair = min(pair, even + 1 - (within - _autocovariance(centred, lag)) / whole)
            if not pair > 0:
                break
            time, even = time + 2 * pair, 1 - (within - _autocovariance(centred, lag + 1)) / whole
        sizes[i] = chains * length / max(time + max(even, 0), 1 / np.log10(chains * length))
    return sizes


@compiled
def _autocovariance(centred: Array, lag: int) -> float:
    total = 0.0
    for chain in centred:
        later = chain[lag:]
        for t in range(len(later)):
            total += chain[t] * later[t]
    return total / centred.size

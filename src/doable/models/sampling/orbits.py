"""Hamiltonian Monte Carlo for a posterior that is nearly a standard normal.

Under a standard normal, position and momentum circle the origin, and a quarter turn gives an independent
draw. So the turning is done exactly, and gradients only kick the momentum by what the posterior adds to the
normal (split HMC: Shahbaba et al. 2014). A Metropolis test makes the draws exact. A few gradients then buy
a draw that is nearly independent of the last, in its spread as well as its place.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from doable.arrays import Array
from doable.models.sampling.kernels import compiled
from doable.models.sampling.whitening import Density

QUARTER_TURN = math.pi / 2
JITTER = 0.15
FINE_SHARE = 0.05
DIVERGENT = 1000
"""An error in the energy that shows a place where the posterior bends too sharply for the step."""
WINDOWS = (12, 12, 24, 48, 32)
"""The moves between one change of the frame and the next. The last tunes the number of kicks alone."""
SETTLING = 20
"""The moves that a chain makes before its first draw."""
KICKS = (3, 32)


class Move(NamedTuple):
    white: Array
    gradient: Array
    error: float
    """How far the proposal's energy was from the start's."""


@dataclass(frozen=True)
class Orbits:
    tolerance: float
    """The typical error in the energy. About half of it is the share of moves that are refused."""
    centre: Array = field(default_factory=lambda: np.zeros(0))
    """With `radius`, the normal that the posterior is closest to."""
    radius: Array = field(default_factory=lambda: np.ones(0))
    kicks: int = 4

    def tuned(self, density: Density, rng: np.random.Generator) -> Self:
        orbits = replace(self, centre=np.zeros(density.size), radius=np.ones(density.size))
        white = rng.standard_normal(density.size)
        for window, length in enumerate(WINDOWS):
            moves = list(islice(orbits._moves(density, white, rng), length))
            places, gradients, errors = (np.array(part) for part in zip(*moves, strict=True))
            white, error = places[-1], np.minimum(abs(errors), 10).mean()
            # The error falls with the square of the number of kicks.
            kicks = orbits.kicks * np.clip(np.sqrt(error / self.tolerance), 0.6, 3)
            orbits = replace(orbits, kicks=int(np.clip(math.ceil(kicks - 0.1), *KICKS)))
            if 0 < window < len(WINDOWS) - 1:
                orbits = orbits._framing(places, gradients)
        return orbits

    def run(self, density: Density, draws: int, thin: int, rng: np.random.Generator) -> tuple[Array, int]:
        moves = self._moves(density, self.centre + self.radius * rng.standard_normal(density.size), rng)
        whites, divergences = np.empty((draws, density.size)), 0
        for place, move in enumerate(islice(moves, SETTLING, SETTLING + draws * thin)):
            whites[place // thin] = move.white
            divergences += move.error > DIVERGENT
        return whites, divergences

    def _framing(self, places: Array, gradients: Array) -> Self:
        """The normal whose gradients best match these. If the posterior is normal, two draws find it."""
        doubt = 2 / len(places)
        radius = (
            (places.var(axis=0) + doubt * self.radius**2) / (gradients.var(axis=0) + doubt / self.radius**2)
        ) ** 0.25
        return replace(self, centre=places.mean(axis=0) + radius**2 * gradients.mean(axis=0), radius=radius)

    def _moves(self, density: Density, white: Array, rng: np.random.Generator) -> Iterator[Move]:
        height, gradient = density(white)
        while True:
            # Now and then a finer move frees a chain from a place too sharp for the usual one.
            kicks = self.kicks * (3 if rng.random() < FINE_SHARE else 1)
            proposal, new_height, new_gradient, gained = self._turn(density, white, gradient, kicks, rng)
            error = height - new_height + gained
            error = error if math.isfinite(error) else math.inf
            if error < rng.exponential():
                white, height, gradient = proposal, new_height, new_gradient
            yield Move(white, gradient, error)

    def _turn(
        self, density: Density, white: Array, gradient: Array, kicks: int, rng: np.random.Generator
    ) -> tuple[Array, float, Array, float]:
        """Where a quarter turn ends, the density and its gradient there, and the kinetic energy gained."""
        angle = QUARTER_TURN / kicks * rng.uniform(1 - JITTER, 1 + JITTER)
        white, momentum = white.copy(), rng.standard_normal(len(white))
        before = _advance(white, momentum, gradient, self.centre, self.radius, 0.0, 0.0)
        for kick in range(kicks):
            _advance(white, momentum, gradient, self.centre, self.radius, angle if kick else angle / 2, angle)
            height, gradient = density(white)
        after = _advance(white, momentum, gradient, self.centre, self.radius, angle / 2, 0.0)
        return white, height, gradient, after - before


@compiled
def _advance(
    white: Array, momentum: Array, gradient: Array, centre: Array, radius: Array, kick: float, angle: float
) -> float:
    """Kick, then turn, in place. Returns the kinetic energy."""
    cos, sin, energy = math.cos(angle), math.sin(angle), 0.0
    for j in range(len(white)):
        place = (white[j] - centre[j]) / radius[j]
        speed = momentum[j] + kick * (radius[j] * gradient[j] + place)
        white[j] += radius[j] * ((cos - 1) * place + sin * speed)
        momentum[j] = cos * speed - sin * place
        energy += momentum[j] ** 2 / 2
    return energy

"""Equal-tailed intervals of a bounded posterior."""

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.inversion.bounded import INWARDS, Bounded
from invsobol.core.inversion.normal import rough_quantile
from invsobol.core.inversion.quantiles import Curves, Searches, find_quantiles
from invsobol.core.inversion.weighted import averaged, pooled

_SPILL_KEPT = 0.45  # One Gaussian fitted to a uniform prior then gives about that prior's 95% interval.


def interval(posterior: Bounded, tail: float) -> Array:
    """The points that leave `tail` of each posterior below and above them, shape (2, L, n).

    The upper one is found as the lower one of the mirror image, so that both rest on small, precise tails.
    """
    level = _levels(posterior, tail)
    mean, variance = pooled(posterior.weights, posterior.centres, posterior.variances)
    mean, std = INWARDS * mean, np.sqrt(variance)
    odds = np.sqrt(level / (1 - level))  # Cantelli's inequality brackets any quantile.
    low = np.maximum(INWARDS * posterior.ends, mean - std / odds)
    high = np.minimum(INWARDS * posterior.ends[::-1], mean + std * odds)
    shares = posterior.weights / posterior.mass
    searches = Searches(
        x=np.minimum(np.maximum(_guesses(posterior, tail), low), high),
        low=low,
        high=high,
        target=level + np.einsum("lmn,slmn->sln", shares, posterior.tails),
        level=level,
        std=np.array([std, std]),
    )
    found = find_quantiles(_curves(posterior, shares), Searches(*map(np.ravel, searches)))
    return posterior.anchor + INWARDS * found.reshape(level.shape)


def _curves(posterior: Bounded, shares: Array) -> Curves:
    """The distribution functions, going inwards. A component beyond the bound counts down its far tail."""
    curves = np.empty((3, len(posterior.weights), *posterior.ends.shape), np.float32)
    signed_shares, centres, sharpness = np.moveaxis(curves, 1, 3)
    np.multiply(shares, posterior.facing, out=signed_shares)
    np.multiply(posterior.means, INWARDS[..., None], out=centres)
    np.divide(posterior.facing, posterior.stds, out=sharpness)
    return Curves(*curves.reshape(3, len(posterior.weights), -1))


def _levels(posterior: Bounded, tail: float) -> Array:
    """Gaussians thin out towards a bound where the prior doesn't. Some of what the fit spilt belongs there."""
    spills = posterior.bounds.spills.take(posterior.components.origins, axis=2)
    np.minimum(spills, posterior.beyond + posterior.tails, out=spills)
    at_bound = _SPILL_KEPT * averaged(posterior.weights, spills)
    return ((tail - at_bound) / (1 - at_bound[0] - at_bound[1])).clip(tail / 4, 1 - (1 - tail) / 4)


def _guesses(posterior: Bounded, tail: float) -> Array:
    """The first point, going inwards, where one component alone would fill the tail."""
    needed = tail / posterior.weights.clip(tail / 2, 1)
    scores = rough_quantile(needed.clip(0, 0.99)) + (needed > 1) * np.float32(1e9)
    reach = np.sqrt(posterior.variances) * scores
    return np.array([(reach + posterior.centres).min(axis=1), (reach - posterior.centres).min(axis=1)])

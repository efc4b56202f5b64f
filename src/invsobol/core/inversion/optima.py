"""Good fits to many observations at once, by Levenberg-Marquardt steps.

Each search has a standard normal prior around its own start. Along a ridge the searches therefore stay apart,
and together they trace it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices

# For some observations (P,) and points (P, n, d): residuals in standard deviations (P, n, D) and log likelihoods.
Likelihood = Callable[[Indices, Array], tuple[Array, Array]]

_DIFFERENCE = 1e-3  # Large enough for a simulator that prints six digits.
_LONGEST_STEP = 1.0
_SETTLED = 0.05  # In log density.


class Optima(NamedTuple):
    """S local optima for each of B observations."""

    points: Array  # (B, S, d)
    heights: Array  # (B, S): minus half the chi-square
    residuals: Array  # (B, S, D)
    jacobians: Array  # (B, S, d, D)

    def covariances(self, slopes: Array) -> Array:
        """Laplace's approximation, in coordinates that have `slopes` (B, S, d) and prior variance 1.

        Through the eigenvalues, as one direction may be known far better than another.
        """
        jacobians = self.jacobians / slopes[..., None]
        strengths, directions = np.linalg.eigh(jacobians @ jacobians.mT)
        return directions / (1 + np.maximum(strengths, 0))[..., None, :] @ directions.mT

    def unconstrained_chi_square(self) -> Array:
        """How low each observation's best fit would go without the prior and its bounds, were the model linear."""
        at = np.arange(len(self.points)), self.heights.argmax(axis=1)
        slopes = self.jacobians[at] / (np.linalg.norm(self.jacobians[at], axis=2, keepdims=True) + 1e-300)
        _, strengths, directions = np.linalg.svd(slopes, full_matrices=False)
        removable = np.einsum("bid,bd->bi", directions, self.residuals[at]) * (strengths > 0.01)
        return -2 * self.heights[at] - (removable**2).sum(axis=1)


def climb(likelihood: Likelihood, starts: Array, max_steps: int) -> Optima:
    """From `starts` (B, S, d), at d + 1 runs per start and step."""
    n_rows, n_starts, n_dims = starts.shape
    rows, starts = np.repeat(np.arange(n_rows), n_starts), starts.reshape(-1, n_dims)
    points = starts.copy()
    heights, residuals, jacobians = _linearise(likelihood, rows, points)
    damping, active = np.full(len(points), 1e-3), np.arange(len(points))
    for _ in range(max_steps - 1):
        steps, promised = _steps(points[active] - starts[active], residuals[active], jacobians[active], damping[active])
        active, steps = active[promised > _SETTLED], steps[promised > _SETTLED]
        if not len(active):
            break
        trial = _linearise(likelihood, rows[active], points[active] + steps)
        offsets = points[active] - starts[active]
        better = trial[0] - heights[active] > ((offsets + steps) ** 2 - offsets**2).sum(axis=1) / 2
        damping[active] *= np.where(better, 0.2, 20)
        moved = active[better]
        points[moved] += steps[better]
        heights[moved], residuals[moved], jacobians[moved] = (values[better] for values in trial)
    return Optima(*(a.reshape(n_rows, n_starts, *a.shape[1:]) for a in (points, heights, residuals, jacobians)))


def _linearise(likelihood: Likelihood, rows: Indices, points: Array) -> tuple[Array, Array, Array]:
    n_dims = points.shape[1]
    residuals, log_likelihoods = likelihood(rows, points[:, None] + _DIFFERENCE * np.eye(n_dims + 1, n_dims, -1))
    heights = -(residuals[:, 0] ** 2).sum(axis=1) / 2
    ran = np.isfinite(log_likelihoods)
    jacobians = (residuals[:, 1:] - residuals[:, :1]) / _DIFFERENCE * (ran[:, 1:] & ran[:, :1])[..., None]
    return np.where(ran[:, 0], heights, -1e300), residuals[:, 0].copy(), jacobians


def _steps(offsets: Array, residuals: Array, jacobians: Array, damping: Array) -> tuple[Array, Array]:
    """Damped Gauss-Newton steps, and the gain in log density that each promises."""
    identity = np.eye(offsets.shape[1])
    curvature = jacobians @ jacobians.mT + identity
    gradient = -(np.einsum("pid,pd->pi", jacobians, residuals) + offsets)
    damped = curvature * (1 + np.maximum(damping, 1e-10)[:, None, None] * identity)
    steps = np.linalg.solve(damped, gradient[..., None])[..., 0]
    promised = (gradient * steps).sum(axis=1) / 2
    return steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1), promised

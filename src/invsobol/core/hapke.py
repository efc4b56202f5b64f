"""The Hapke reflectance factor (Hapke 1984, 1993), for every pair of a surface and a geometry.

Arrays are (geometries, runs), a block of runs at a time so that they stay in the processor's cache.
Whatever depends on one zenith angle alone is computed once per distinct angle.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array

_BLOCK = 32_000  # Values per array.
_MIN_RUNS = 64
_TINY = 1e-100  # Stands for t tan(y) = 0, where E1 and E2 vanish.
_MAX_EXPONENT = 100.0  # exp() is slow where it underflows.


class Surface(NamedTuple):
    """One value per run. `theta_bar` is in degrees."""

    omega: Array
    theta_bar: Array
    b: Array
    c: Array
    b0: Array
    h: Array


class Geometry:
    """All that depends on the angles alone, as columns. `lo` and `hi` are the smaller and larger zenith angle."""

    def __init__(self, incidence: Array, emergence: Array, azimuth: Array) -> None:
        turn = azimuth % 360
        psi = np.radians(np.minimum(turn, 360 - turn))[:, None]
        pair = np.radians([np.minimum(incidence, emergence), np.maximum(incidence, emergence)])
        lo, hi = pair[..., None]
        zenith, (self.lo, self.hi) = np.unique(pair, return_inverse=True)
        self.cos, self.sin, self.tan = np.cos(zenith)[:, None], np.sin(zenith)[:, None], np.tan(zenith)[:, None]
        self.cos_lo, self.sin_lo, self.cos_hi, self.sin_hi = np.cos(lo), np.sin(lo), np.cos(hi), np.sin(hi)
        self.turned, self.cos_psi, self.s2 = psi / np.pi, np.cos(psi), np.sin(psi / 2) ** 2
        self.f = np.exp(-2 * np.tan(psi / 2))
        # sin^2(g/2) and cos^2(g/2) as sums of non-negative terms: cos g itself can round above 1 at opposition.
        self.sg = np.sin((hi - lo) / 2) ** 2 + self.sin_lo * self.sin_hi * self.s2
        self.cg = np.cos((hi + lo) / 2) ** 2 + self.sin_lo * self.sin_hi * np.cos(psi / 2) ** 2
        self.backward, self.forward = (np.hstack([np.ones_like(half), half]) for half in (self.sg, self.cg))


def _inverse_h_1981(x: Array, omega: Array) -> Array:
    return (0.5 + np.sqrt(1 - omega) * x) / (0.5 + x)


def _inverse_h_1993(x: Array, omega: Array) -> Array:
    gamma = np.sqrt(1 - omega)
    r0 = (1 - gamma) / (1 + gamma)
    return _logarithmic_form(x, 1 - gamma, r0, 1 - r0 / 2)


def _inverse_h_2002(x: Array, omega: Array) -> Array:
    gamma = np.sqrt(1 - omega)
    return _logarithmic_form(x, omega, (1 - gamma) / (1 + gamma), 0.5)


def _logarithmic_form(x: Array, scale: Array, r0: Array, offset: Array | float) -> Array:
    """1 - scale x (r0 + (offset - r0 x) ln(1 + 1 / x))."""
    logarithm = np.reciprocal(x)
    logarithm += 1
    result = x * (scale * r0)
    result -= scale * offset
    result *= np.log(logarithm, out=logarithm)
    result -= scale * r0
    result *= x
    result += 1
    return result


INVERSE_H: dict[str, Callable[[Array, Array], Array]] = {
    "1981": _inverse_h_1981,
    "1993": _inverse_h_1993,
    "2002": _inverse_h_2002,
}


def reflectance_factor(surface: Surface, geometry: Geometry, h_function: str) -> Array:
    """Shape (runs, geometries)."""
    n_runs, n_geometries = len(surface.omega), len(geometry.f)
    result = np.empty((n_geometries, n_runs))
    step = max(_MIN_RUNS, _BLOCK // n_geometries)
    inverse_h = INVERSE_H[h_function]
    for start in range(0, n_runs, step):
        block = Surface(*(values[start : start + step] for values in surface))
        m_lo, m_hi, shadowing = _roughness(block.theta_bar, geometry)
        values = 1 / (inverse_h(m_lo, block.omega) * inverse_h(m_hi, block.omega))
        values += _single_scattering(block, geometry)
        values -= 1
        values *= shadowing
        values *= block.omega / 4
        values *= m_lo
        values *= m_hi
        np.divide(values, m_lo + m_hi, out=result[:, start : start + step])
    return result.T


def _roughness(theta_bar: Array, g: Geometry) -> tuple[Array, Array, Array]:
    """The effective cosines of `lo` and `hi`, and the shadowing function over (cos i times that of emergence)."""
    t = np.tan(np.radians(theta_bar))
    chi = 1 / np.sqrt(1 + np.pi * t**2)
    cotangents = 1 / np.maximum(t * g.tan, _TINY)
    e1 = np.exp(-np.minimum(2 / np.pi * cotangents, _MAX_EXPONENT))
    e2 = chi * t * np.exp(-np.minimum(cotangents**2 / np.pi, _MAX_EXPONENT))
    eta = chi * g.cos + g.sin * e2 / (2 - e1)
    den = (2 - e1)[g.hi] - g.turned * e1[g.lo]
    e2_lo, e2_hi = g.s2 * e2[g.lo], e2[g.hi]
    m_lo = chi * g.cos_lo + g.sin_lo * (g.cos_psi * e2_hi + e2_lo) / den
    m_hi = chi * g.cos_hi + g.sin_hi * (e2_hi - e2_lo) / den
    return m_lo, m_hi, chi / (eta[g.hi] * ((1 - g.f) * eta[g.lo] + g.f * g.cos_lo * chi))


def _single_scattering(surface: Surface, g: Geometry) -> Array:
    """(1 + B) P: the two-lobe phase function, raised by the opposition peak."""
    b, c = surface.b, surface.c
    terms = np.array([(1 - b) ** 2, 4 * b])
    backward, forward = g.backward @ terms, g.forward @ terms
    backward *= np.sqrt(backward)
    forward *= np.sqrt(forward)
    phase = np.divide((1 - b**2) * c, backward, out=backward)
    phase += np.divide((1 - b**2) * (1 - c), forward, out=forward)
    if surface.b0.any():
        width = np.where(surface.b0 > 0, surface.h, 1)
        phase *= 1 + surface.b0 * width / (width + np.sqrt(g.sg / g.cg))
    return phase

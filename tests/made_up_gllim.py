"""A random GLLiM, in the paper's symbols and as the fit holds it."""

import numpy as np

from invsobol.core.gllim import Components

K, L = 3, 2


def random_gllim(rng, n_outputs, n_inputs=L):
    factors = rng.normal(size=(K, n_inputs, n_inputs))
    theta = {
        "pi": rng.dirichlet([5] * K),
        "c": rng.normal(size=(K, n_inputs)),
        "gamma": factors @ factors.mT + 0.2 * np.eye(n_inputs),
        "a": rng.normal(size=(K, n_outputs, n_inputs)),
        "b": rng.normal(size=(K, n_outputs)),
        "sigma": rng.uniform(0.2, 1, (K, n_outputs)),
    }
    roots = np.zeros((K, n_inputs + 1, n_inputs + 1))
    roots[:, 0, 0], roots[:, 1:, 0], roots[:, 1:, 1:] = 1, theta["c"], np.linalg.cholesky(theta["gamma"])
    loadings = (np.dstack([theta["b"], theta["a"]]) @ roots).mT
    return theta, Components(theta["pi"], roots, np.linalg.inv(roots), loadings, theta["sigma"][:, None])

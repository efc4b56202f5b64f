import numpy as np
from scipy import stats

from invsobol.core.design import N_SCRAMBLES, sobol_points


def test_each_scramble_is_a_balanced_net():
    points = sobol_points(5, 256 * N_SCRAMBLES, seed=1)
    for scramble in range(N_SCRAMBLES):
        own = points[scramble::N_SCRAMBLES]
        assert (np.arange(256) == np.sort((own * 256).astype(int), axis=0).T).all()
        assert (np.histogram2d(own[:, 0], own[:, 1], bins=16, range=[[0, 1]] * 2)[0] == 1).all()


def test_longer_design_starts_with_the_shorter():
    assert np.array_equal(sobol_points(3, 5000, seed=2)[:101], sobol_points(3, 101, seed=2))


def test_integration_errors_are_near_normal():
    means = np.concatenate(
        [sobol_points(1, 1024, seed=seed).reshape(-1, N_SCRAMBLES).mean(axis=0) for seed in range(60)]
    )
    assert abs(stats.kurtosis(means)) < 1.5

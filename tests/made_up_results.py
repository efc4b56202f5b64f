"""Result tables with known values, for testing figures and the report without running a study."""

from itertools import product

import numpy as np
import pandas as pd

AWKWARD = ["<b>x</b>", "$a_1$", "_x", "a/b", "</script><i>y", r"$\nonsense{$"]


def scores(estimate, half_width=0.01):
    return {"estimate": estimate, "ci_low": estimate - half_width, "ci_high": estimate + half_width, "gllim": estimate}


def indices(parameters, measurements, kind="first_order"):
    """Each parameter peaks at a measurement of its own: the first at the first, the last at the last."""
    rows = []
    for (i, parameter), (j, measurement) in product(enumerate(parameters), enumerate(measurements)):
        distance = i / max(len(parameters) - 1, 1) - j / max(len(measurements) - 1, 1)
        index = 0.05 + 0.8 * np.exp(-8 * distance**2) / (1 + i)
        rows.append({"direction": "inverse", "kind": kind, "given": measurement, "target": parameter, **scores(index)})
        rows.append(
            {"direction": "direct", "kind": kind, "given": parameter, "target": measurement, **scores(index / 2)}
        )
    return pd.DataFrame(rows).assign(headroom=np.nan)


def fits_and_sweep(final, sizes=(256, 1024), components=(5, 10), seeds=(0, 1)):
    """Each fit's own indices are 0.1 / K above the final estimates, and the last fit is chosen."""
    fits = pd.DataFrame(product(sizes, components, seeds), columns=["n_samples", "n_components", "seed"])
    sweep = fits.merge(final[final["kind"] == "first_order"], how="cross")
    sweep["gllim"] = sweep["estimate"] + 0.1 / sweep["n_components"]
    score = np.arange(len(fits), dtype=float)
    fits = fits.assign(log_likelihood=score + 1, held_out_log_likelihood=score, bic=-score, n_iter=20, converged=True)
    return {"fits": fits.assign(chosen=score == score.max(), surrogate="diagonal noise"), "sweep": sweep}


def selection(parameters, chosen):
    return pd.DataFrame(
        {"step": step, "measurement": name, "target": parameter, **scores(1 - 0.5**step), "headroom": 0.01}
        | {"cost": float(step), "ranked_measurement": name, "ranked_estimate": 0.5}
        for (step, name), parameter in product(enumerate(chosen, 1), parameters)
    )


def recoverability(parameters):
    """The last parameter has several solutions."""
    rows = []
    for parameter, level in product(parameters, (0, 0.5, 1, 2, 4)):
        lost = parameter == parameters[-1]
        share = 0.01 if lost else 0.98 - 0.02 * level
        rows.append(
            {
                "parameter": parameter,
                "noise_level": level,
                "noise_unit": "noise, as a multiple of the study's",
                "current": level == 1,
            }
            | {**scores(share), "headroom": 0.0, "error": 3 * (1 - share) ** 0.5, "prior_std": 3.0}
            | {"verdict": "not recoverable" if lost else "recoverable", "cause": "several solutions" * lost}
            | {"note": f"{parameter} has {share:.1%} explained." + " Two values fit equally well." * lost}
        )
    return pd.DataFrame(rows)


def inversion(parameters, measurements, labels):
    """The second observation is a misfit."""
    number = np.arange(len(labels))
    observations = pd.concat([pd.DataFrame({"observation": number}), labels], axis=1)
    quality = pd.DataFrame({"observation": number, "n_solutions": 1, "flag": np.where(number == 1, "misfit", "")})
    posterior = observations.merge(pd.DataFrame({"parameter": parameters}), how="cross")
    mean = np.sin(3 * posterior["observation"] / len(labels)) + posterior.index % len(parameters)
    posterior = posterior.assign(mean=mean, std=0.1, ci_low=mean - 0.2, ci_high=mean + 0.2)
    fitted = observations.head(1000).merge(pd.DataFrame({"measurement": measurements}), how="cross")
    values = np.random.default_rng(0).random((2, len(fitted)))
    return {
        "observations": observations.merge(quality),
        "posterior": posterior.merge(quality),
        "fitted": fitted.assign(observed=values[0] + 0.1 * (values[1] - 0.5), fitted=values[0], sigma=0.03),
    }


def everything(parameters, measurements):
    final = pd.concat([indices(parameters, measurements), indices(parameters, measurements[:12], "shapley")])
    return {
        "indices": final,
        **fits_and_sweep(final),
        "selection": selection(parameters, measurements[:3]),
        "recoverability": recoverability(parameters),
        **inversion(parameters, measurements, pd.DataFrame({"wavelength": 400 + 20 * np.arange(30)})),
    }


def write(folder, **tables):
    folder.mkdir(exist_ok=True, parents=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return folder

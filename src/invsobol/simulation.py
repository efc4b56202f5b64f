"""Run the user's model, and say which parameter values made it fail."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from invsobol.checks import check_count
from invsobol.core.arrays import Seed
from invsobol.core.design import sobol_points
from invsobol.limits import MAX_MEASUREMENTS, MAX_PARAMETERS, MAX_RUNS, MAX_VALUES
from invsobol.prior import Prior, as_prior
from invsobol.progress import progress
from invsobol.runs import Runs

Model = Callable[[Any], Any]

_FIRST_BATCH = 4096  # Shows how wide the output is before the whole design is paid for.


class SimulationError(ValueError):
    """The model raised an exception or returned something unusable."""


def simulate(
    model: Model,
    prior: Prior | Mapping[str, Any],
    *,
    n_samples: int = 4096,
    rng: Seed = 0,
    vectorized: bool = True,
    drop_failed: bool = False,
) -> Runs:
    """Noise-free runs of `model` on a Sobol' design over `prior`.

    `model` maps a DataFrame of parameters to a DataFrame or array with one row per run. With `vectorized=False` it
    maps one run (a Series) to its measurements. `drop_failed` leaves out runs with non-finite values, with a warning.
    """
    prior = as_prior(prior)
    check_count("n_samples", n_samples, MAX_RUNS)
    if len(prior.names) > MAX_PARAMETERS:
        raise ValueError(f"The prior has {len(prior.names):,} parameters; the limit is {MAX_PARAMETERS:,}.")
    seed = int(rng) if isinstance(rng, Integral) else int(np.random.default_rng(rng).integers(2**63))
    design = sobol_points(prior.n_dims, min(int(n_samples), _FIRST_BATCH), seed=seed)
    x = prior.from_unit(design)
    y = evaluate(model, x, vectorized, allow_failed=drop_failed)
    if y.shape[1] > MAX_MEASUREMENTS or n_samples * (x.shape[1] + y.shape[1]) > MAX_VALUES:
        raise ValueError(
            f"{n_samples:,} runs of {y.shape[1]:,} measurements are too many: "
            f"the limits are {MAX_MEASUREMENTS:,} measurements and {MAX_VALUES:,} values."
        )
    if n_samples > _FIRST_BATCH:
        design = sobol_points(prior.n_dims, int(n_samples), seed=seed)
        x = prior.from_unit(design)
        rest = evaluate(model, x.iloc[_FIRST_BATCH:], vectorized, allow_failed=drop_failed)
        if set(rest.columns) != set(y.columns):
            raise SimulationError(_changed(list(y.columns), list(rest.columns), x, _FIRST_BATCH))
        y = pd.concat([y, rest])
    return Runs(x, y, design=design, prior=prior, drop_failed=drop_failed)


def evaluate(model: Model, x: pd.DataFrame, vectorized: bool = True, *, allow_failed: bool = False) -> pd.DataFrame:
    """The checked measurements of `model` at each row of `x`. Unnamed ones are called y1, y2, ..."""
    runs = x.reset_index(drop=True)
    y = _as_table(_call_vectorized(model, runs), runs) if vectorized else _call_each(model, runs)
    y = y.rename(columns=str).infer_objects()
    if not y.columns.is_unique:
        raise SimulationError(f"The model returned two measurements named {y.columns[y.columns.duplicated()][0]!r}.")
    for name, dtype in y.dtypes.items():
        if dtype.kind == "c":
            row = int((y[name].to_numpy().imag != 0).argmax())
            raise SimulationError(
                f"The model returned a complex {name!r} for {_describe(runs, row)}. "
                "Return its magnitude, or its real and imaginary parts."
            )
    if not allow_failed:
        _refuse_non_finite(y, runs)
    return y.set_axis(x.index)


def _call_vectorized(model: Model, x: pd.DataFrame) -> Any:
    try:
        return model(x.copy())
    except Exception as error:
        culprits, cause = _narrow_down(model, x, error)
        if len(culprits) == 1:
            where = f"for {_describe(culprits, 0)}"
        else:
            where = (
                f"for {len(culprits):,} runs together, though for neither half; the first is {_describe(culprits, 0)}"
            )
        hint = " If it takes one run at a time, set vectorized to false." if _expects_numbers(cause) else ""
        raise SimulationError(f"The model failed {where}. {type(cause).__name__}: {cause}{hint}") from cause


def _narrow_down(model: Model, x: pd.DataFrame, error: Exception) -> tuple[pd.DataFrame, Exception]:
    """Halve the runs for as long as one half fails in the same way. This costs at most two more passes."""
    if len(x) > 1:
        for half in (x.iloc[: len(x) // 2], x.iloc[len(x) // 2 :]):
            try:
                model(half.reset_index(drop=True).copy())
            except Exception as again:
                if type(again) is type(error):
                    return _narrow_down(model, half, again)
    return x, error


def _expects_numbers(error: Exception) -> bool:
    return isinstance(error, TypeError | ValueError) and "Series" in str(error)


def _as_table(result: Any, x: pd.DataFrame) -> pd.DataFrame:
    if isinstance(result, pd.Series) and result.name in x.columns:
        result = result.rename(None)  # Arithmetic on a column keeps its name.
    try:
        y = pd.DataFrame(result)
    except (TypeError, ValueError) as error:
        raise SimulationError(
            f"The model must return a table with one row per run, not this {type(result).__name__} ({error}). "
            f"The first run is {_describe(x, 0)}."
        ) from error
    if len(y) != len(x) or not y.shape[1]:
        hint = " Transpose it." if y.shape[1] == len(x) else ""
        raise SimulationError(
            f"The model returned shape {y.shape} for {len(x):,} runs, but must return one row per run.{hint} "
            f"The first run is {_describe(x, 0)}."
        )
    if not y.index.equals(x.index) and y.index.is_unique and y.index.isin(x.index).all():
        y = y.loc[x.index]  # The model sorted or grouped its rows.
    return _named(y)


def _call_each(model: Model, x: pd.DataFrame) -> pd.DataFrame:
    rows: list[list[Any]] = []
    names: list[Any] = []
    values = x.to_numpy(dtype=None if x.dtypes.nunique() == 1 else object)  # Whole numbers stay whole.
    for row in progress(range(len(x)), "Simulating"):
        try:
            result = model(pd.Series(values[row].copy(), index=x.columns))
        except Exception as error:
            raise SimulationError(
                f"The model failed for {_describe(x, row)}. {type(error).__name__}: {error}"
            ) from error
        if not isinstance(result, Mapping | pd.Series):
            result = dict(enumerate(result if isinstance(result, list | tuple) else np.atleast_1d(result).tolist()))
        if not len(result) or not all(pd.api.types.is_scalar(value) for _, value in result.items()):
            raise SimulationError(
                f"The model must return one value per measurement, but didn't for {_describe(x, row)}."
            )
        names = names or list(result.keys())
        if set(result.keys()) != set(names):
            raise SimulationError(_changed(names, list(result.keys()), x, row))
        rows.append([result[name] for name in names])
    return _named(pd.DataFrame(rows, columns=names))


def _named(y: pd.DataFrame) -> pd.DataFrame:
    unnamed = y.columns.equals(pd.RangeIndex(y.shape[1]))
    return y.set_axis([f"y{i + 1}" for i in y.columns], axis=1) if unnamed else y


def _refuse_non_finite(y: pd.DataFrame, x: pd.DataFrame) -> None:
    failed = y.isna().to_numpy(copy=True)
    floats = y.select_dtypes("floating")
    failed[:, y.columns.isin(floats.columns)] |= np.isinf(floats.to_numpy(float))
    if failed.any():
        row, column = np.unravel_index(failed.argmax(), failed.shape)
        raise SimulationError(
            f"The model returned {y.iat[row, column]} as {y.columns[column]!r} for {_describe(x, int(row))}. "
            f"{failed.any(axis=1).sum():,} of {len(y):,} runs have a value that is not finite."
        )


def _changed(before: list[Any], now: list[Any], x: pd.DataFrame, row: int) -> str:
    odd = next(name for name in [*before, *now] if (name in before) != (name in now))
    return (
        f"The model returned {len(now):,} measurements for {_describe(x, row)} and {len(before):,} for the first run; "
        f"only one of the two has {odd!r}."
    )


def _describe(x: pd.DataFrame, row: int) -> str:
    """Every digit, so that the user can repeat the call."""
    return ", ".join(f"{name}={value!r}" for name, value in x.iloc[[row]].to_dict("records")[0].items())

"""Checks of a config that need the library or the user's files. They run only when there is work to do."""

from pathlib import Path

from invsobol import limits
from invsobol.study.jobs.names import about, check_names
from invsobol.study.jobs.priors import make_prior
from invsobol.study.planning.config import Config
from invsobol.study.planning.plan import sweep_sizes
from invsobol.study.planning.plan_runs import naming_settings, prior_settings
from invsobol.study.reading import read_header, split_columns
from invsobol.study.summary import read_summary


def check_study(config: Config, runs_entry: Path) -> None:
    if table := config.table:
        with about("table"):
            header = read_header(table.path, [*table.parameters, *table.measurements])
        with about(f"table: {table.path}"):
            parameters, columns = split_columns(header, table.parameters, table.measurements)
        measurements: list[str] | None = columns
    else:
        parameters, measurements = (
            make_prior(prior_settings(config)).names,
            read_summary(runs_entry).get("measurements"),
        )
        if len(parameters) > limits.MAX_PARAMETERS:
            raise ValueError(f"prior: has {len(parameters):,} parameters, and the limit is {limits.MAX_PARAMETERS:,}")
    check_names(naming_settings(config), parameters, measurements)
    _check_sweep(config, len(parameters))
    if (observations := config.observations) and measurements:
        with about("observations.path"):
            if not set(read_header(observations.path, measurements)) & set(measurements):
                raise ValueError(
                    f"{observations.path} has no measurement's column; name them as in {measurements[0]!r}"
                )


def _check_sweep(config: Config, n_parameters: int) -> None:
    fewest = sweep_sizes(config)[0]
    n_components = max(config.sweep.n_components or [1])
    needed = -(-limits.runs_needed(n_components, n_parameters) * 4 // 3)  # A quarter is held out.
    if fewest and fewest < needed:
        raise ValueError(
            f"sweep: K = {n_components} needs at least {needed:,} runs, not {fewest:,}; "
            "raise n_samples or lower n_components"
        )

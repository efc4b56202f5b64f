"""Plan a study: runs -> fits -> indices, selection, posteriors -> tables -> figures -> report."""

import platform
from importlib.metadata import version
from typing import Any

from invsobol import limits
from invsobol.study.cache import key_of
from invsobol.study.layout import CACHE
from invsobol.study.planning.batching import batches
from invsobol.study.planning.config import Config
from invsobol.study.planning.plan_runs import (
    Model,
    plan_model,
    plan_simulation,
    plan_table,
    prior_settings,
)
from invsobol.study.planning.sources import Sources, code_of
from invsobol.study.planning.steps import Plan

DEFAULT_RUNS = 4096
DEFAULT_COMPONENTS = [1, 3, 10, 25, 50, 100]
_BYTES_PER_ROW = 300  # A guess, for packing the fits of a table that hasn't been read yet.
_PACKAGES = ("invsobol", "snakemake", "numpy", "scipy", "pandas", "pyarrow", "matplotlib", "seaborn")


def make_plan(config: Config) -> Plan:
    plan = Plan(tables=["sweep", "fits"])
    sizes = sweep_sizes(config)
    model = plan_model(plan, config.simulator) if config.simulator else None
    if config.table:
        runs = origin = plan_table(plan, config.table)
    else:
        assert model is not None
        runs, origin = plan_simulation(plan, config, model, sizes[-1])
    common = config.model_dump(include={"noise", "confidence"}) | {"prior": model and prior_settings(config)}
    fits, chosen = _plan_fits(plan, config, sizes, runs, origin)
    first_order = plan.add(
        "estimate_first_order", common | {"n_samples": sizes, "groups": config.indices.groups}, runs=runs
    )
    answers = _plan_answers(
        plan, config, model, common | {"seed": config.seed}, first_order, runs=runs, surrogates=chosen
    )
    tables = plan.add(
        "aggregate",
        {"provenance": _provenance(config)},
        runs=runs,
        fits=fits,
        first_order=first_order,
        answers=[chosen, *answers],
    )
    geometries = config.figures.geometries or (config.simulator.files.get("geometries") if config.simulator else None)
    figures = plan.add(
        "plot",
        {"geometries": geometries and str(geometries), "axis_label": config.figures.axis_label},
        reads=Sources.of_files([geometries]),
        tables=tables,
    )
    plan.add("write_report", {}, tables=tables, figures=figures)
    return plan


def sweep_sizes(config: Config) -> list[Any]:
    """Each N, from the smallest. None stands for all the rows of a table."""
    return config.sweep.n_samples or [DEFAULT_RUNS if config.simulator else None]


def _plan_fits(plan: Plan, config: Config, sizes: list[Any], runs: str, origin: str) -> tuple[list[str], str]:
    """Each fit has an entry of its own, whose key holds neither its batch nor the largest N."""
    components, seeds = config.sweep.n_components or DEFAULT_COMPONENTS, config.sweep.seeds
    if (n_fits := len(sizes) * len(components) * len(seeds)) > limits.MAX_FITS:
        raise ValueError(f"sweep: asks for {n_fits:,} fits, and the limit is {limits.MAX_FITS:,}; shorten its lists")
    recipe = config.model_dump(include={"noise", "surrogate"}, exclude_none=True)
    key = key_of(origin, recipe, code_of("invsobol.study.jobs.fits").content())
    cells = [
        [
            {
                "n_samples": n,
                "n_components": k,
                "seed": seed,
                "entry": str(CACHE / "surrogates" / f"{key}-N{n or 'all'}-K{k}-seed{seed}"),
            }
            for seed in seeds
        ]
        for n in sizes
        for k in components
    ]
    fits = [fit for cell in cells for fit in cell]
    n_rows = config.table.path.stat().st_size // _BYTES_PER_ROW if config.table else 0
    drops_runs = bool(config.simulator and config.simulator.drop_failed)
    optional = {"skip_too_large": config.sweep.n_components is None, "drops_runs": drops_runs}
    scores = [plan.add("fit", recipe | optional | {"fits": batch}, runs=runs) for batch in batches(cells, n_rows)]
    refits = f"-refits-{key_of(runs)}"
    plan.side_entries += [fit["entry"] + suffix for fit in fits for suffix in ("", refits)]
    return scores, plan.add("choose", recipe | {"fits": fits, "refits": refits}, runs=runs, scores=scores)


def _plan_answers(
    plan: Plan, config: Config, model: Model | None, common: dict[str, Any], first_order: str, **fitted: Any
) -> list[str]:
    """The steps that work from the runs and the chosen surrogate, which `fitted` names."""
    answers = {}
    if config.selection:
        answers["selection"] = plan.add("select_measurements", common | config.selection.model_dump(), **fitted)
    selected = fitted | answers
    splits_selected = {"structural", "correlated"} & set(config.indices.kinds) and not config.indices.among
    inputs = selected if splits_selected else fitted
    answers["indices"] = plan.add(
        "estimate_indices", common | config.indices.model_dump(), first_order=first_order, **inputs
    )
    if config.recoverability:
        answers["recoverability"] = plan.add("assess_recovery", common, **fitted)
    plan.tables += answers
    if config.observations:
        inputs = selected if config.observations.measurements == ["selected"] else fitted
        answers["inversion"] = _plan_inversion(plan, config, model, common, inputs)
    return list(answers.values())


def _plan_inversion(plan: Plan, config: Config, model: Model | None, common: dict[str, Any], inputs: Any) -> str:
    observations = config.observations
    assert observations is not None
    tables = ["posterior", "observations", "solutions", "fitted", *(["draws"] if observations.n_draws else [])]
    plan.tables += tables
    settings = common | observations.model_dump(mode="json") | {"tables": tables}
    reads = Sources.of_files([observations.path, observations.uncertainties])
    if config.selection and "selection" in inputs:
        settings["made"] = config.selection.made
    if model and observations.refine:
        settings["simulator"] = model.settings
        reads |= model.sources
    return plan.add("invert", settings, reads=reads, **inputs)


def _provenance(config: Config) -> dict[str, Any]:
    return {
        "config": config.model_dump(mode="json", exclude_none=True),
        "seeds": {"design": config.seed, "fits": config.sweep.seeds},
        "versions": {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES},
    }

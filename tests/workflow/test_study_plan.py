from pathlib import Path

import numpy as np
import pytest
from study_folder import CONFIG, UNIFORM

from invsobol.study.planning.batching import batches, chunks
from invsobol.study.planning.plan import make_plan
from invsobol.study.planning.resources import request
from invsobol.study.planning.sources import code_of
from invsobol.study.planning.validation import validate

PRESENTATION = {"aggregate", "plot", "write_report"}
ESTIMATES = {"estimate_first_order", "estimate_indices"}


def plan_of(**changes):
    return make_plan(validate(CONFIG | changes))


def new_rules(before, after):
    return {step.rule for name, step in after.steps.items() if name not in before.steps}


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"confidence": 0.9}, ESTIMATES),
        ({"figures": {"axis_label": "Time"}}, set()),
        ({"indices": {"kinds": "total"}}, {"estimate_indices"}),
        ({"selection": {"n_measurements": 1}}, {"select_measurements"}),
        ({"surrogate": {"covariance": "iso"}}, {"fit", "choose", "estimate_indices"}),
        ({"noise": {"std": 0.1}}, {"fit", "choose"} | ESTIMATES),
    ],
)
def test_a_setting_redoes_only_what_depends_on_it(inside, change, redone):
    assert new_rules(plan_of(), plan_of(**change)) == redone | PRESENTATION


def test_the_order_of_parameters_counts_but_not_that_of_settings(inside):
    assert "simulate" in new_rules(plan_of(), plan_of(prior={"b": UNIFORM, "a": UNIFORM}))
    assert new_rules(plan_of(), plan_of(prior={"a": dict(reversed(UNIFORM.items())), "b": UNIFORM})) <= PRESENTATION


def test_a_larger_sweep_keeps_every_fit(inside):
    larger = plan_of(sweep={"n_samples": [512, 2048], "n_components": [1, 2], "seeds": [0, 1]})
    assert {entry for entry in plan_of().side_entries if "refits" not in entry} < set(larger.side_entries)


def test_a_thousand_small_fits_are_a_few_jobs(inside):
    plan = plan_of(sweep={"n_samples": [1024, 2048], "n_components": list(range(1, 101)), "seeds": list(range(5))})
    jobs = [step.settings["fits"] for step in plan.steps.values() if step.rule == "fit"]
    assert len({fit["entry"] for fits in jobs for fit in fits}) == sum(map(len, jobs)) == 1000
    assert 4 <= len(jobs) <= 30


def test_long_fits_get_a_job_each():
    cell = [{"n_samples": 10**6, "n_components": 100, "seed": seed} for seed in range(3)]
    assert batches([cell], 0) == [[fit] for fit in cell]


@pytest.mark.parametrize("seed", range(20))
def test_chunks_never_repeat_a_run(seed):
    rng = np.random.default_rng(seed)
    finished, times_run = set(), np.zeros(500, int)
    for _ in range(6):
        n_runs = int(rng.integers(1, 500))
        ranges = chunks(n_runs, int(rng.integers(1, 200)), finished)
        assert {row for chunk in ranges for row in range(*chunk)} >= set(range(n_runs))
        for start, stop in set(ranges) - finished:
            if rng.random() < 0.7:  # The others crash.
                finished.add((start, stop))
                times_run[start:stop] += 1
    assert times_run.max() <= 1


def test_requests_grow_with_the_work_and_on_retry(inside):
    def fit_request(n_samples, n_components, attempt=1):
        plan = plan_of(sweep={"n_samples": n_samples, "n_components": n_components})
        return request(plan, plan.step_of("fit"), attempt)

    small, large, retried = fit_request(512, 2), fit_request(10**6, 100), fit_request(512, 2, attempt=2)
    assert large.mem_mb > 2 * small.mem_mb and large.minutes > 2 * small.minutes
    assert (retried.mem_mb, retried.minutes) == (2 * small.mem_mb, 2 * small.minutes)


def test_sources_follow_every_kind_of_import(inside):
    files = {
        "main.py": "import json, numpy\nimport pack.a\ndef f():\n    import late\nif TYPE_CHECKING:\n    import hint",
        "pack/__init__.py": "",
        "pack/a.py": "from . import b\nfrom .deep.c import name\ntry:\n    import gone\nexcept ImportError:\n    pass",
        "pack/b.py": "from pack import a",
        "pack/deep/c.py": "from ..d import name",
        "pack/d.py": "",
        "late.py": "",
        "hint.py": "",
        "pack/unused.py": "",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    sources = code_of(Path("main.py"))
    assert {Path(path).absolute() for path in sources.files} == {Path(name).absolute() for name in list(files)[:-2]}
    assert sources.versions == {"numpy": np.__version__}


def test_simulation_and_fits_run_no_code_of_later_steps(inside):
    plan = plan_of()
    for rule in ("sample_prior", "simulate", "gather_runs", "fit", "choose"):
        paths = [Path(path) for path in plan.code_of(rule).files]
        later = {"figures", "report", "planning", "analysis.py", "selection.py", "inversion.py"}
        assert not [path for path in paths if later & set(path.parts[-3:])], rule
    assert any(path.endswith((".html", ".jinja", ".j2")) for path in plan.code_of("write_report").files)

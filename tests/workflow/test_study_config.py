import runpy

import pytest
import yaml
from study_folder import CONFIG, REPO, UNIFORM

from invsobol.core.design import sobol_points
from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.priors import make_prior
from invsobol.study.planning.launch import Study, well_formed
from invsobol.study.planning.plan_runs import prior_settings
from invsobol.study.planning.validation import validate

TABLE = {"path": "runs.csv", "parameters": ["a"], "measurements": ["band_*"]}
ON_TABLE = {"simulator": None, "prior": None, "table": TABLE}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"swep": {}}, "swep: unknown key; did you mean `sweep`?"),
        ({"sweep": {"n_sample": 5}}, "sweep.n_sample: unknown key; did you mean `n_samples`?"),
        ({"indices": {"confidence": 0.9}}, "indices.confidence: unknown key here; move it to the top level"),
        ({"noise": {"relative": 0, 2: None}}, "decimal point"),
        ({"noise": {"relative": "2%"}}, "noise.relative: should be a valid number"),
        ({"noise": {"std": -1}}, "noise.std: should be greater than or equal to 0"),
        ({"noise": 0.02}, "noise: should hold keys"),
        ({"confidence": 1.0}, "confidence: should be less than 1"),
        ({"indices": {"kinds": ["totl"]}}, "indices.kinds: should be 'first_order', "),
        ({"table": TABLE}, "exactly one of `simulator` and `table`"),
        ({"prior": None}, "needs a `prior`"),
        ({"prior": {"a": {"dist": "loguniform", "low": -1, "high": 10}}}, "prior.a: low must be above 0"),
        ({"prior": {"a": {"low": 0, "high": 1}}}, "prior.a: dist must be one of uniform"),
        ({"prior": {True: UNIFORM}}, "put the name in quotes"),
        ({"correlations": [{"between": ["a", "z"], "value": 0.5}]}, "correlations: A correlation needs two"),
        ({"fractions": [{"sand": 1}]}, "fractions: Fractions need at least two"),
        ({"simulator": {"function": "model.py"}}, "simulator: write `function` as file.py:name"),
        ({"simulator": {"function": "modle.py:model"}}, "simulator.function: 'modle.py' is not found"),
        ({"simulator": {"function": "no_such.module:f"}}, "simulator.function: 'no_such.module' is not found"),
        ({"simulator": {"command": "./solve {input} {output}"}}, "simulator.command: cannot run './solve'"),
        ({"simulator": {"command": "./solve"}}, "must name {input} and {output}"),
        ({"simulator": {"function": "model.py:f", "files": {"g": "g.csv"}}}, "simulator.files.g: there is no file"),
        ({"simulator": {"function": "model.py:f", "depends_on": "*.h5"}}, "simulator.depends_on: nothing matches"),
        ({"selection": {}}, "selection: give `n_measurements`, `budget` or both"),
        ({"selection": {"n_measurements": 1, "parameters": "z"}}, "selection.parameters: no column matches 'z'"),
        ({"sweep": {"n_samples": 10**9}}, "sweep.n_samples: should be less than or equal to"),
        ({"sweep": {"n_components": 10**4}}, "sweep.n_components: should be less than or equal to"),
        ({"sweep": {"n_components": True}}, "sweep.n_components: should be a number"),
        ({"sweep": {"seeds": list(range(10**4))}}, "sweep: asks for 60,000 fits"),
        ({"sweep": {"n_samples": 40, "n_components": 10}}, "sweep: K = 10 needs at least"),
        (ON_TABLE | {"table": TABLE | {"parameters": "aa"}}, "runs.csv: no column matches 'aa'. Did you mean 'a'?"),
        (ON_TABLE | {"noise": {"std": {"band_3": 1}}}, "noise.std: no column matches 'band_3'"),
        (ON_TABLE | {"indices": {"groups": {"g": ["band_1", "x"]}}}, "indices.groups.g: no column matches 'x'"),
        (ON_TABLE | {"indices": {"groups": {"g": ["band_1", "a"]}}}, "indices.groups.g: mixes"),
        (ON_TABLE | {"indices": {"groups": {"a": ["band_1"]}}}, "indices.groups.a: "),
        (ON_TABLE | {"indices": {"kinds": "shapley", "groups": {"g": "band_*", "h": "band_1"}}}, "overlap"),
        (ON_TABLE | {"selection": {"n_measurements": 3}}, "selection.n_measurements: "),
        (ON_TABLE | {"observations": {"path": "constants.csv"}}, "observations.path: constants.csv"),
    ],
)
def test_an_error_is_one_line_with_its_key(inside, change, message):
    (inside.path / "runs.csv").write_text("a,band_1,band_2\n1,2,3\n")
    with pytest.raises(SystemExit) as stop:
        Study(CONFIG | change, [], is_main=True)
    assert message in str(stop.value)
    assert "\n" not in str(stop.value)


def test_snakemake_shows_only_the_error_and_starts_nothing(fresh):
    with (fresh.path / "config.yaml").open("a") as file:
        file.write("noise: {std: 1}\n")
    lines = [line for line in fresh.run(succeeds=False).text.splitlines() if "profile" not in line]
    assert len(lines) == 1
    assert lines[0].startswith("Config error: noise: given again in line")
    assert not (fresh.path / "results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"prior:\n\ta: 1", "config.yaml, line 2: found character '\\t'"),
        (b"seed: 1\ntable: {measurements: [*_nm]}", "config.yaml, line 2: found undefined alias"),
        (b"fractions: [{sand: 1, sand: 2}]", "sand: given again in line 1"),
        ("# 30°".encode("cp1252"), "config.yaml is not plain text in UTF-8"),
    ],
)
def test_broken_yaml_is_reported_with_its_line(inside, text, message):
    (inside.path / "config.yaml").write_bytes(text)
    with pytest.raises(SystemExit) as stop:
        well_formed("config.yaml")
    assert message in str(stop.value)


def test_numbers_that_yaml_reads_as_text(inside):
    typed = """
    simulator: {function: "model.py:model", options: {step: 1e-3, version: "2002"}}
    prior: {a: {dist: loguniform, low: 1e-3, high: 1e3}}
    noise: {std: 2e-2}
    sweep: {n_samples: [1e3, "512", 512], n_components: 5}
    selection:
    """
    config = validate(yaml.safe_load(typed))
    assert config.simulator.options == {"step": 0.001, "version": "2002"}
    assert config.prior["a"]["low"] == 0.001
    assert config.model_dump()["noise"] == {"std": 0.02, "relative": 0}
    assert (config.sweep.n_samples, config.sweep.n_components, config.selection) == ([512, 1000], [5], None)


def test_noise_per_measurement_takes_the_last_match(inside):
    settings = validate(CONFIG | {"noise": {"std": {"t_*": 1, "t_2": 3}, "relative": 0.1}}).model_dump()["noise"]
    std, relative = make_noise(settings, ["t_1", "t_2", "u"]).levels(["t_1", "t_2", "u"])
    assert (std.tolist(), relative.tolist()) == ([1, 3, 0], [0.1] * 3)


def test_correlations_and_fractions_reach_the_prior(inside):
    dependent = {"correlations": [{"between": ["a", "b"], "value": 0.8}], "fractions": [{"sand": 3, "clay": 1}]}
    prior = make_prior(prior_settings(validate(CONFIG | dependent)))
    x = prior.from_unit(sobol_points(prior.n_dims, 4096, seed=0))
    assert x.a.corr(x.b) == pytest.approx(0.786, abs=0.01)  # 6 / pi * asin(0.8 / 2)
    assert x.sand.mean() == pytest.approx(0.75, abs=0.01)
    assert (x.sand + x.clay).to_numpy() == pytest.approx(1)


def test_the_reference_page_matches_the_schema():
    page = runpy.run_path(str(REPO / "docs/generate_config.py"))["page"]()
    assert (REPO / "docs/config.md").read_text() == page, "run: uv run python docs/generate_config.py"

import sys
from pathlib import Path

import pandas as pd
import pytest
from study_folder import CONFIG

from invsobol.study.jobs.simulator import load_simulator
from invsobol.study.planning.validation import validate

X = pd.DataFrame({"a": [0.1, 1 / 3, 0.7], "b": [1.0, 2.0, 3.0]})
PROGRAM = """
import csv, sys
source, target, gain = sys.argv[1:]
with open(target, "w") as out:
    print("b;sum", file=out)
    for run in csv.DictReader(open(source)):
        if float(run["a"]) > 1:
            sys.exit("solver diverged")
        print(f"{run['b']};{float(gain) * (float(run['a']) + float(run['b']))}".replace(".", ","), file=out)
"""
COMMAND = [sys.executable, "my solver.py", "{input}", "{output}", "{gain}"]
ON_RUNS = ("--until", "gather_runs")


@pytest.fixture
def simulator(inside, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    Path("my solver.py").write_text(PROGRAM)

    def load(**settings):
        config = validate(CONFIG | {"simulator": settings})
        return load_simulator(config.simulator.model_dump(mode="json"), allow_failed=False)

    return load


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_program_reads_and_writes_a_table(simulator, vectorized):
    y = simulator(command=COMMAND, options={"gain": 2}, vectorized=vectorized)(X)
    assert y.to_dict("list") == {"sum": (2 * (X.a + X.b)).tolist()}


def test_a_program_that_fails_is_reported_with_the_run(simulator):
    with pytest.raises(ValueError, match=r"a=1\.4, b=6\.0.*status 1\. solver diverged"):
        simulator(command=COMMAND, options={"gain": 2})(2 * X)


def test_options_never_reach_a_shell(simulator):
    with pytest.raises(ValueError, match="could not convert"):
        simulator(command=COMMAND, options={"gain": "1; touch made"})(X)
    assert not Path("made").exists()


@pytest.mark.parametrize("reference", ["one_run.py:f", "one_run:f"])
def test_a_function_of_one_run(simulator, reference):
    Path("one_run.py").write_text("import math\ndef f(run, gain):\n    return {'y': gain * math.sqrt(run['b'])}")
    assert simulator(function=reference, options={"gain": 2}, vectorized=False)(X).y[2] == 2 * 3**0.5


def test_a_wrong_name_or_option_is_named(simulator):
    Path("named.py").write_text("def f(x): ...")
    with pytest.raises(ValueError, match="has no function 'g'"):
        simulator(function="named.py:g")
    with pytest.raises(ValueError, match="unexpected keyword argument 'gain'"):
        simulator(function="named.py:f", options={"gain": 2})


def test_a_failure_ends_the_output_with_the_parameter_values(fresh):
    fresh.edit("model.py", "    return", "    assert (x.a < 0.99).all(), 'too steep'\n    return")
    ending = fresh.run(succeeds=False).text.splitlines()[-6:]
    assert any(line.startswith("Failed: The model failed for a=0.99") and "too steep" in line for line in ending)


def test_more_runs_repeat_none(fresh):
    fresh.configure(sweep={"n_samples": 100})
    fresh.run(*ON_RUNS)
    first = fresh.latest_measurements()
    fresh.configure(sweep={"n_samples": 300}, simulator=CONFIG["simulator"] | {"chunk_size": 128})
    assert fresh.run(*ON_RUNS).jobs["simulate"] == 2
    assert fresh.n_simulated() == 300
    pd.testing.assert_frame_equal(fresh.latest_measurements().head(100), first)
    x = pd.read_parquet(fresh.entries("gather_runs")[-1] / "x.parquet")
    assert fresh.latest_measurements().y1.tolist() == (x.a + 2 * x.b).tolist()


def test_a_name_that_the_simulator_lacks_is_refused_before_any_fit(fresh):
    fresh.configure(selection={"n_measurements": 1, "made": "y3"})
    outcome = fresh.run(succeeds=False)
    assert "Failed: selection.made: no column matches 'y3'" in outcome.text
    assert not fresh.entries("surrogates")


def test_a_job_uses_only_the_threads_that_it_was_given(fresh):
    threads = "max(pyarrow.cpu_count(), *(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    fresh.edit("model.py", "import time", "import time, pyarrow, threadpoolctl")
    fresh.edit("model.py", "constants.offset[0]", f"100 * {threads}")
    fresh.run(*ON_RUNS, cores=4, OPENBLAS_NUM_THREADS="4")
    assert fresh.latest_measurements().y2.between(100, 101).all()

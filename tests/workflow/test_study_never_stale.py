"""No edit or accident may leave a stale result, or cost finished work."""

import os
import shutil
import signal
import subprocess

import pandas as pd
import pytest
from study_folder import CONFIG, copy_of_project, finish, wait_until

from invsobol.study.storage import read_provenance

ON_RUNS = ("--until", "gather_runs")
NOTHING = "Nothing to be done"


def edit_with_same_date(path, old, new, *, older_by=0):
    date = path.stat().st_mtime - older_by
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, (date, date))


def test_the_tables_are_right_and_carry_their_provenance(reference):
    assert reference.index("a", "y1").estimate == pytest.approx(0.2, abs=0.01)
    for name in ("indices", "sweep", "fits"):
        provenance = read_provenance(reference.path / f"results/tables/{name}.parquet")
        assert provenance["format_version"] == 1
        assert provenance["config"]["prior"] == CONFIG["prior"]
        assert provenance["seeds"] == {"design": 0, "fits": [0]}
        assert {"invsobol", "numpy", "snakemake"} <= provenance["versions"].keys()


def test_a_second_run_does_nothing_whatever_the_dates(finished):
    for name in ("model.py", "constants.csv", "config.yaml"):
        (finished.path / name).touch()
    finished.entries("simulate")[0].joinpath(".snakemake_timestamp").touch()
    assert NOTHING in finished.run().text


def test_editing_a_module_that_the_simulator_imports_and_going_back(finished, reference):
    edit_with_same_date(finished.path / "helper.py", "2", "3")
    finished.run("results/tables/indices.parquet")
    assert finished.index("a", "y1").estimate == pytest.approx(0.1, abs=0.01)
    edit_with_same_date(finished.path / "helper.py", "3", "2")
    assert finished.run().jobs.keys() == {"publish", "all"}
    finished.assert_same_tables(reference)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("model.py", "x.b + constants", "x.b + 6 + constants"), ("constants.csv", "1,", "7,")]
)
def test_replacing_the_simulator_or_its_data_by_an_older_file(finished, name, old, new):
    edit_with_same_date(finished.path / name, old, new, older_by=10**6)
    finished.run(*ON_RUNS)
    assert finished.latest_measurements().y2.between(7, 8).all()


def test_files_that_the_simulator_finds_by_itself(fresh):
    (fresh.path / "lib").mkdir()
    (fresh.path / "lib/hidden.py").write_text("GAIN = 1")
    (fresh.path / "shift.txt").write_text("10")
    fresh.edit("model.py", "import time", "import time, sys\nsys.path.append('lib')\nfrom hidden import GAIN")
    fresh.edit("model.py", "constants.offset[0]", "GAIN * float(Path('shift.txt').read_text())")
    fresh.run(*ON_RUNS)
    assert not fresh.run(*ON_RUNS).jobs
    edit_with_same_date(fresh.path / "lib/hidden.py", "1", "3")
    assert "simulate" in fresh.run("--dry-run").planned
    edit_with_same_date(fresh.path / "lib/hidden.py", "3", "1")
    edit_with_same_date(fresh.path / "shift.txt", "10", "20")
    fresh.run(*ON_RUNS)
    assert fresh.latest_measurements().y2.between(20, 21).all()


def test_files_named_to_a_program_are_tracked_but_not_its_log(fresh):
    (fresh.path / "solve").write_text('#!/bin/sh\necho ran >> "$4"\nsed "1s/.*/$(cat "$3")/" "$1" > "$2"\n')
    (fresh.path / "solve").chmod(0o755)
    (fresh.path / "names.txt").write_text("u,v")
    (fresh.path / "solver.log").touch()
    fresh.configure(simulator={"command": "./solve {input} {output} names.txt solver.log"})
    fresh.run(*ON_RUNS)
    assert not fresh.run(*ON_RUNS).jobs
    edit_with_same_date(fresh.path / "names.txt", "v", "w")
    fresh.run(*ON_RUNS)
    assert list(fresh.latest_measurements()) == ["u", "w"]


def test_editing_the_library_redoes_only_the_steps_that_run_it(finished, tmp_path):
    package = copy_of_project(tmp_path / "project") / "src/invsobol"

    def planned_after_editing(name):
        with (package / name).open("a") as file:
            file.write("EDITED = True\n")
        return finished.run("--dry-run", PYTHONPATH=str(package.parent)).planned

    assert planned_after_editing("study/figures/__init__.py") == {"plot", "write_report", "publish", "all"}
    assert planned_after_editing("fitting.py") & {"simulate", "fit"} == {"fit"}
    assert "simulate" in planned_after_editing("simulation.py")


def test_changing_the_config_without_snakemakes_records_and_going_back(finished, reference):
    shutil.rmtree(finished.path / ".snakemake")
    (finished.path / "results/figures/mine.png").touch()
    finished.configure(confidence=0.5, selection={"n_measurements": 1})
    assert not finished.run().jobs.keys() & {"simulate", "fit", "choose"}
    assert finished.index("a", "y1").ci_low > reference.index("a", "y1").ci_low
    assert len(finished.table("selection")) == 2

    shutil.copy(reference.path / "config.yaml", finished.path)
    assert finished.run().jobs.keys() == {"publish", "all"}
    finished.assert_same_tables(reference)

    def published(study):
        return {path.name for folder in ("tables", "figures") for path in (study.path / "results" / folder).iterdir()}

    assert published(finished) == published(reference) | {"mine.png"}

    finished.run("prune")

    def cached(study):
        return {path.relative_to(study.path) for path in study.path.glob("results/cache/*/*")}

    assert cached(finished) == cached(reference)
    (finished.path / "results/figures" / min(published(reference) - {"fits.parquet"})).unlink()
    assert finished.run().jobs.keys() == {"publish", "all"}


def test_adding_a_k_runs_only_its_fit(finished):
    before = {entry: entry.stat().st_mtime_ns for entry in finished.entries("surrogates")}
    finished.configure(sweep={"n_samples": [512], "n_components": [2, 3]})
    assert finished.run("--until", "fit").jobs == {"fit": 1}
    assert len(finished.entries("surrogates")) == len(before) + 1
    assert before == {entry: entry.stat().st_mtime_ns for entry in before}


def test_more_runs_that_show_a_constant_to_vary_replace_the_fits(fresh, tmp_path):
    fresh.edit("model.py", '"y2":', '"rare": x.a * (len(x) < 512), "y2":')  # Only in the second, shorter chunk.
    unused = fresh.copy(tmp_path / "unused")
    fresh.run("--until", "fit")
    for study in (fresh, unused):
        study.configure(sweep={"n_samples": [512, 1000], "n_components": [2]})
        study.run("--until", "choose")
    after, expected = (pd.read_parquet(study.entries("choose")[0] / "fits.parquet") for study in (fresh, unused))
    pd.testing.assert_frame_equal(after, expected)


def test_an_edit_in_mid_run_is_kept_out_of_the_cache_and_a_second_run_is_refused(fresh):
    (fresh.path / "hold").touch()
    process = fresh.start()
    try:
        wait_until((fresh.path / "calls.txt").exists, process)
        second = fresh.run(succeeds=False)
        fresh.edit("helper.py", "2", "3")
    finally:
        (fresh.path / "hold").unlink()
    assert "Another run is using" in second.text
    assert not second.jobs
    first = finish(process)
    assert first.status != 0
    assert "helper.py changed while the study was running. Run the same command again." in first.text
    assert not fresh.entries("simulate")


def test_the_same_command_finishes_after_kill_9(fresh, reference):
    def kill_at(moment):
        process = fresh.start()
        wait_until(lambda: any(fresh.path.glob(moment)), process)
        os.killpg(process.pid, signal.SIGKILL)
        finish(process)

    (fresh.path / "hold").touch()
    kill_at("calls.txt")
    (fresh.path / "hold").unlink()
    kill_at("results/cache/surrogates/[!.]*")
    kill_at("results/cache/plot/.draft-*")
    simulated = fresh.n_simulated()
    assert not fresh.run().jobs.keys() & {"sample_prior", "simulate", "fit", "choose"}
    assert fresh.n_simulated() == simulated <= 2 * 512
    fresh.assert_same_tables(reference)  # Which ran on one core, and this on two.


def test_forcing_an_early_step_still_finishes_the_later_ones(finished):
    finished.configure(confidence=0.5)
    assert {"simulate", "estimate_indices", "publish"} <= finished.run("--dry-run", "--forcerun", "simulate").planned


def test_a_kill_just_after_a_job_has_stored_its_result(finished):
    finished.configure(figures={"axis_label": "Time"})
    process = finished.start()
    wait_until(lambda: any(finished.path.glob("results/cache/plot/.draft-*")), process)
    os.kill(process.pid, signal.SIGKILL)  # The job lives on, and Snakemake never learns that it ended.
    finish(process)
    assert finished.run().jobs.keys() == {"write_report", "publish", "all"}


@pytest.mark.parametrize(("rule", "name"), [("gather_runs", "y.parquet"), ("choose", "manifest.json")])
def test_a_damaged_cache_file_is_named_and_made_again(finished, rule, name):
    (entry,) = finished.entries(rule)
    (entry / name).write_bytes((entry / name).read_bytes()[:-9])
    finished.configure(indices={"kinds": "total"})
    text = finished.run(succeeds=False).text
    assert f"{entry.name}/{name} is damaged. It has been deleted: run the same command again." in text
    assert finished.run("--until", "estimate_indices").jobs == {rule: 1, "estimate_indices": 1}


def test_a_full_disk_is_named_and_loses_nothing(fresh):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    fresh.configure(sweep={"n_samples": 8192}, simulator=CONFIG["simulator"] | {"chunk_size": 8192})
    (fresh.path / "results/cache").mkdir(parents=True)
    twice = (
        'mount -t tmpfs -o size=500k small results/cache && ! "$@" && mount -o remount,size=9m results/cache && "$@"'
    )
    outcome = fresh.run(*ON_RUNS, wrapper=["unshare", "--mount", "sh", "-c", twice, "sh"])
    assert "Failed: No space is left on the disk" in outcome.text
    assert outcome.jobs == {"sample_prior": 1, "simulate": 1, "gather_runs": 1}


def test_snakemakes_own_report_and_lint(finished):
    finished.run("--report", "workflow.html")
    assert "indices.parquet" in (finished.path / "workflow.html").read_text()
    assert "good condition" in finished.run("--lint").text

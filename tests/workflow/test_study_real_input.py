"""Whole studies: the shipped configs and examples, and other people's data."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from study_folder import REPO, StudyFolder, outside_data

from invsobol.study.cli import init
from invsobol.study.storage import read_provenance


def from_template(template, tmp_path):
    init(tmp_path / "study", template)
    return StudyFolder(tmp_path / "study")


def test_the_default_study_matches_the_reference_indices(tmp_path):
    study = from_template("hapke", tmp_path)
    study.configure(sweep={"n_samples": [16384], "n_components": [2, 5]}, recoverability=False, indices=None)
    outcome = study.run()
    joined = study.table("indices").merge(pd.read_csv(REPO / "tests/data/hapke_indices.csv"))
    assert len(joined) == 288
    assert (joined.estimate - joined.reference).abs().max() < 0.002
    assert study.table("selection").measurement.nunique() == 5
    assert study.table("sweep").groupby("n_components").gllim.count().to_dict() == {2: 288, 5: 288}
    assert study.table("fits").query("chosen").n_components.item() == 5
    note = "The best K, 5, is the largest tried"
    assert note in outcome.text and note in (study.path / "results/report.html").read_text()


def test_the_papers_recipe_from_another_directory(tmp_path):
    shutil.copytree(REPO / "workflow/resources", tmp_path / "workflow/resources")
    small = "sweep={n_samples: [1024], n_components: [5], seeds: [0]}"
    options = ["--configfile", "configs/paper.yaml", "--directory", str(tmp_path), "--config", small]
    StudyFolder(REPO).run(*options, "--until", "choose")
    fits = pd.read_parquet(StudyFolder(tmp_path).entries("choose")[0] / "fits.parquet")
    assert "diag" in fits.surrogate.item()
    assert not StudyFolder(REPO).run(*options, "--dry-run").planned & {"select_measurements", "assess_recovery"}


def test_the_fingerprinting_example(tmp_path):
    study = from_template("fingerprinting", tmp_path)
    study.run()
    assert study.table("indices").query("direction == 'inverse'").given.nunique() == 300
    # Just after the inversion pulse the signal is proportional to the flip angle, and knows nothing of T1 yet.
    assert study.index("t_5", "B1").estimate > 0.5 > study.index("t_5", "T1").estimate


def test_the_table_example(tmp_path):
    study = from_template("table", tmp_path)
    study.run()
    assert study.index("band_1900", "moisture").estimate > 0.6 > study.index("band_450", "moisture").estimate
    assert {"group", "total", "shapley"} <= set(study.table("indices").kind)
    assert 1 < study.table("fits").n_components.max() <= 100
    assert set(study.table("fits").n_samples) == {1500}


def test_a_factorial_table_of_text_parameters(tmp_path):
    runs = pd.DataFrame([{"alloy": alloy, "finish": finish} for alloy in "AB" for finish in "uvw"] * 40)
    runs["life"] = (runs.alloy == "A") + np.random.default_rng(0).random(len(runs))
    table = {"path": "runs.csv", "parameters": ["alloy", "finish"], "measurements": "life"}
    config = {"table": table, "sweep": {"n_components": 2}, "indices": {"directions": "direct"}}
    study = StudyFolder.create(tmp_path / "study", config)
    runs.to_csv(study.path / "runs.csv", index=False)
    assert "Note: Recoverability needs a parameter that is a number" in study.run().text
    assert study.index("alloy", "life").estimate == pytest.approx(0.75, abs=0.06)
    assert np.isnan(study.index("life", "alloy").estimate)


def test_later_steps_can_take_the_selected_measurements(finished):
    (finished.path / "observed.csv").write_text("y1,y2\n99,1.25\n")
    finished.configure(
        selection={"n_measurements": 1, "parameters": "b"},
        indices={"kinds": ["first_order", "structural"]},
        observations={"path": "observed.csv", "measurements": "selected", "n_draws": 7},
    )
    finished.run()
    assert finished.table("selection").measurement.tolist() == ["y2"]
    assert set(finished.table("indices").query("kind == 'structural' and direction == 'inverse'").given) == {"y2"}
    assert finished.table("posterior").set_index("parameter")["mean"]["b"] == pytest.approx(0.25, abs=0.005)
    assert len(finished.table("draws")) == 7


def test_steel_fatigue(tmp_path):
    expected = {"Kf": 0.04, "sigma_res": 0.50, "Rp0.2": 0.11, "R": 0.28}
    table = {"path": str(outside_data("stress/stress.csv")), "parameters": list(expected), "measurements": "delta_sig"}
    config = {"table": table, "sweep": {"n_components": 10}, "recoverability": False}
    study = StudyFolder.create(tmp_path / "study", config)
    study.run()
    assert {name: study.index(name, "delta_sig").estimate for name in expected} == pytest.approx(expected, abs=0.02)


def test_inverting_laboratory_spectra_at_four_incidences(tmp_path):
    data = outside_data("jsc1")
    study = from_template("hapke", tmp_path)
    for name in ("observations.csv", "uncertainties.csv"):
        pd.read_csv(data / name).iloc[::30].to_csv(study.path / name, index=False)
    simulator = yaml.safe_load((study.path / "config.yaml").read_text())["simulator"]
    study.configure(
        simulator=simulator | {"files": {"geometries": str(data / "geometries.csv")}, "chunk_size": 4096},
        sweep={"n_samples": 4096, "n_components": 20},
        observations={"path": "observations.csv", "uncertainties": "uncertainties.csv"},
        indices=None,
        selection=None,
        recoverability=False,
    )
    study.run()
    assert len(study.table("indices").query("kind == 'first_order'")) == 2 * 4 * 71
    posterior = study.table("posterior")
    assert len(posterior) == 7 * 4 and posterior.ess.notna().all()
    albedo = posterior.query("parameter == 'omega'").merge(pd.read_csv(data / "best_fit.csv"), on="wavelength_nm")
    explained = albedo.query("flag == ''")
    assert len(explained) >= 2 and (explained["mean"] - explained["omega"]).abs().max() < 0.01
    assert albedo.set_index("wavelength_nm").flag[400] == "misfit"  # Even the best fit leaves 7% there.
    assert read_provenance(study.path / "results/tables/posterior.parquet")["config"]["observations"]["refine"]


def test_a_table_whose_measurements_are_all_constant(tmp_path):
    table = {"path": "runs.csv", "parameters": "a", "measurements": "y"}
    config = {"table": table, "sweep": {"n_components": 2}, "indices": {"kinds": ["first_order", "group", "shapley"]}}
    study = StudyFolder.create(tmp_path / "study", config)
    pd.DataFrame({"a": np.linspace(0, 1, 50), "y": 192.53}).to_csv(study.path / "runs.csv", index=False)
    text = study.run(cores=1).text
    assert "Note: Constant columns" in text and "Note: Nothing was fitted" in text
    assert np.isnan(study.index("a", "y").estimate) and study.index("y", "a").estimate == 0
    assert study.table("fits").empty and study.table("sweep").empty


def test_an_id_among_the_parameters_leaves_the_sweep_whole(tmp_path):
    table = {"path": "runs.csv", "parameters": ["id", "a"], "measurements": "y"}
    study = StudyFolder.create(tmp_path / "study", {"table": table})
    a = np.linspace(0, 1, 100)
    pd.DataFrame({"id": [f"run {i}" for i in range(100)], "a": a, "y": a**2}).to_csv(study.path / "runs.csv")
    study.run("--until", "choose", cores=1)
    assert pd.read_parquet(study.entries("choose")[0] / "fits.parquet").n_components.max() >= 10

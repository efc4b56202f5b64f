import fcntl

import pytest
from study_folder import StudyFolder


@pytest.fixture(scope="session")
def reference(tmp_path_factory, worker_id):
    """The small study, run once on one core for all test processes. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "reference study"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            StudyFolder.create(folder).run(cores=1)
    return StudyFolder(folder)


@pytest.fixture
def finished(reference, tmp_path):
    return reference.copy(tmp_path / "my study")


@pytest.fixture
def fresh(tmp_path):
    return StudyFolder.create(tmp_path / "my study")


@pytest.fixture
def inside(fresh, monkeypatch):
    """For tests that plan without Snakemake."""
    monkeypatch.chdir(fresh.path)
    return fresh

import os
import shutil
import subprocess

import pytest
from study_folder import StudyFolder, copy_of_project

from invsobol.study.cli import TEMPLATES, main


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "model.py").write_text("mine")
    with pytest.raises(SystemExit, match=r"model\.py would be overwritten"):
        main(["init", str(tmp_path), "--template", "simulator"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.py", "mine")]
    main(["init", str(tmp_path), "--template", "table"])
    assert (tmp_path / "model.py").read_text() == "mine" and (tmp_path / "runs.csv").exists()


@pytest.mark.skipif(not (shutil.which("uv") and shutil.which("git")), reason="needs uv and git")
def test_a_wheel_and_a_git_url_work_outside_the_checkout(tmp_path):
    project, venv = copy_of_project(tmp_path / "project"), tmp_path / "venv"
    clean = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": "", "VIRTUAL_ENV": str(venv)}

    def call(*command, cwd=tmp_path):
        subprocess.run(command, cwd=cwd, env=os.environ | clean, check=True)

    call("git", "init", "--quiet", cwd=project)
    call("git", "add", ".", cwd=project)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--quiet", "--message", "Test", cwd=project)
    call("uv", "venv", str(venv))
    call("uv", "build", "--out-dir", "dist", str(project))
    call("uv", "pip", "install", *map(str, tmp_path.glob("dist/*.whl")))
    call("invsobol", "init", "from wheel", "--template", "simulator")
    study = StudyFolder(tmp_path / "from wheel")
    study.run(**clean)
    assert study.index("t_24", "clearance").estimate > 0.4 > study.index("t_24", "absorption").estimate
    assert set(study.table("recoverability").parameter) == {"absorption", "clearance", "volume"}

    call("uv", "pip", "install", "--reinstall-package", "invsobol", f"git+{project.as_uri()}")
    shutil.rmtree(project)
    assert "Nothing to be done" in study.run(**clean).text
    for template in TEMPLATES:
        call("invsobol", "init", f"from git/{template}", "--template", template)
        main(["init", str(tmp_path / "from checkout" / template), "--template", template])
    call("diff", "--recursive", "from git", "from checkout")
    assert "simulate" in StudyFolder(tmp_path / "from git/hapke").run("--dry-run", **clean).planned

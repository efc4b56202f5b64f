"""Run what the README and the tutorial show."""

import re
import subprocess

from study_folder import ENVIRONMENT, REPO, StudyFolder, copy_of_project

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"# (add to )?([\w.]+\.(?:py|yaml|csv))\n")


def blocks(page):
    return BLOCK.findall((REPO / page).read_text())


def run_script(lines, folder):
    subprocess.run(["bash", "-euc", "\n".join(lines)], cwd=folder, env=ENVIRONMENT, check=True)


def test_the_tutorial(tmp_path):
    """A block that starts with a file's name is saved there. Other Python and shell blocks are run."""
    lines = []
    for language, code in blocks("docs/tutorial.md"):
        if file := FILE.match(code):
            lines.append(f"cat {'>>' if file[1] else '>'} {file[2]} <<'END'\n{code}END")
        elif language == "python":
            lines.append(f"python <<'END'\n{code}END")
        elif language == "sh":
            lines.append(code)
    run_script(lines, tmp_path)
    study = StudyFolder(tmp_path / "cooling")
    assert study.table("selection").measurement.nunique() == 3
    posterior = study.table("posterior").query("observation == 0").set_index("parameter")
    for parameter, truth in {"start": 80, "room": 20, "half_life": 15}.items():
        assert posterior.ci_low[parameter] < truth < posterior.ci_high[parameter]


def test_the_readmes_python(tmp_path):
    code = "".join(code for language, code in blocks("README.md") if language == "python")
    assert code
    run_script([f"python <<'END'\n{code}END"], copy_of_project(tmp_path / "clone"))


def test_the_readmes_commands(tmp_path):
    """.ci/run has the two that set up a clone. Whole studies of each template have tests of their own."""
    shown = [line for language, code in blocks("README.md") if language == "sh" for line in code.splitlines()]
    commands = [command for line in shown if (command := line.partition(" #")[0].strip())]
    in_ci = [command for command in commands if command.startswith("pip install uv")]
    assert len(in_ci) == 2
    assert all(command in (REPO / ".ci/run").read_text() for command in in_ci)
    stand_ins = [
        'snakemake() { command snakemake "$@" --dry-run; }',
        'uv() { [ "$1" = run ] && shift && "$@"; }',
    ]
    installing = ("pip install", "git clone", "source ", "uv sync", "micromamba")
    others = [command for command in commands if not command.startswith(installing)]
    run_script([*stand_ins, *others], copy_of_project(tmp_path / "clone"))
    assert list(tmp_path.glob("**/.snakemake"))

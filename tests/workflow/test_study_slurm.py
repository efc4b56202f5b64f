import os
import shutil
from pathlib import Path

import pytest

# The test cluster has no accounting, and may be asked often.
IMPATIENT = [
    *("--slurm-status-command", "squeue", "--slurm-no-account"),
    *("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"),
]


@pytest.mark.skipif(
    os.geteuid() != 0 or not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged", "ip"])),
    reason="needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2",
)
def test_slurm_gives_the_local_tables(fresh, reference):
    # Fails once, so that the retry shows what it asks for.
    failure = "    if not Path('failed').exists():\n        Path('failed').touch()\n        os._exit(1)\n    return"
    fresh.edit("model.py", "    return", failure)
    fresh.edit("model.py", "import time", "import os, time")
    outcome = fresh.run("--profile", "profiles/slurm", *IMPATIENT, wrapper=[Path(__file__).with_name("with-slurm")])
    assert outcome.text.count("has been submitted with SLURM jobid") == outcome.jobs.total() - 2 + 1
    fresh.assert_same_tables(reference)
    asked = [int(block.split("mem_mb=")[1].split(",")[0]) for block in outcome.text.split("\nrule simulate:")[1:]]
    assert asked == [asked[0], 2 * asked[0]]

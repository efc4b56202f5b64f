"""Where things are: what ships with the package, and what a study writes in its working directory."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries its own copy of the Snakefile, workflow, profiles and examples. A checkout has them at its top.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
RULES = SHIPPED / "workflow" / "rules" / "study.smk"
SCRIPTS = SHIPPED / "workflow" / "scripts"

RESULTS = Path("results")
CACHE = RESULTS / "cache"
LOGS = RESULTS / "logs"
STAMPS = RESULTS / ".published"

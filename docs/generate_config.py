"""Write docs/config.md from the schema: uv run python docs/generate_config.py"""

import inspect
import json
from pathlib import Path

from pydantic.fields import FieldInfo

from invsobol import limits
from invsobol.distributions import FAMILIES
from invsobol.study.planning.config import Config, Section
from invsobol.study.planning.validation import sections

INTRODUCTION = """# Config reference

<!-- Written by docs/generate_config.py from the schema in src/invsobol/study/planning/config.py. -->

A study is described by `config.yaml`, or by the file given to `--configfile`. Paths start from the working
directory. Unknown and repeated keys are refused. A list of one item may be written as that item. In names of
columns, `*` and `?` are wildcards; a pattern that starts with `*` needs quotes.
"""

DISTRIBUTIONS = """
`mean` and `std` of `truncnormal` are those before the cut. `mu` and `sigma` are the mean and standard deviation
of the natural logarithm. The `values` of a `choice` are numbers, text or true/false.
"""


def page() -> str:
    parts = [INTRODUCTION, _section("Top level", Config)]
    parts += [_section(f"`{name}`", section) for name, section in sections()]
    return "\n".join([*parts, _distributions(), _limits()])


def _section(title: str, section: type[Section]) -> str:
    nested = dict(sections(section))
    rows = [
        f"| `{name}` | {_default(field)} | {f'See [below](#{name}).' if name in nested else field.description} |\n"
        for name, field in section.model_fields.items()
    ]
    return f"## {title}\n\n{section.__doc__}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    empty = field.default in (None, [], {}) or isinstance(field.default, Section)
    return "" if empty else f"`{json.dumps(field.default).replace(chr(34), '')}`"


def _distributions() -> str:
    rows = []
    for name, family in FAMILIES.items():
        settings = inspect.signature(family).parameters.values()
        keys = [f"`{key.name}`" + ("" if key.default is key.empty else " (optional)") for key in settings]
        rows.append(f"| `{name}` | {', '.join(keys)} |\n")
    return f"## Distributions\n\n| `dist` | Settings |\n|---|---|\n{''.join(rows)}{DISTRIBUTIONS}"


def _limits() -> str:
    most = {
        "Runs": limits.MAX_RUNS,
        "Parameters": limits.MAX_PARAMETERS,
        "Measurements": limits.MAX_MEASUREMENTS,
        "Runs times columns": limits.MAX_VALUES,
        "Components, K": limits.MAX_COMPONENTS,
        "Measurements to select": limits.MAX_SELECTED,
        "Fits in a sweep": limits.MAX_FITS,
    } | {f"Columns or groups compared by `{kind}`": limit for kind, limit in limits.MAX_PLAYERS.items()}
    rows = "".join(f"| {what} | {limit:,} |\n" for what, limit in most.items())
    return f"## Limits\n\n| What | At most |\n|---|---|\n{rows}"


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(page())

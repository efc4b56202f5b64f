"""Turn a raw config into a checked one, or into one line that gives the key and the remedy."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from invsobol.study.planning.config import Config, Section


def validate(raw: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as failure:
        # A misspelt key also shows as a missing one, and is the better clue.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key = ".".join(part for part in error["loc"] if isinstance(part, str) and part not in ("*", "[key]"))
        raise ValueError(f"{key}: {_remedy(error)}" if key else _remedy(error)) from None


def check_yaml(path: Path) -> None:
    """Snakemake gives no line for a syntax error, and of a repeated key it silently keeps the last."""
    try:
        nodes = [yaml.compose(path.read_text(encoding="utf-8"), yaml.SafeLoader)]
    except FileNotFoundError:
        raise ValueError(f"there is no {path.absolute()}; start with `invsobol init`, or give --configfile") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, close every bracket, and put patterns that start with * in quotes"
        raise ValueError(f"{path}, line {line}: {error.problem}; {hint}") from None
    except (UnicodeError, yaml.YAMLError):
        raise ValueError(f"{path} is not plain text in UTF-8; save it as that") from None
    visited = set()  # An alias repeats a node.
    for node in nodes:
        if node in visited:
            continue
        visited.add(node)
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise ValueError(f"{key.value}: given again in line {key.start_mark.line + 1} of {path}; keep one")
                seen.add(str(key.value))
                nodes.append(value)


def sections(model: type[Section] = Config) -> Iterator[tuple[str, type[Section]]]:
    """The keys of `model` that hold further keys."""
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield name, kind


def _remedy(error: ErrorDetails) -> str:
    given = error["input"]
    match error["type"]:
        case "extra_forbidden" | "invalid_key":
            return _unknown_key(error["loc"])
        case "missing":
            return "is missing; add it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "path_not_file":
            return f"there is no file {str(given)!r}; paths start from the working directory, {Path.cwd()}"
        case "model_type" | "dict_type":
            return f"should hold keys with values, as in {{key: value}}, not {given!r}"
        case "string_type" if isinstance(given, bool):
            return "YAML reads on, off, yes and no as true or false; put the name in quotes"
        case _:
            return f"{error['msg'].removeprefix('Input ').replace(' after validation', '')}; got {given!r:.80}"


def _unknown_key(location: Sequence[int | str]) -> str:
    key = str(location[-1])
    if key.isdigit():
        return "unknown key; write numbers with a decimal point, not a comma"
    homes = {"the top level": Config} | {f"`{name}`": section for name, section in sections()}
    here = homes[f"`{location[0]}`"] if len(location) > 1 else Config
    if close := get_close_matches(key.lower(), here.model_fields, n=1, cutoff=0.7):
        return f"unknown key; did you mean `{close[0]}`?"
    if elsewhere := [name for name, section in homes.items() if key in section.model_fields]:
        return f"unknown key here; move it to {' or '.join(elsewhere)}"
    return f"unknown key; use one of {', '.join(here.model_fields)}"

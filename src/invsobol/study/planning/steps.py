"""A plan: the steps of a study, each named by a hash of all that its result depends on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from invsobol.study.cache import key_of
from invsobol.study.layout import CACHE, SCRIPTS, STAMPS
from invsobol.study.planning.sources import Sources, code_of

_NOTHING = Sources()


@dataclass(frozen=True)
class Step:
    """One job. Its rule's script reads the cache entries in `inputs` and writes the entry `path`."""

    rule: str
    path: str
    settings: dict[str, Any]
    inputs: dict[str, list[str]]
    sources: dict[str, str]


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)
    last_names: dict[str, str] = field(default_factory=dict)  # By rule.
    side_entries: list[str] = field(default_factory=list)  # What jobs cache for themselves, such as single fits.
    tables: list[str] = field(default_factory=list)
    code: dict[str, Sources] = field(default_factory=dict)

    def add(
        self,
        rule: str,
        settings: dict[str, Any],
        *,
        reads: Sources = _NOTHING,
        name: str | None = None,
        **inputs: str | list[str],
    ) -> str:
        """Add a step, and return its entry. A caller that gives the `name` answers for what it depends on."""
        sources = self.code_of(rule) | reads
        name = name or key_of(rule, settings, inputs, sources.content())
        entries = {label: [entry] if isinstance(entry, str) else entry for label, entry in inputs.items()}
        self.steps[name] = Step(rule, str(CACHE / rule / name), settings, entries, sources.files)
        self.last_names[rule] = name
        return self.steps[name].path

    def code_of(self, rule: str) -> Sources:
        if rule not in self.code:
            self.code[rule] = code_of(SCRIPTS / f"{rule}.py")
        return self.code[rule]

    def step_of(self, rule: str) -> Step:
        """For the rules that have only one."""
        return self.steps[self.last_names[rule]]

    @property
    def runs(self) -> Path:
        return Path(self.step_of("read_table" if "read_table" in self.last_names else "gather_runs").path)

    @property
    def stamp(self) -> str:
        """Published files have fixed names, so this file tells which plan they come from."""
        return str(STAMPS / key_of(self.step_of("write_report").path, self.code_of("publish").content()))

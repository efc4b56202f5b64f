"""The schema of config.yaml. docs/config.md is generated from it."""

import re
import shlex
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    PlainSerializer,
    model_validator,
)

from invsobol import limits

_SCIENTIFIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


def _with_numbers(value: Any) -> Any:
    """YAML reads 1e-3 as text."""
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    return float(value) if isinstance(value, str) and _SCIENTIFIC.fullmatch(value) else value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return _with_numbers(value)


T = TypeVar("T")
Whole = Annotated[int, BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number)]
Count = Annotated[Whole, Field(ge=1)]
Seed = Annotated[Whole, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
Several = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), Field(min_length=1)]
Grid = Annotated[Several[T], AfterValidator(lambda values: sorted(set(values)))]
Names = Several[str]
Keywords = Annotated[dict[str, Any], AfterValidator(_with_numbers)]
PerMeasurement = Annotated[
    dict[str, Annotated[Real, Field(ge=0)]],
    BeforeValidator(lambda v: v if isinstance(v, dict) else {"*": v}),
    PlainSerializer(lambda v: v if v.keys() - {"*"} else v.get("*", 0.0)),
]
Words = Annotated[Names, BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)]
Kind = Literal["first_order", "group", "second_order", "total", "shapley", "structural", "correlated"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}


class Simulator(Section):
    """The model to run, as a Python function or as a program."""

    function: str | None = None
    """`file.py:name` or `package.module:name`. It takes a DataFrame of parameters and returns one row per run."""
    command: Words | None = None
    """A program, run without a shell. It reads parameters from the CSV file `{input}` and writes `{output}`."""
    vectorized: bool = True
    """With `false`, the function takes one run (a Series) at a time, and the program is started once per run."""
    files: dict[str, FilePath] = {}
    """Tables, passed to the function as DataFrames by keyword. In a command, `{name}` stands for the path."""
    options: Keywords = {}
    """Further keywords of the function. In a command, `{name}` stands for the value."""
    depends_on: Several[str] = []
    """Files, folders or patterns that a program or compiled code opens by itself. A change simulates again."""
    chunk_size: Count | None = None
    """Runs per job. By default an eighth of the runs, and at least 512. Lower it for a slow model."""
    drop_failed: bool = False
    """Leave out runs with non-finite values, instead of stopping. This changes the prior."""

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.function is None) == (self.command is None):
            raise ValueError("give exactly one of `function` and `command`")
        if self.function is not None and not re.fullmatch(r".+:[^\W\d]\w*", self.function):
            raise ValueError(f"write `function` as file.py:name or package.module:name, not {self.function!r}")
        if self.command and not all(mark in " ".join(self.command) for mark in ("{input}", "{output}")):
            raise ValueError("`command` must name {input} and {output}, as in './solve {input} {output}'")
        if both := self.files.keys() & self.options.keys():
            raise ValueError(f"{min(both)!r} is under both `files` and `options`; remove one")
        return self


class Correlation(Section):
    """A list of dependent pairs of parameters, joined by a Gaussian copula. Other pairs have correlation 0."""

    between: Annotated[list[str], Field(min_length=2, max_length=2)]
    """Two names from `prior`."""
    value: Annotated[Real, Field(gt=-1, lt=1)]
    """The correlation of their normal scores."""


class Table(Section):
    """A file of runs, in place of a simulator."""

    path: FilePath
    """A CSV or Parquet file with one row per run."""
    parameters: Names
    """Names or patterns of the parameters' columns."""
    measurements: Names
    """Names or patterns of the measurements' columns."""
    drop_failed: bool = False
    """Leave out rows with missing or non-finite values, instead of stopping. This changes the prior."""


class Noise(Section):
    """Gaussian noise on a measurement F, with variance std² + (relative · F)². Leave it out for noisy runs."""

    std: PerMeasurement = {}
    """One number, or names and patterns with a number each. The last match counts; no match means 0."""
    relative: PerMeasurement = {}
    """As `std`, but as a share of the value: 0.02 is 2%."""


class Sweep(Section):
    """One surrogate is fitted for each combination, and the best on held-out runs is chosen."""

    n_samples: Grid[Annotated[Whole, Field(ge=limits.MIN_RUNS, le=limits.MAX_RUNS)]] | None = None
    """Numbers of runs, N. By default 4,096 for a simulator, and every row of a table. Powers of two work best."""
    n_components: Grid[Annotated[Count, Field(le=limits.MAX_COMPONENTS)]] | None = None
    """Numbers of mixture components, K. By default 1, 3, 10, 25, 50 and 100, as far as the runs allow."""
    seeds: Grid[Seed] = [0]
    """Seeds of the fits. The runs stay the same."""


class Surrogate(Section):
    """How each surrogate is fitted. The paper's recipe is `diag`, `none` and `before`."""

    covariance: Literal["auto", "diag", "iso", "full", "factor"] = "auto"
    """Each component's noise covariance: `diag`, `iso`, `full`, `factor`, or `auto` to choose by trial."""
    transform: Literal["auto", "none", "normal", "log"] = "auto"
    """`normal` and `log` reshape skewed columns, `none` leaves them, and `auto` tries all three."""
    add_noise: Literal["after", "before"] = "after"
    """Add the noise `after` the fit, to the model, or `before` it, to the runs."""
    max_iter: Count | None = None
    """The most EM iterations. By default that of `invsobol.fit`."""
    tol: Annotated[Real, Field(ge=0)] | None = None
    """The gain in log-likelihood below which EM stops. By default that of `invsobol.fit`."""


class Indices(Section):
    """What goes into `indices.parquet`."""

    kinds: Several[Kind] = ["first_order"]
    """Any of `first_order`, `group`, `second_order`, `total`, `shapley`, `structural` and `correlated`."""
    directions: Several[Literal["inverse", "direct"]] = ["inverse", "direct"]
    """`inverse` explains the parameters, and `direct` the measurements. First-order indices always come in both."""
    groups: dict[str, Names] = {}
    """Named sets of parameters, or of measurements, as names or patterns."""
    among: Names | None = None
    """The columns or groups that the last five kinds compare. By default all; for the last two, the selected ones."""


class Selection(Section):
    """Choose the measurements that explain the parameters best. Give `n_measurements`, `budget` or both."""

    n_measurements: Annotated[Count, Field(le=limits.MAX_SELECTED)] | None = None
    """How many to choose, beyond those already made."""
    parameters: Names | None = None
    """The parameters that matter. By default all."""
    candidates: Names | None = None
    """The measurements to choose from. By default all."""
    made: Names | None = None
    """Measurements that are already made."""
    costs: dict[str, Positive] = {}
    """Names or patterns with a cost each. The last match counts; no match means 1."""
    budget: Positive | None = None
    """The most that the chosen measurements may cost together."""

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.n_measurements is None and self.budget is None:
            raise ValueError("give `n_measurements`, `budget` or both")
        return self


class Observations(Section):
    """Real measurements to invert."""

    path: FilePath
    """A CSV or Parquet file with one row per observation. Columns that are no measurements become labels."""
    uncertainties: FilePath | None = None
    """A file of the same shape, with the standard deviation of each value."""
    measurements: Names | None = None
    """Use only these names or patterns. `selected` stands for those that `selection` chose. By default all."""
    refine: bool = True
    """Correct each posterior against the simulator, where the study has one."""
    budget: Annotated[Whole, Field(ge=200, le=1_000_000)] | None = None
    """Simulator runs per observation for that correction. By default as in [inversion.md](inversion.md)."""
    n_draws: Annotated[Whole, Field(ge=0)] = 0
    """Posterior draws to keep per observation, in `draws.parquet`."""


class Figures(Section):
    """What the figures need to know."""

    geometries: FilePath | None = None
    """Incidence, emergence and azimuth of each measurement, for polar maps. By default `simulator.files.geometries`."""
    axis_label: str | None = None
    """What the numbers in the measurements' names stand for, such as `Time (ms)`."""


class Config(Section):
    """A study needs `table`, or `simulator` with `prior`. The rest is optional."""

    simulator: Simulator | None = None
    prior: dict[str, Keywords] = {}
    """Each parameter's distribution, such as `b: {dist: uniform, low: 0, high: 1}`. Order is kept."""
    correlations: Several[Correlation] = []
    fractions: Several[dict[str, Positive]] = []
    """Further parameters that sum to one, with their Dirichlet concentrations: `[{sand: 1, silt: 1, clay: 1}]`."""
    table: Table | None = None
    noise: Noise = Noise()
    sweep: Sweep = Sweep()
    surrogate: Surrogate = Surrogate()
    indices: Indices = Indices()
    selection: Selection | None = None
    recoverability: bool = True
    """Whether to work out how well each parameter can be recovered from all measurements."""
    observations: Observations | None = None
    figures: Figures = Figures()
    confidence: Annotated[Real, Field(gt=0, lt=1)] = 0.95
    """The level of every interval."""
    seed: Seed = 0
    """The seed of the design and of the estimators."""

    @model_validator(mode="after")
    def _one_source_of_runs(self) -> Self:
        if (self.simulator is None) == (self.table is None):
            raise ValueError("give exactly one of `simulator` and `table`")
        if self.simulator and not (self.prior or self.fractions):
            raise ValueError("`simulator` needs a `prior`, such as prior: {b: {dist: uniform, low: 0, high: 1}}")
        if self.table and (self.prior or self.fractions or self.correlations):
            raise ValueError("the rows of a `table` are its prior; remove `prior`, `fractions` and `correlations`")
        return self

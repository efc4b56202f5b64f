"""A fitted GLLiM, with what it takes to speak the user's names and units."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array, Mask, Seed
from invsobol.core.hashing import Keys
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.runs import Runs

if TYPE_CHECKING:
    from invsobol.posterior import Posterior

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit, with every "auto" settled."""

    n_components: int
    covariance: str
    transform: str
    add_noise: str
    max_iter: int
    tol: float


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """What `invsobol.fit` returns."""

    mixture: Mixture  # On the scale of `scales`. Noise is in it only if it was added before fitting.
    scales: Scales
    encoding: Encoding
    noise: Noise
    settings: Recipe
    low: Array  # The range of each of the mixture's columns in the training runs, in the user's units.
    high: Array
    seen: Keys  # Fingerprints of the training runs.
    history: Array  # EM's mean log-likelihood on the standardised scale: at the start and after each iteration.
    converged: bool
    n_free: int

    def __repr__(self) -> str:
        return (
            f"<Surrogate: {self.recipe}; {'converged' if self.converged else 'stopped'} after {self.n_iter} iterations>"
        )

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    @property
    def n_components(self) -> int:
        """May be fewer than were asked for, since empty components are dropped."""
        return len(self.mixture.weights)

    @property
    def covariance(self) -> str:
        return self.settings.covariance

    @property
    def transform(self) -> str:
        return self.settings.transform

    @property
    def recipe(self) -> str:
        noise = f", noise added {self.settings.add_noise} fitting" if self.noise else ""
        return f"K={self.settings.n_components}, covariance={self.covariance}, transform={self.transform}{noise}"

    def with_noise(self, noise: Noise) -> "Surrogate":
        """The same fit for another level of noise."""
        if noise != self.noise and self.noise and self.settings.add_noise == "before":
            raise ValueError('This surrogate has its noise built in. Fit with add_noise="after" to change the noise.')
        noise.levels(self.encoding.measurements)
        return (
            self
            if noise == self.noise
            else replace(self, noise=noise, settings=replace(self.settings, add_noise="after"))
        )

    def joint(self) -> Mixture:
        """The mixture of the parameters and the noisy measurements."""
        if not self.noise or self.settings.add_noise == "before":
            return self.mixture
        std, relative = self.encoding.noise_levels(self.noise)
        variances = self.mixture.component_variances()
        return self.mixture.plus_noise(
            self.scales.noise_variance(self.mixture.means, variances, std=std, relative=relative)
        )

    def bounds(self) -> Array:
        """Shape (2, P). A reshaped column ends where the runs do, or a Gaussian's tail would grow exponentially."""
        return np.where(self.scales.bent, [self.low, self.high], [[-np.inf], [np.inf]])

    def has_seen(self, runs: Runs) -> Mask:
        return np.isin(self.encoding.fingerprints(runs), self.seen)

    def log_likelihood(self, runs: Runs) -> float:
        """Mean log density of (x, y) in the user's units, under `joint`. Constant columns don't count."""
        return self.mean_log_density(self.encoding.matrix(runs, rows) for rows in runs.chunks())

    def mean_log_density(self, chunks: Iterable[Array]) -> float:
        """For rows of the mixture's columns, in the user's units."""
        joint, total, count = self.joint(), 0.0, 0
        density = joint.conditional(np.arange(0), given=np.arange(joint.means.shape[1]))
        for values in chunks:
            total += density.log_evidence(self.scales.forward(values)).sum() + self.scales.log_slope(values).sum()
            count += len(values)
        return float(total / count)

    def bic(self, runs: Runs) -> float:
        """Bayesian information criterion on the training runs; lower is better."""
        return self.bic_at(self.log_likelihood(runs), len(runs))

    def bic_at(self, log_likelihood: float, n_runs: int) -> float:
        return float(self.n_free * np.log(n_runs) - 2 * n_runs * log_likelihood)

    def indices(
        self, *, aggregates: Mapping[str, list[str]] | None = None, n_draws: int = 1024, rng: Seed = 0
    ) -> pd.DataFrame:
        """The paper's first-order indices: those of the surrogate itself, in both directions."""
        from invsobol.paper import paper_indices

        return paper_indices(self, aggregates or {}, n_draws=n_draws, rng=rng)

    def posterior(self, observed: Any, uncertainties: Any = None) -> "Posterior":
        """The parameters' distribution given each row of `observed` (Kugler et al. 2020, eq. 5)."""
        from invsobol.posterior import Posterior

        return Posterior(self, observed, uncertainties)

    def save(self, file: str | PathLike | IO[bytes]) -> None:
        """Writes a NumPy .npz archive with no pickled part."""
        header = {name: asdict(getattr(self, name)) for name in ("encoding", "noise", "settings")}
        text = json.dumps(
            header | {"format_version": FORMAT_VERSION, "converged": self.converged, "n_free": self.n_free}
        )
        arrays = vars(self.mixture) | vars(self.scales) | {name: getattr(self, name) for name in _ARRAYS}
        with Path(file).open("wb") if isinstance(file, str | PathLike) else nullcontext(file) as stream:
            np.savez(stream, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)

    @classmethod
    def load(cls, file: str | PathLike | IO[bytes]) -> "Surrogate":
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:  # type: ignore[arg-type]
                header = json.loads(archive["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise ValueError(f"its format, {header['format_version']}, needs a newer invsobol")
                return cls(
                    mixture=Mixture(**{field.name: archive[field.name] for field in fields(Mixture)}),
                    scales=Scales(**{field.name: archive[field.name] for field in fields(Scales)}),
                    encoding=Encoding(**header["encoding"]),
                    noise=Noise(**header["noise"]),
                    settings=Recipe(**header["settings"]),
                    converged=header["converged"],
                    n_free=header["n_free"],
                    **{name: archive[name] for name in _ARRAYS},
                )
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(f"{file} can't be read as a surrogate: {error}.") from error


_ARRAYS = ("low", "high", "seen", "history")

"""Stated limits, well above real use. Input past them is refused before any work starts."""

MIN_RUNS = 20
MAX_RUNS = 20_000_000
MAX_PARAMETERS = 200
MAX_MEASUREMENTS = 20_000
MAX_VALUES = 1_000_000_000  # Runs times columns: 8 GB in memory.
MAX_LEVELS = 100  # A text column with more distinct values is a label, not a factor.
MAX_COMPONENTS = 1_000
MAX_FULL_COVARIANCE_COLUMNS = 200
MAX_FITS = 10_000
MAX_SELECTED = 100
MAX_PLAYERS = {"second_order": 50, "total": 200, "shapley": 100, "structural": 20, "correlated": 20}


def runs_needed(n_components: int, n_parameters: int) -> int:
    """Fewest training runs that leave each component a residual beyond its affine map."""
    return n_components * (n_parameters + 2)

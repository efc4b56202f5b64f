"""Replace this with your own model."""

import numpy as np
import pandas as pd


def concentration(x: pd.DataFrame, hours: list[float], dose: float) -> pd.DataFrame:
    """A drug's concentration in the blood (mg/l) after one oral dose (mg).

    `x` has one row per run and one column per parameter of the prior. The result has one row per run and one
    column per measurement. The other arguments come from `options` in config.yaml.
    """
    elimination = x["clearance"] / x["volume"]
    scale = dose / x["volume"] * x["absorption"] / (x["absorption"] - elimination)
    return pd.DataFrame({f"t_{t:g}": scale * (np.exp(-elimination * t) - np.exp(-x["absorption"] * t)) for t in hours})

"""Write table/runs.csv: noisy spectra of an invented soil."""

from pathlib import Path

import numpy as np
import pandas as pd

N_RUNS = 1500
# Per wavelength (nm): absorption by clay and by basalt (per mm), and by water (per unit of moisture).
BANDS = {
    450: (2.0, 3.0, 0.3),
    550: (1.2, 2.6, 0.3),
    650: (0.7, 2.4, 0.3),
    900: (0.5, 3.2, 0.4),
    1400: (0.6, 1.6, 2.5),
    1900: (0.8, 1.4, 5.0),
    2200: (1.6, 1.3, 1.2),
}

rng = np.random.default_rng(0)
runs = pd.DataFrame(
    {
        "porosity": rng.uniform(0.2, 0.6, N_RUNS),
        "grain_size": np.exp(rng.uniform(np.log(0.02), np.log(0.5), N_RUNS)),
        "moisture": rng.uniform(0, 0.3, N_RUNS),
        "mineral": rng.choice(["clay", "basalt"], N_RUNS),
    }
)
for wavelength, (clay, basalt, water) in BANDS.items():
    depth = np.sqrt(np.where(runs["mineral"] == "clay", clay, basalt) * runs["grain_size"]) + water * runs["moisture"]
    runs[f"band_{wavelength}"] = (1 - 0.3 * runs["porosity"]) * np.exp(-depth) * rng.normal(1, 0.02, N_RUNS)
runs.to_csv(Path(__file__).parent / "table" / "runs.csv", index_label="run", float_format="%.4g")

"""MR fingerprinting: a balanced steady-state sequence after an inversion pulse, by the Bloch equations."""

import numpy as np
import pandas as pd


def fingerprint(x: pd.DataFrame, n_pulses: int, repetition_ms: float) -> pd.DataFrame:
    """The signal's magnitude midway between pulses, for T1 and T2 (ms), off-resonance (Hz) and the pulses' scale B1."""
    t1, t2, off_resonance, b1 = x[["T1", "T2", "off_resonance", "B1"]].to_numpy().T
    half = repetition_ms / 2
    recovery = np.exp(-half / t1)
    precession = np.exp(-half / t2 + 2j * np.pi * off_resonance * half / 1000)
    transverse, longitudinal = np.zeros(len(x), complex), -np.ones(len(x))
    signal = {}
    for pulse in range(n_pulses):
        # Lobes of 100 pulses, up to 60 degrees, with alternating sign.
        angle = (-1) ** pulse * b1 * np.radians(5 + 55 * abs(np.sin(np.pi * pulse / 100)))
        turned = (transverse.imag + 1j * longitudinal) * np.exp(-1j * angle)
        transverse = (transverse.real + 1j * turned.real) * precession
        signal[f"t_{pulse * repetition_ms + half:g}"] = np.abs(transverse)
        transverse, longitudinal = transverse * precession, 1 + (turned.imag - 1) * recovery**2
    return pd.DataFrame(signal)

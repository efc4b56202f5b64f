# MR fingerprinting: at which of 300 echoes does the signal tell of each property of the tissue?
# Run with: snakemake --cores 2

simulator:
  function: model.py:fingerprint
  options: {n_pulses: 300, repetition_ms: 10}

prior:
  T1: {dist: loguniform, low: 400, high: 2500}  # ms
  T2: {dist: loguniform, low: 30, high: 300}    # ms
  off_resonance: {dist: uniform, low: 0, high: 35}  # Hz. A magnitude can't tell its sign.
  B1: {dist: truncnormal, mean: 1, std: 0.1, low: 0.7, high: 1.3}

correlations:
  - {between: [T1, T2], value: 0.5}  # Watery tissue has both long.

noise: {std: 0.005}

sweep:
  n_samples: [4096]
  n_components: [10, 25]

selection: {n_measurements: 4}
figures: {axis_label: Time after inversion (ms)}

# When should blood be sampled to learn how a patient takes up and clears a drug?
# Run with: snakemake --cores 2

simulator:
  function: model.py:concentration  # file.py:name, or package.module:name
  options: {dose: 100, hours: [0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24]}
  # vectorized: false               # if the function takes one run at a time

# uniform, loguniform, normal, truncnormal, lognormal, beta, triangular or choice
prior:
  absorption: {dist: loguniform, low: 0.8, high: 3}  # per hour
  clearance: {dist: uniform, low: 2, high: 8}        # litres per hour
  volume: {dist: uniform, low: 20, high: 60}         # litres

noise: {std: 0.02, relative: 0.05}  # variance = std^2 + (relative * value)^2

sweep:
  n_samples: [4096]  # A larger number later keeps these runs.

selection: {n_measurements: 3}
figures: {axis_label: Time (h)}

# To estimate the parameters from real measurements:
# observations: {path: observed.csv}

# The paper's plain recipe: raw columns, diagonal noise, fitted to noisy runs, and first-order indices only.
# snakemake --cores 2 --configfile configs/paper.yaml

simulator:
  function: invsobol.models.hapke:reflectance
  files: {geometries: workflow/resources/geometries.csv}
  options: {h_function: "2002"}

prior:
  omega: {dist: uniform, low: 0, high: 1}
  theta_bar: {dist: uniform, low: 0, high: 30}
  b: {dist: uniform, low: 0, high: 1}
  c: {dist: uniform, low: 0, high: 1}

noise: {relative: 0.02}

sweep:
  n_samples: [4096, 16384]
  n_components: [10, 25, 50, 100]
  seeds: [0, 1, 2]

surrogate: {covariance: diag, transform: none, add_noise: before}
recoverability: false

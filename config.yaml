# Which viewing geometries determine the photometric parameters of a planetary surface?
# The study of Kugler, Forbes and Douté (2020). Paths start from the working directory.

simulator:
  function: invsobol.models.hapke:reflectance
  files: {geometries: workflow/resources/geometries.csv}
  options: {h_function: "2002"}
  chunk_size: 8192  # Runs per job. This model is so quick that more jobs would only add start-up time.

prior:
  omega: {dist: uniform, low: 0, high: 1}       # single-scattering albedo
  theta_bar: {dist: uniform, low: 0, high: 30}  # roughness, in degrees
  b: {dist: uniform, low: 0, high: 1}           # sharpness of the phase function's lobes
  c: {dist: uniform, low: 0, high: 1}           # share of the backward lobe

noise: {relative: 0.02}

# One surrogate is fitted for each combination, and the best on held-out runs is used.
sweep:
  n_samples: [4096, 16384]
  n_components: [10, 25, 50, 100]
  seeds: [0, 1, 2]

indices:
  kinds: [first_order, group, shapley]
  groups:
    backward: ["*_a000", "*_a036"]
    sideways: ["*_a072", "*_a108"]
    forward: ["*_a144", "*_a180"]

selection: {n_measurements: 5}

# To invert measured reflectances, with one column per geometry:
# observations: {path: observed.csv}

# Which properties of a soil can be read from its spectrum? runs.csv is synthetic: replace it with your own runs.
# Run with: snakemake --cores 2

table:
  path: runs.csv  # CSV or Parquet, one row per run. Other columns are ignored.
  parameters: [porosity, grain_size, moisture, mineral]
  measurements: ["band_*"]

# The runs already hold their noise. For noise-free ones, add for example:
# noise: {relative: 0.02}

indices:
  kinds: [first_order, total, shapley]
  groups:
    visible: [band_450, band_550, band_650]
    infrared: [band_900, band_1400, band_1900, band_2200]

selection: {n_measurements: 3}
figures: {axis_label: Wavelength (nm)}

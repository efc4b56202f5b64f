"""The Snakemake study: config, cache, files, figures and report."""

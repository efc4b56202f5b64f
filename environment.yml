# micromamba create -f environment.yml && micromamba activate invsobol
name: invsobol
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11
  - jinja2 >=3.1
  - matplotlib-base >=3.9
  - numpy >=2.0
  - pandas >=2.2
  - pyarrow >=17
  - pydantic >=2.8
  - scipy >=1.15
  - seaborn-base >=0.13
  - pip
  - pip:  # Snakemake is not on conda-forge, and comes with this.
      - --editable .

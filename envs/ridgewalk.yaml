# conda env create -f envs/ridgewalk.yaml
# pyproject.toml lists the dependencies, and pip reads them there.
name: ridgewalk
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --editable ..[slurm]
